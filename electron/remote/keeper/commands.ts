import { spawn } from 'node:child_process';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../../shared/model/errors';
import { formatDuration, MINUTE } from '../../../shared/text/quantities';
import { logIgnored } from '../../system/debug-log';
import { processTree, signal as signalProcess } from '../../system/processes';
import { type Bytes, exitCodeOf } from '../../system/run';
import type { Exchange } from '../../wire/peer';
import { type Keeper, workEnvironment } from './keeper';

const SETUP_MS = 20 * MINUTE;
const KEPT_OUTPUT = 4000;
/** A background job may hold the output open for ever. Once the command has exited, this much silence ends it. */
const DRAIN_MS = 200;
/** Small enough that a piece of output, with the byte that names its stream, travels as one chunk. */
const PIECE_BYTES = 32 * 1024;

type OutputSink = (stream: 1 | 2, bytes: Buffer) => Promise<void>;

async function runCommand(
  keeper: Keeper,
  [program = '', ...args]: string[],
  input: Bytes,
  output: OutputSink,
  signal: AbortSignal,
): Promise<number> {
  const child = spawn(program, args, { cwd: keeper.layout.repo, env: workEnvironment(keeper), detached: true });
  const exited = exitCodeOf(child, 'exit');
  const kill = (): void => {
    void processTree(child.pid ? [child.pid] : []).then((tree) => tree.forEach((pid) => signalProcess(pid, 'SIGKILL')));
  };
  signal.addEventListener('abort', kill);
  pipeline(input, child.stdin).catch((error: unknown) => {
    // A command may exit without reading its input.
    if (!hasCode(error, 'EPIPE', 'ERR_STREAM_PREMATURE_CLOSE')) logIgnored('pass a command its input')(error);
  });

  let writing = 0;
  let written = 0;
  const pump = async (stream: Readable, number: 1 | 2): Promise<void> => {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      writing++;
      await output(number, chunk).finally(() => writing--);
      written++;
    }
  };
  const drained = Promise.all([pump(child.stdout, 1), pump(child.stderr, 2)])
    .catch(logIgnored('pass on a command’s output'))
    .then(() => true);
  try {
    const code = await exited;
    for (;;) {
      const writtenBefore = written;
      const isDrained = await Promise.race([drained, sleep(DRAIN_MS, false)]);
      if (isDrained || (written === writtenBefore && writing === 0)) break;
    }
    return code;
  } catch (error) {
    const isMissing = hasCode(error, 'ENOENT');
    await output(2, Buffer.from(`${program}: ${isMissing ? 'command not found' : 'cannot be run'}\n`));
    return isMissing ? 127 : 126;
  } finally {
    signal.removeEventListener('abort', kill);
  }
}

export function exec(keeper: Keeper, command: string[], { input, write, signal }: Exchange): Promise<number> {
  const output: OutputSink = async (stream, bytes) => {
    for (let start = 0; start < bytes.length; start += PIECE_BYTES)
      await write(Buffer.concat([Buffer.of(stream), bytes.subarray(start, start + PIECE_BYTES)]));
  };
  return runCommand(keeper, command, input, output, signal);
}

export async function runSetup(
  keeper: Keeper,
  script: string,
  { write, signal }: Exchange,
): Promise<{ ok: boolean; output: string }> {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), SETUP_MS);
  signal.addEventListener('abort', () => limit.abort());
  let output = '';
  const collect: OutputSink = (_, bytes) => {
    output = (output + bytes.toString()).slice(-KEPT_OUTPUT);
    return write(bytes);
  };
  const code = await runCommand(keeper, ['sh', '-ec', script], [], collect, limit.signal);
  clearTimeout(timer);
  const ending = limit.signal.aborted ? `It was ended after ${formatDuration(SETUP_MS)}.` : `Exit code ${code}.`;
  return { ok: code === 0, output: code === 0 ? output : `${output.trimEnd()}\n${ending}`.trim() };
}
