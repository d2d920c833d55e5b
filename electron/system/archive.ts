import { createReadStream, createWriteStream, type Stats } from 'node:fs';
import { lstat, mkdir, mkdtemp, readdir, readlink, rename, rm, stat, symlink } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { type Extract, extract as untar, type Pack, pack as tar } from 'tar-stream';
import { LidhopError } from '../../shared/model/errors';
import { isSafePath, isWithin, joinPath, parentsOf } from '../../shared/model/repo-path';
import type { Limits } from '../../shared/model/spec';
import { noop } from './async';
import { listFolder, lstatIfExists, unlessMissing } from './files';
import type { Bytes } from './run';

/** An archive's one top entry. Its real name is for the receiver to choose. */
const TOP = 'top';
const MOST_NOTICES = 20;

type TarEntry = Extract extends AsyncIterable<infer E> ? E : never;

/** Every special file is listed as a fifo, which the receiver leaves out and names. */
function entryType(info: Stats): 'file' | 'directory' | 'symlink' | 'fifo' {
  if (info.isFile()) return 'file';
  if (info.isDirectory()) return 'directory';
  return info.isSymbolicLink() ? 'symlink' : 'fifo';
}

async function addEntries(archive: Pack, path: string, name: string): Promise<void> {
  const info = await lstat(path);
  const { size, mode } = info;
  if (info.isFile() && size > 0)
    await pipeline(createReadStream(path, { end: size - 1 }), archive.entry({ name, size, mode }));
  else {
    const type = entryType(info);
    const linkname = type === 'symlink' ? await readlink(path) : undefined;
    await new Promise((resolve) => archive.entry({ name, mode, type, linkname }, Buffer.alloc(0), resolve));
  }
  if (info.isDirectory())
    for (const child of await readdir(path)) await addEntries(archive, join(path, child), `${name}/${child}`);
}

/** A file or folder as a gzipped tar archive. Symlinks are not followed. */
export async function archiveOf(path: string): Promise<AsyncIterable<Buffer>> {
  if (!(await lstatIfExists(path))) throw new LidhopError('no_such_file', `There is no ${path}.`);
  const archive = tar();
  const zipped = createGzip({ level: 1 });
  // A failure reaches whoever reads `zipped`.
  pipeline(archive, zipped).catch(noop);
  addEntries(archive, path, TOP).then(
    () => archive.finalize(),
    (error: Error) => zipped.destroy(error),
  );
  return zipped;
}

export interface ArchiveFile {
  path: string;
  type: 'file' | 'directory' | 'symlink';
  isExecutable?: boolean;
  /** A symlink's is its target. */
  content: Buffer;
}

/** As `archiveOf` a folder that has these files. They are read only as the archive is. Of two at one path, the first counts. */
export async function* archiveOfFiles(files: AsyncIterable<ArchiveFile>): AsyncGenerator<Buffer> {
  const archive = tar();
  const zipped = createGzip({ level: 1 });
  // A failure reaches whoever reads `zipped`.
  pipeline(archive, zipped).catch(noop);
  const names = new Set<string>();
  const add = async ({ path, type, isExecutable, content }: ArchiveFile): Promise<void> => {
    if (names.has(path)) return;
    names.add(path);
    const mode = type === 'file' && !isExecutable ? 0o644 : 0o755;
    const header = { name: path, type, mode, linkname: type === 'symlink' ? content.toString() : undefined };
    await new Promise((resolve) => archive.entry(header, type === 'file' ? content : Buffer.alloc(0), resolve));
  };
  const addAll = async (): Promise<void> => {
    for await (const file of files) {
      const path = joinPath(TOP, file.path);
      for (const folder of parentsOf(path)) await add({ path: folder, type: 'directory', content: Buffer.alloc(0) });
      await add({ ...file, path });
    }
  };
  addAll().then(
    () => archive.finalize(),
    (error: Error) => zipped.destroy(error),
  );
  yield* zipped as AsyncIterable<Buffer>;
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
  /** Where the archive's top entry goes. */
  target: string;
  limits: Limits;
  /** Whether a `.git` folder may be written. One from a sandbox could make the laptop's git run commands. */
  allowsGit: boolean;
  /** Takes a file that is about to be replaced out of the way. */
  replace: Replace;
}

/** Writes only into folders that this archive made, so never through a symlink or over anything. False if left out. */
async function writeEntry(entry: TarEntry, staging: string, folders: Set<string>): Promise<boolean> {
  const { name, type, mode = 0, linkname } = entry.header;
  const path = join(staging, name);
  if (!folders.has(posix.dirname(name)) || (await lstatIfExists(path))) return false;
  if (type === 'file') await pipeline(entry, createWriteStream(path, { flags: 'wx', mode: (mode & 0o777) | 0o600 }));
  else if (type === 'symlink' && linkname) await symlink(linkname, path);
  else if (type === 'directory') await mkdir(path).then(() => folders.add(name));
  else return false;
  return true;
}

/**
 * Unpacks in a folder next to the target, and touches the target only once everything has arrived. Returns what was
 * left out.
 */
export async function extract({ archive, target, limits, allowsGit, replace }: Extraction): Promise<string[]> {
  await mkdir(dirname(target), { recursive: true });
  const staging = await mkdtemp(join(dirname(target), '.lidhop-copy-'));
  const entries = untar();
  const folders = new Set(['.']);
  const leftOut: string[] = [];
  const unzipping = pipeline(Readable.from(archive), createGunzip(), entries);
  // A failure is thrown below, by the loop or where this is awaited.
  unzipping.catch(noop);
  let bytes = 0;
  let files = 0;
  try {
    for await (const entry of entries) {
      const { name, size = 0 } = entry.header;
      bytes += size;
      files++;
      if (bytes > limits.bytes || files > limits.files)
        throw new LidhopError('too_large', 'The copy is over the limit on size or files.');
      const isWanted = isWithin(TOP, name) && isSafePath(allowsGit ? name.replaceAll('/.git', '/git') : name);
      const isWritten = isWanted && (await writeEntry(entry, staging, folders));
      if (!isWritten && leftOut.length < MOST_NOTICES && !leftOut.some((other) => isWithin(other, name)))
        leftOut.push(name);
      entry.resume();
    }
    await unzipping;
    if (await lstatIfExists(join(staging, TOP))) await moveOnto(join(staging, TOP), target, replace);
    return leftOut.map(
      (name) => `Left out: ${(isWithin(TOP, name) ? name.slice(TOP.length + 1) : name) || 'all of it'}`,
    );
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
