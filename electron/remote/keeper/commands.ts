import { spawn } from 'node:child_process';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, messageOf } from '../../../shared/model/errors';
import { formatDuration, MINUTE } from '../../../shared/text/quantities';
import { logIgnored } from '../../system/debug-log';
import { processTree, signal as signalProcess } from '../../system/processes';
import { type Bytes, exitCodeOf } from '../../system/run';
import type { Exchange } from '../../wire/peer';
import { type Keeper, workEnvironment } from './keeper';
import { installTools, type RunStep } from './tools/install';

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
  variables: NodeJS.ProcessEnv = {},
): Promise<number> {
  const env = { ...workEnvironment(keeper), ...variables };
  const child = spawn(program, args, { cwd: keeper.layout.repo, env, detached: true });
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
  const runStep: RunStep = async (command, variables) => {
    let output = '';
    const collect: OutputSink = (_, bytes) => {
      output = (output + bytes.toString()).slice(-KEPT_OUTPUT);
      return write(bytes);
    };
    const code = limit.signal.aborted ? 1 : await runCommand(keeper, command, [], collect, limit.signal, variables);
    return { code, output };
  };

  const problems = await installTools(keeper, runStep, limit.signal).catch((error: unknown) => [messageOf(error)]);
  // The command runs even so, since much of it may work with the versions that are there.
  const { code, output } = await runStep(['sh', '-ec', script]);
  clearTimeout(timer);
  if (code === 0 && problems.length === 0) return { ok: true, output };
  const exit = code === 0 ? '' : `Exit code ${code}.`;
  const ending = limit.signal.aborted ? `It was ended after ${formatDuration(SETUP_MS)}.` : exit;
  const aboutTools = problems.length > 0 ? ['Not all of the repo’s tools could be installed:', ...problems] : [];
  const lines = [output.trim(), ending, aboutTools.join('\n').slice(0, KEPT_OUTPUT / 2)];
  return { ok: false, output: lines.filter(Boolean).join('\n') };
}
