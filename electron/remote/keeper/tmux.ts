import { constants, open } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { LidhopError } from '../../../shared/model/errors';
import { shellQuote } from '../../../shared/text/shell-quote';
import type { AgentJob } from '../../agents/sandbox-agent';
import { deferred } from '../../system/async';
import { NEWLINE, split } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import { LONGEST_ROW } from '../../system/json-rows';
import { type ProcessInfo, processInfo } from '../../system/processes';
import { findProgram, run } from '../../system/run';

export interface TmuxJob extends AgentJob {
  folder: string;
  server: number;
}

export interface JobOptions {
  folder: string;
  cwd: string;
  command: string[];
  env: NodeJS.ProcessEnv;
  /** With `onLine`, the command runs on pipes. Without it, it has the pane's terminal, and `terminalVariables`. */
  onLine?: (line: string) => Promise<void>;
  terminalVariables?: Record<string, string>;
}

const PID_MARK = 'lidhop-pid ';
const EXIT_MARK = 'lidhop-exit ';
const WATCH_MS = 1000;

// Reports its process id and then becomes the command. The command's own use of tmux must not reach this server, and
// when memory runs out, the kernel should kill the command and not the keeper.
const EXEC_WRAPPER = `echo "${PID_MARK}$$" >&3; exec 3>&- 4>&-; unset TMUX TMUX_PANE; (echo 500 >/proc/$$/oom_score_adj) 2>/dev/null; exec "$@"`;

/** Viewers are xterm-like, and get what the program writes as it is. */
const SETTINGS = ['set -g default-terminal xterm-256color', 'set -g status off', 'set -g history-limit 2000', ''].join(
  '\n',
);

/** The socket is named from inside the job's folder, since its whole path may be too long for one. */
export const tmuxArguments = (...args: string[]): string[] => ['-u', '-S', 'tmux.sock', '-f', 'tmux.conf', ...args];

function jobScript({ folder, cwd, command, onLine, terminalVariables = {} }: JobOptions): string {
  const file = (name: string): string => shellQuote(join(folder, name));
  const variables = Object.entries({ COLORTERM: 'truecolor', ...terminalVariables }).map((pair) => pair.join('='));
  const words = onLine ? command : ['env', ...variables, ...command];
  return [
    `exec 3>${file('out')} 4>${file('err')}; trap : INT QUIT`,
    `cd ${shellQuote(cwd)} && ${shellQuote('sh', '-c', EXEC_WRAPPER, 'sh', ...words)} ${onLine ? `<${file('in')} >&3 2>&4` : ''}`,
    `code=$?; printf '\\n${EXIT_MARK}%s\\n' $code >&3; printf '\\n${EXIT_MARK}%s\\n' $code >&4`,
  ].join('\n');
}

/** The pipe is opened both ways, so that it doesn't read as ended, or refuse a write, before the job has opened it. */
async function openPipe(path: string, use: 'read' | 'write'): Promise<Socket> {
  const fd = await promisify(open)(path, constants.O_RDWR | constants.O_NONBLOCK);
  return new Socket({ fd, readable: use === 'read', writable: use === 'write' });
}

/** Runs a command in a tmux server of its own. Its output comes through pipes, so none piles up on disk. */
export async function runInTmux(options: JobOptions): Promise<TmuxJob> {
  const { folder, env } = options;
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, 'tmux.conf'), SETTINGS);
  await writeFile(join(folder, 'job.sh'), jobScript(options));
  await run('mkfifo', ['in', 'out', 'err'], { cwd: folder });
  const pipes = await Promise.all(['out', 'err'].map((name) => openPipe(join(folder, name), 'read')));
  const input = (await openPipe(join(folder, 'in'), 'write')).on('error', logIgnored('write to a job'));
  const closePipes = (): void => [input, ...pipes].forEach((pipe) => pipe.destroy());

  const args = tmuxArguments('new-session', '-d', '-P', '-F', '#{pid}', '-x', '110', '-y', '32', 'sh', 'job.sh');
  // The same tmux as its viewers run, whichever the job's own PATH has.
  const { code, stdout, stderr } = await run((await findProgram('tmux')) ?? 'tmux', args, { cwd: folder, env });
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
      else if (line.trim()) await options.onLine?.(line).catch(logIgnored('read a line of a job’s output'));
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
  return { folder, server, process: started.promise, exitCode, write: (text) => void input.write(text) };
}
