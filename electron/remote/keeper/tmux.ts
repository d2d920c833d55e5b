import { constants, open } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { LidhopError } from '../../../shared/model/errors';
import { plainText } from '../../../shared/text/plain-text';
import { shellQuote } from '../../../shared/text/shell-quote';
import { deferred } from '../../system/async';
import { NEWLINE, split } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import { LONGEST_ROW } from '../../system/json-rows';
import { type ProcessInfo, processInfo } from '../../system/processes';
import { run } from '../../system/run';

export interface TmuxJob {
  folder: string;
  server: number;
  /** Undefined if the command had ended before its process could be read. */
  process: Promise<ProcessInfo | undefined>;
  /** Null if tmux itself was killed. All the command's output has been read by the time this resolves. */
  exitCode: Promise<number | null>;
}

export interface JobOptions {
  folder: string;
  cwd: string;
  command: string[];
  env: NodeJS.ProcessEnv;
  /** With `input` and `onLine`, the command runs on pipes. Without them it has the pane's terminal, and `terminalVariables`. */
  input?: string;
  onLine?(line: string): Promise<void>;
  terminalVariables?: Record<string, string>;
}

const PID_MARK = 'lidhop-pid ';
const EXIT_MARK = 'lidhop-exit ';
const WATCH_MS = 1000;
const PASTE_MS = 600;

// Reports its process id and then becomes the command. The command's own use of tmux must not reach this server, and
// when memory runs out, the kernel should kill the command and not the keeper.
const EXEC_WRAPPER = `echo "${PID_MARK}$$" >&3; exec 3>&- 4>&-; unset TMUX TMUX_PANE; (echo 500 >/proc/$$/oom_score_adj) 2>/dev/null; exec "$@"`;

/** Viewers are xterm-like, and get what the program writes as it is. */
const SETTINGS = ['set -g default-terminal xterm-256color', 'set -g status off', 'set -g history-limit 2000', ''].join(
  '\n',
);

/** The socket is named from inside the job's folder, since its whole path may be too long for one. */
export const tmuxArguments = (...args: string[]): string[] => ['-u', '-S', 'tmux.sock', '-f', 'tmux.conf', ...args];

function jobScript({ folder, cwd, command, input, terminalVariables = {} }: JobOptions): string {
  const file = (name: string): string => shellQuote(join(folder, name));
  const variables = Object.entries({ COLORTERM: 'truecolor', ...terminalVariables }).map((pair) => pair.join('='));
  const words = input === undefined ? ['env', ...variables, ...command] : command;
  return [
    `exec 3>${file('out')} 4>${file('err')}; trap : INT QUIT`,
    `cd ${shellQuote(cwd)} && ${shellQuote('sh', '-c', EXEC_WRAPPER, 'sh', ...words)} ${input === undefined ? '' : `<${file('in')} >&3 2>&4`}`,
    `code=$?; printf '\\n${EXIT_MARK}%s\\n' $code >&3; printf '\\n${EXIT_MARK}%s\\n' $code >&4`,
  ].join('\n');
}

/** Pastes the text, and then presses Enter. Sent together, the Enter would be taken for part of the paste. */
export async function pasteInto({ folder }: TmuxJob, text: string): Promise<void> {
  await run('tmux', tmuxArguments('load-buffer', '-', ';', 'paste-buffer', '-p', '-d'), {
    cwd: folder,
    input: plainText(text),
  });
  await sleep(PASTE_MS);
  await run('tmux', tmuxArguments('send-keys', 'Enter'), { cwd: folder });
}

/** The pipe is opened for writing too, so that it doesn't read as ended before the job has opened it. */
async function openPipe(path: string): Promise<Socket> {
  return new Socket({ fd: await promisify(open)(path, constants.O_RDWR | constants.O_NONBLOCK), writable: false });
}

/** Runs a command in a tmux server of its own. Its output comes through pipes, so none piles up on disk. */
export async function runInTmux(options: JobOptions): Promise<TmuxJob> {
  const { folder, env } = options;
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, 'in'), options.input ?? '');
  await writeFile(join(folder, 'tmux.conf'), SETTINGS);
  await writeFile(join(folder, 'job.sh'), jobScript(options));
  await run('mkfifo', ['out', 'err'], { cwd: folder });
  const pipes = await Promise.all(['out', 'err'].map((name) => openPipe(join(folder, name))));
  const closePipes = (): void => pipes.forEach((pipe) => pipe.destroy());

  const args = tmuxArguments('new-session', '-d', '-P', '-F', '#{pid}', '-x', '110', '-y', '32', 'sh', 'job.sh');
  const { code, stdout, stderr } = await run('tmux', args, { cwd: folder, env });
  if (code !== 0) {
    closePipes();
    throw new LidhopError('agent_did_not_start', `tmux failed: ${stderr.trim()}`);
  }

  const server = Number(stdout);
  const started = deferred<ProcessInfo | undefined>();
  let silentChecks = 0;
  const read = async (pipe: Socket): Promise<number | null> => {
    for await (const bytes of split(pipe, NEWLINE, LONGEST_ROW)) {
      const line = bytes.toString();
      if (line.startsWith(EXIT_MARK)) return Number(line.slice(EXIT_MARK.length)) || 0;
      silentChecks = 0;
      if (line.startsWith(PID_MARK)) started.resolve(await processInfo(Number(line.slice(PID_MARK.length))));
      else if (line.trim()) await options.onLine?.(line);
    }
    return null;
  };
  // If tmux is killed, no exit mark ever comes. The pipes are closed once what was left in them has been read.
  const checkServer = async (): Promise<void> => {
    if (await processInfo(server)) return;
    silentChecks++;
    if (silentChecks > 1) closePipes();
  };
  const watch = setInterval(() => void checkServer(), WATCH_MS);
  const exitCode = Promise.all(
    pipes.map((pipe) => read(pipe).catch(logIgnored('read a job’s output to its end'))),
  ).then(([first]) => {
    clearInterval(watch);
    closePipes();
    started.resolve(undefined);
    return first ?? null;
  });
  return { folder, server, process: started.promise, exitCode };
}
