import { constants, open } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { LidhopError } from '../../../shared/errors';
import { shellQuote } from '../../../shared/shell-quote';
import { LONGEST_ROW } from '../../agents/rows';
import { deferred, ignore } from '../../system/async';
import { NEWLINE, split } from '../../system/byte-reader';
import { type ProcessInfo, processInfo } from '../../system/processes';
import { run } from '../../system/run';

export interface TmuxJob {
  server: number;
  /** Undefined if it had ended before it could be looked at. */
  process: Promise<ProcessInfo | undefined>;
  /** Null if tmux itself was killed. All its output has been read by then. */
  exitCode: Promise<number | null>;
}

export interface JobOptions {
  folder: string;
  cwd: string;
  command: string[];
  env: NodeJS.ProcessEnv;
  input: string;
  onLine(line: string): Promise<void>;
}

const PID_MARK = 'lidhop-pid ';
const EXIT_MARK = 'lidhop-exit ';
const WATCH_MS = 1000;

// Its own tmux commands must not reach this server, and the kernel should pick it over the keeper when memory runs out.
const BECOME = `echo "${PID_MARK}$$"; unset TMUX TMUX_PANE; (echo 500 >/proc/$$/oom_score_adj) 2>/dev/null; exec "$@"`;

function jobScript({ folder, cwd, command }: JobOptions): string {
  const file = (name: string): string => shellQuote(join(folder, name));
  return [
    `exec >${file('out')} 2>${file('err')}`,
    `cd ${shellQuote(cwd)} && ${shellQuote('sh', '-c', BECOME, 'sh', ...command)} <${file('in')}`,
    `code=$?; printf '\\n${EXIT_MARK}%s\\n' $code; printf '\\n${EXIT_MARK}%s\\n' $code >&2`,
  ].join('\n');
}

/** Opened for writing too, so that it doesn't read as ended before the job has opened it. */
async function openPipe(path: string): Promise<Socket> {
  return new Socket({ fd: await promisify(open)(path, constants.O_RDWR | constants.O_NONBLOCK), writable: false });
}

/** Runs a command in a tmux server of its own. Its output comes through pipes, so none piles up on disk. */
export async function runInTmux(options: JobOptions): Promise<TmuxJob> {
  const { folder, env } = options;
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, 'in'), options.input);
  await writeFile(join(folder, 'job.sh'), jobScript(options));
  await run('mkfifo', ['out', 'err'], { cwd: folder });
  const pipes = await Promise.all(['out', 'err'].map((name) => openPipe(join(folder, name))));
  const closePipes = (): void => pipes.forEach((pipe) => pipe.destroy());

  const args = [
    '-S',
    'tmux.sock',
    '-f',
    '/dev/null',
    'new-session',
    '-d',
    '-P',
    '-F',
    '#{pid}',
    '-s',
    'agent',
    'sh',
    'job.sh',
  ];
  const { code, stdout, stderr } = await run('tmux', args, { cwd: folder, env });
  if (code !== 0) {
    closePipes();
    throw new LidhopError('agent_did_not_start', `tmux failed: ${stderr.trim()}`);
  }

  const server = Number(stdout);
  const started = deferred<ProcessInfo | undefined>();
  let unread = 0;
  const read = async (pipe: Socket): Promise<number | null> => {
    for await (const bytes of split(pipe, NEWLINE, LONGEST_ROW)) {
      const line = bytes.toString();
      if (line.startsWith(EXIT_MARK)) return Number(line.slice(EXIT_MARK.length)) || 0;
      unread = 0;
      if (line.startsWith(PID_MARK)) started.resolve(await processInfo(Number(line.slice(PID_MARK.length))));
      else if (line.trim()) await options.onLine(line);
    }
    return null;
  };
  // If tmux is killed, no exit mark ever comes.
  const watch = setInterval(
    () => void processInfo(server).then((alive) => !alive && ++unread > 1 && closePipes()),
    WATCH_MS,
  );
  const exitCode = Promise.all(pipes.map((pipe) => read(pipe).catch(ignore))).then(([first]) => {
    clearInterval(watch);
    closePipes();
    started.resolve(undefined);
    return first ?? null;
  });
  return { server, process: started.promise, exitCode };
}
