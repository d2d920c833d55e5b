import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import { messageOf } from '../../shared/model/errors';
import { finishesWithin, noop } from './async';
import { logIgnored } from './debug-log';
import { spawnable } from './program-path';
import { type Exit, exitCodeOf } from './run';

/** A binary-safe connection, whatever carries it. */
export interface Pipe {
  readable: Readable;
  writable: Writable;
  close(): void;
}

/** How long to wait for standard error after the exit. A shared SSH connection's master keeps it open much longer. */
const STDERR_WAIT_MS = 200;

/** A program's standard input and output as a pipe. Closing it ends the program. */
export function commandPipe(
  program: string,
  args: string[],
  env: NodeJS.ProcessEnv,
  signal?: AbortSignal,
  cwd?: string,
): Pipe & { exit: Promise<Exit> } {
  const child = spawn(...spawnable(program, args), { env, signal, cwd, windowsHide: true });
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-4000);
  });
  // `exit` reports a program that could not start, or that stopped reading.
  child.on('error', noop).stdin.on('error', noop);
  const stderrClosed = once(child.stderr, 'close').catch(logIgnored(`read the errors of ${program}`));
  const exit = exitCodeOf(child, 'exit').then(
    (code) => finishesWithin(stderrClosed, STDERR_WAIT_MS).then(() => ({ code, stderr })),
    (error: unknown) => ({ code: 127, stderr: messageOf(error) }),
  );
  const close = (): void => {
    child.stdin.destroy();
    if (child.pid !== undefined) child.kill();
  };
  return { readable: child.stdout, writable: child.stdin, close, exit };
}
