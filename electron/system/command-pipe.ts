import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import { messageOf } from '../../shared/model/errors';
import { finishesWithin, ignore } from './async';
import { type Exit, exitCodeOf } from './run';

/** A binary-safe connection, whatever carries it. */
export interface Pipe {
  readable: Readable;
  writable: Writable;
  close(): void;
}

/** A shared SSH connection's master keeps standard error open long after its first client has gone. */
const LAST_WORDS_MS = 200;

/** A program's standard input and output as a pipe. Closing it ends the program. */
export function commandPipe(
  program: string,
  args: string[],
  env: NodeJS.ProcessEnv,
  signal?: AbortSignal,
  cwd?: string,
): Pipe & { exit: Promise<Exit> } {
  const child = spawn(program, args, { env, signal, cwd, windowsHide: true });
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = (stderr + text).slice(-4000)));
  child.on('error', ignore).stdin.on('error', ignore);
  const said = once(child.stderr, 'close').catch(ignore);
  const exit = exitCodeOf(child, 'exit').then(
    (code) => finishesWithin(said, LAST_WORDS_MS).then(() => ({ code, stderr })),
    (error: unknown) => ({ code: 127, stderr: messageOf(error) }),
  );
  const close = (): void => {
    child.stdin.destroy();
    if (child.pid !== undefined) child.kill();
  };
  return { readable: child.stdout, writable: child.stdin, close, exit };
}
