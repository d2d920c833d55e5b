import { cp, mkdir, rm } from 'node:fs/promises';
import { basename, dirname, join, posix, resolve } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { formatBytes } from '../../../shared/text/quantities';
import type { SandboxHandle } from '../../hosts';
import { readSettings } from '../../store/settings';
import { archiveOf, copyTarget, extract } from '../../system/archive';
import { countBytes } from '../../system/byte-reader';
import type { Bytes } from '../../system/run';
import type { Engine, Progress } from '../engine';

export async function execIn(
  { call, record }: Pick<SandboxHandle, 'call'> & { record: { id: string } },
  command: string[],
  input: Bytes,
  write: (stream: number, bytes: Buffer) => Promise<void>,
  signal?: AbortSignal,
): Promise<number> {
  const output = async (chunks: Bytes): Promise<void> => {
    for await (const chunk of chunks) await write(chunk.readUInt8(0), chunk.subarray(1));
  };
  return (await call('exec', { id: record.id, command }, { input, output, signal })).exitCode;
}

export interface CopyResult {
  /** The size as it was sent, compressed. */
  bytes: number;
  notices: string[];
}

function counted(bytes: Bytes, result: CopyResult, progress: Progress): Bytes {
  return countBytes(bytes, (total) => {
    result.bytes = total;
    progress(formatBytes(total));
  });
}

export async function copyToSandbox(
  { call, record }: SandboxHandle,
  source: string,
  path: string,
  progress: Progress,
): Promise<CopyResult> {
  const result: CopyResult = { bytes: 0, notices: [] };
  const name = basename(resolve(source));
  const input = counted(await archiveOf(resolve(source)), result, progress);
  result.notices = (await call('copyIn', { id: record.id, path, name }, { input })).notices;
  return result;
}

/** The name is never the sandbox's to choose, and a file that gets replaced is saved first. */
export async function copyFromSandbox(
  engine: Engine,
  { call, record }: SandboxHandle,
  path: string,
  destination: string,
  progress: Progress,
): Promise<CopyResult> {
  const result: CopyResult = { bytes: 0, notices: [] };
  const last = posix.basename(posix.normalize(path));
  const name = ['', '.', '..'].includes(last) ? record.id : last;
  const target = resolve(await copyTarget(destination, name));
  const saved = join(engine.home, 'replaced', new Date().toISOString().replaceAll(':', '-'));
  let replaced = 0;
  const replace = async (file: string): Promise<void> => {
    const copy = join(saved, file.slice(dirname(target).length));
    await mkdir(dirname(copy), { recursive: true, mode: 0o700 });
    await cp(file, copy, { verbatimSymlinks: true });
    await rm(file);
    replaced++;
  };
  const { limits } = await readSettings(engine.home);
  if (name === '.git')
    throw new LidhopError(
      'usage',
      'A sandbox’s .git could make your git run commands.',
      '`lidhop back` brings its commits safely.',
    );
  const output = async (archive: Bytes): Promise<void> => {
    result.notices = await extract({
      archive: counted(archive, result, progress),
      target,
      limits,
      allowsGit: false,
      replace,
    });
  };
  await call('copyOut', { id: record.id, path }, { output });
  if (replaced > 0) result.notices.push(`What was replaced is saved in ${saved}`);
  return result;
}
