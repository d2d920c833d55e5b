import { type ChildProcess, spawn } from 'node:child_process';
import { constants as fileAccess } from 'node:fs';
import { access, stat } from 'node:fs/promises';
import { constants, setPriority } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { hasCode } from '../../shared/model/errors';
import { noop } from './async';
import { logDebug, logIgnored } from './debug-log';
import { fileNamesOf, searchPath, spawnable } from './program-path';

export type Bytes = AsyncIterable<Buffer> | Iterable<Buffer>;

export interface RunOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  input?: string | Buffer | Bytes;
  timeoutMs?: number;
  /** It gets the processor only as far as others leave it. */
  isBackground?: boolean;
  /** It has no part in this process's terminal, and so gets no Ctrl-C. */
  isDetached?: boolean;
  /** Kills it. */
  signal?: AbortSignal;
}

export interface Exit {
  code: number;
  stderr: string;
}

const LONGEST_STDERR = 8000;

/** The exit status as a shell would give it. Rejects if the program couldn't start. */
export function exitCodeOf(child: ChildProcess, event: 'close' | 'exit' = 'close'): Promise<number> {
  return new Promise((resolve, reject) => {
    child.once('error', reject);
    child.once(event, (code: number | null, signal: NodeJS.Signals) =>
      resolve(code ?? 128 + constants.signals[signal]),
    );
  });
}

function lowerPriority({ pid }: ChildProcess): void {
  try {
    if (pid !== undefined) setPriority(pid, constants.priority.PRIORITY_BELOW_NORMAL);
  } catch (error) {
    logIgnored('lower a program’s priority')(error);
  }
}

/** Yields a program's output and returns how it ended. Leaving early kills it. */
export async function* stream(program: string, args: string[], options: RunOptions = {}): AsyncGenerator<Buffer, Exit> {
  const { cwd, env, input = [], timeoutMs, signal } = options;
  const child = spawn(...spawnable(program, args), {
    cwd,
    env,
    signal,
    detached: options.isDetached,
    timeout: timeoutMs,
    killSignal: 'SIGKILL',
    windowsHide: true,
  });
  if (options.isBackground) lowerPriority(child);
  const exited = exitCodeOf(child);
  // A failure to start is thrown below, where this is awaited.
  exited.catch(noop);
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-LONGEST_STDERR);
  });

  // A failed write is not an error here: the program stopped reading, and its exit status tells why. A failure of the
  // input itself is thrown once the program has ended.
  let sourceError: Error | undefined;
  async function* source(): AsyncGenerator<Buffer> {
    try {
      yield* typeof input === 'string' || Buffer.isBuffer(input) ? [Buffer.from(input)] : input;
    } catch (error) {
      if (!child.stdin.destroyed) sourceError = error as Error;
    }
  }
  pipeline(source(), child.stdin).catch(noop);

  try {
    yield* child.stdout as AsyncIterable<Buffer>;
    const code = await exited;
    if (sourceError) throw sourceError;
    return { code, stderr };
  } finally {
    if (child.pid !== undefined) child.kill('SIGKILL');
  }
}

export async function run(program: string, args: string[], options?: RunOptions): Promise<Exit & { stdout: Buffer }> {
  const chunks: Buffer[] = [];
  const output = stream(program, args, options);
  for (;;) {
    const next = await output.next();
    if (next.done) return { ...next.value, stdout: Buffer.concat(chunks) };
    chunks.push(next.value);
  }
}

/** A program's trimmed output, or undefined if it is missing or fails. */
export async function outputOf(program: string, args: string[], options?: RunOptions): Promise<string | undefined> {
  const result = await run(program, args, { timeoutMs: 15_000, ...options }).catch((error: unknown) => {
    if (!hasCode(error, 'ENOENT')) logIgnored(`run ${program}`)(error);
    return undefined;
  });
  // The exit code 1 is how `ps`, `lsof` and the like say that they found nothing.
  if (result && result.code > 1)
    logDebug(`${program} ended with the exit code ${result.code}: ${result.stderr.trim().slice(-300)}`);
  return result?.code === 0 ? result.stdout.toString().trim() : undefined;
}

async function isProgram(path: string): Promise<boolean> {
  try {
    await access(path, fileAccess.X_OK);
  } catch (error) {
    if (!hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES')) logIgnored(`check for the program ${path}`)(error);
    return false;
  }
  return (await stat(path)).isFile();
}

export async function findProgram(name: string, folders: string[] = searchPath()): Promise<string | undefined> {
  for (const path of folders.flatMap((folder) => fileNamesOf(name).map((file) => join(folder, file))))
    if (await isProgram(path)) return path;
  return undefined;
}
