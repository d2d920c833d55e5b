import { mkdir, mkdtemp, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Pack, type ReadEntry, Unpack } from 'tar';
import { LidhopError } from '../../shared/errors';
import { isSafePath, isWithin } from '../../shared/repo-path';
import type { Limits } from '../../shared/spec';
import { listFolder, lstatIfExists, unlessMissing } from './files';
import type { Bytes } from './run';

/** A file or folder as a gzipped tar archive with one top entry. */
export async function archiveOf(path: string): Promise<AsyncIterable<Buffer>> {
  if (!(await lstatIfExists(path))) throw new LidhopError('no_such_file', `There is no ${path}.`);
  // With an empty link cache that never fills, hard links travel as the files that they are.
  const linkCache = Object.assign(new Map(), { set: () => linkCache }) as Map<`${number}:${number}`, string>;

  return new Pack({
    cwd: dirname(path),
    gzip: { level: 1 },
    portable: true,
    strict: true,
    linkCache }).end(`./${basename(path)}`);
}

/** As `cp` does: into `destination` if that is a folder, otherwise under that name. */
export async function copyTarget(destination: string, name: string): Promise<string> {
  const isFolder = /[/\\]$/.test(destination) || (await unlessMissing(stat(destination)))?.isDirectory();
  return isFolder ? join(destination, name) : destination;
}

type Replace = (path: string) => Promise<void>;

/** Folders are merged. Anything else in the way is replaced, a symlink too, and never written through. */
async function moveOnto(source: string, target: string, replace: Replace): Promise<void> {
  const [from, to] = await Promise.all([lstatIfExists(source), lstatIfExists(target)]);
  if (to?.isDirectory() && !from?.isDirectory())
    throw new LidhopError('usage', `${target} is a folder, and what is copied there is not.`, 'Choose another name.');
  if (to?.isDirectory()) {
    for (const name of await listFolder(source)) await moveOnto(join(source, name), join(target, name), replace);
    return;
  }
  if (to) await replace(target);
  await rename(source, target);
}

export interface Extraction {
  archive: Bytes;
  /** Where the archive's top entry goes, whatever it is called. */
  target: string;
  limits: Limits;
  /** Whether a `.git` folder may be written. One from a sandbox could make the laptop's git run commands. */
  allowsGit: boolean;
  /** Takes a file that is about to be replaced out of the way. */
  replace: Replace;
}

/** Unpacks beside the target, and touches the target only once everything has arrived. Returns what was left out. */
export async function extract({ archive, target, limits, allowsGit, replace }: Extraction): Promise<string[]> {
  await mkdir(dirname(target), { recursive: true });
  const staging = await mkdtemp(join(dirname(target), '.lidhop-copy-'));
  const notices = new Set<string>();
  const notice = (text: string): boolean => notices.size < 20 && !notices.add(text);
  let [bytes, files] = [0, 0];
  let top: string | undefined;
  const source = Readable.from(archive);
  const filter = (listed: string, entry: unknown): boolean => {
    const { type, size } = entry as ReadEntry;
    const path = listed.replace(/^\.\/|\/$/g, '');
    if ((bytes += size) > limits.bytes || ++files > limits.files)
      source.destroy(new LidhopError('too_large', 'The copy is over the limit on size or files.'));
    top ??= path.split('/')[0];
    if (!top || !isWithin(top, path) || !(allowsGit || isSafePath(path)))
      return notice(`Left out: ${path.replace(/(\.git)\/.*/is, '$1')}`);
    return ['File', 'Directory', 'SymbolicLink'].includes(type) || notice(`Left out, as not a regular file: ${path}`);
  };
  try {
    const unpack = new Unpack({ cwd: staging, filter, preserveOwner: false, chmod: false, maxDepth: 256 });
    unpack.on('warn', (code: string, message: string, data: { entry?: ReadEntry; code?: string }) => {
      if (code === 'TAR_BAD_ARCHIVE' || data.code === 'ENOSPC')
        source.destroy(Object.assign(new Error(message), { code: data.code }));
      else notice(`Left out ${data.entry?.path ?? 'an entry'}: ${message}`);
    });
    await pipeline(source, unpack);
    for (const name of await listFolder(staging)) await moveOnto(join(staging, name), target, replace);
    return [...notices];
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
