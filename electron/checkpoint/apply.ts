import { randomUUID } from 'node:crypto';
import { createWriteStream, type Stats } from 'node:fs';
import { chmod, mkdir, open, readdir, rename, rm, rmdir, stat, symlink, unlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { hasCode, LidhopError } from '../../shared/model/errors';
import { foldName, isSafePath, isWithin, parentsOf } from '../../shared/model/repo-path';
import { MODE, type TreeChange, type TreeEntry } from '../../shared/model/tree';
import { mapLimited, noop, SerialQueue } from '../system/async';
import { collect, limitBytes } from '../system/byte-reader';
import { logIgnored } from '../system/debug-log';
import { exists, lstatIfExists, unlessMissing } from '../system/files';
import type { Bytes } from '../system/run';
import { decodePath, onDisk } from './git/path-bytes';
import { privateGitFolder, readBlobs, type Store } from './store';
import { fileInspector, idOnDisk } from './work-files';

/**
 * Where new contents wait. It is in the working tree, so that a rename stays on one disk, and is never in a
 * checkpoint.
 */
export const STAGING_FOLDER = '.lidhop-staging';
const LONGEST_LINK = 4096;
export const SMALL_FILE = 256 * 1024;
const WRITES_AT_ONCE = 32;

/** Whether the file holds this entry's contents. Modes are not compared: some disks don't keep them. */
async function holds(
  store: Store,
  file: Buffer,
  info: Stats | undefined,
  entry: TreeEntry | undefined,
): Promise<boolean> {
  if (!entry) return !info || info.isDirectory();
  return info?.isSymbolicLink() === (entry.mode === MODE.symlink) && (await idOnDisk(store, file, info)) === entry.oid;
}

export const permissionsOf = (mode: string): number => (mode === MODE.executable ? 0o777 : 0o666);

export function readLinkTarget(blob: Bytes): Promise<Buffer> {
  const tooLong = (): Error => new LidhopError('bad_checkpoint', 'The checkpoint holds a symlink that no disk can.');
  return collect(limitBytes(blob, LONGEST_LINK, tooLong));
}

/** Writes each entry's contents into `folder`, in a file named after its position. */
async function stage(store: Store, folder: string, entries: readonly TreeEntry[]): Promise<void> {
  // Small files are written several at a time, while the next are being read.
  let writing: Promise<void>[] = [];
  let position = 0;
  try {
    for await (const blob of readBlobs(
      store,
      entries.map((entry) => entry.oid),
    )) {
      const { mode } = entries[position] as TreeEntry;
      const file = join(folder, String(position));
      position++;
      const permissions = permissionsOf(mode);
      if (mode === MODE.symlink) await symlink(await readLinkTarget(blob), file).catch(falseIfRefused);
      else if (blob.size > SMALL_FILE)
        await pipeline(blob, createWriteStream(file, { flags: 'wx', mode: permissions }));
      else {
        const write = writeFile(file, await collect(blob), { flag: 'wx', mode: permissions });
        // A failure is thrown below, where the batch is awaited.
        write.catch(noop);
        writing.push(write);
        if (writing.length >= WRITES_AT_ONCE) {
          await Promise.all(writing);
          writing = [];
        }
      }
    }
    await Promise.all(writing);
  } finally {
    await Promise.allSettled(writing);
  }
}

/** Makes the folders above `path`. False if a file or a symlink is in the way: nothing is written through those. */
export async function makeParents(root: string, path: string): Promise<boolean> {
  for (const parent of parentsOf(path)) {
    const info = await lstatIfExists(onDisk(root, parent));
    if (!info) await mkdir(onDisk(root, parent));
    else if (!info.isDirectory()) return false;
  }
  return true;
}

async function removeIfNoFiles(root: string, folder: string): Promise<boolean> {
  for (const name of await readdir(onDisk(root, folder), 'buffer')) {
    const child = `${folder}/${decodePath(name)}`;
    if (!(await lstatIfExists(onDisk(root, child)))?.isDirectory() || !(await removeIfNoFiles(root, child)))
      return false;
  }
  await rmdir(onDisk(root, folder));
  return true;
}

/** False if the file was left alone, because it no longer holds what was expected. */
async function remove(store: Store, root: string, { path, from }: TreeChange): Promise<boolean> {
  const info = await fileInspector(root)(path);
  if (!info || info.isDirectory()) return true;
  if (!(await holds(store, onDisk(root, path), info, from))) return false;
  await unlink(onDisk(root, path));
  return true;
}

async function removeEmptyParents(
  root: string,
  removed: readonly TreeChange[],
  written: readonly TreeChange[],
): Promise<void> {
  const needed = new Set(written.flatMap(({ path }) => parentsOf(path)));
  const folders = [...new Set(removed.flatMap(({ path }) => parentsOf(path)))].sort().reverse();
  for (const folder of folders.filter((name) => !needed.has(name))) {
    if (!(await fileInspector(root)(folder))?.isDirectory()) continue;
    await rmdir(onDisk(root, folder)).catch((error: unknown) => {
      if (!hasCode(error, 'ENOTEMPTY', 'EEXIST', 'EBUSY', 'EACCES')) throw error;
    });
  }
}

/** A file that only its owner could read stays that way. */
function permissionsAfter(info: Stats, mode: string): number {
  const readWrite = info.mode & 0o666;
  return mode === MODE.executable ? readWrite | 0o100 | ((readWrite & 0o444) >> 2) : readWrite;
}

/** Renames a staged file into place. False if the path holds neither what was expected nor what is wanted. */
async function moveIntoPlace(
  store: Store,
  root: string,
  { path, from }: TreeChange,
  to: TreeEntry,
  staged: string,
): Promise<boolean> {
  const file = onDisk(root, path);
  const listed = await lstatIfExists(file);
  // Network and FUSE disks go on listing a file for a moment after it was removed under another spelling.
  const isGone =
    listed?.isFile() && !(await unlessMissing(open(file).then((handle) => handle.close().then(() => true))));
  const info = isGone ? undefined : listed;
  if (!(await holds(store, file, info, from)) && !(await holds(store, file, info, to))) return false;
  if (info?.isDirectory() && !(await removeIfNoFiles(root, path))) return false;
  if (info?.isFile() && to.mode !== MODE.symlink) await chmod(staged, permissionsAfter(info, to.mode));
  await rename(staged, file);
  return true;
}

/** False for a name or a symlink that this disk refuses, and for a path that changed meanwhile. Others are thrown. */
export function falseIfRefused(error: unknown): false {
  const refusals = [
    'ENAMETOOLONG',
    'EILSEQ',
    'EINVAL',
    'EACCES',
    'EPERM',
    'ENOSYS',
    'ENOTSUP',
    'ERR_INVALID_ARG_VALUE',
  ];
  if (hasCode(error, ...refusals, 'ENOENT', 'ENOTDIR', 'EISDIR', 'ENOTEMPTY', 'EEXIST')) {
    logIgnored('change a file in the working tree')(error);
    return false;
  }
  throw error;
}

type Write = TreeChange & { to: TreeEntry };

/** Moves every staged file into place, and returns the paths that were left alone. */
async function placeAll(store: Store, root: string, writes: readonly Write[], staging: string): Promise<string[]> {
  const spellings = new Map<string, Set<string>>();
  for (const name of writes.flatMap(({ path }) => [...parentsOf(path), path]))
    spellings.set(foldName(name), (spellings.get(foldName(name)) ?? new Set<string>()).add(name));
  // A symlink can redirect what is written after it, and names that some disks take for one can overwrite each other.
  // So those are written one at a time, after the rest.
  const needsOrder = ({ path, to }: Write): boolean =>
    to.mode === MODE.symlink ||
    [...parentsOf(path), path].some((name) => (spellings.get(foldName(name))?.size ?? 0) > 1);
  const folders = new Map<string | undefined, Promise<boolean>>();
  const mkdirQueue = new SerialQueue();
  const skipped = new Set<Write>();
  const put = async ([position, write]: [number, Write]): Promise<void> => {
    const { path, to } = write;
    const folder = parentsOf(path).at(-1);
    if (needsOrder(write) || !folders.has(folder))
      folders.set(
        folder,
        mkdirQueue.run(() => makeParents(root, path)),
      );
    const done = folders
      .get(folder)
      ?.then((isThere) => isThere && moveIntoPlace(store, root, write, to, join(staging, String(position))));
    if (!(await done?.catch(falseIfRefused))) skipped.add(write);
  };
  const numbered = [...writes.entries()];
  const failures: unknown[] = [];
  await mapLimited(
    numbered.filter(([, write]) => !needsOrder(write)),
    (next) => put(next).catch((error: unknown) => failures.push(error)),
    WRITES_AT_ONCE,
  );
  if (failures.length > 0) throw failures[0];
  for (const next of numbered.filter(([, write]) => needsOrder(write))) await put(next);
  return writes.filter((write) => skipped.has(write)).map(({ path }) => path);
}

/** Nothing of Lidhop's may appear in a plain folder, so its new contents wait outside, if they can be renamed from there. */
async function stagingFolderFor(store: Store, root: string): Promise<string> {
  const inside = join(root, STAGING_FOLDER);
  const outside = privateGitFolder(store);
  if (!(await exists(outside)) || (await stat(outside)).dev !== (await stat(root)).dev) return inside;
  // Linux also refuses to rename between two mounts of one disk, and says so even for a file that doesn't exist.
  const missing = randomUUID();
  const refusal: unknown = await rename(join(outside, missing), join(root, missing)).catch((error: unknown) => error);
  return hasCode(refusal, 'ENOENT') ? join(outside, 'staging') : inside;
}

export function requireSafePaths(changes: readonly TreeChange[]): void {
  const unsafe = changes.find(({ path }) => !isSafePath(path) || isWithin(STAGING_FOLDER, path.toLowerCase()));
  if (unsafe) throw new LidhopError('bad_checkpoint', `The checkpoint would write to ${JSON.stringify(unsafe.path)}.`);
}

/**
 * Changes files in a working tree, and returns the paths that it left alone: those that hold neither what was
 * expected nor what is wanted, and those that this disk can't take. New contents are written aside first, so a full
 * disk changes nothing, and running it again after a crash finishes the job.
 */
export async function applyChanges(store: Store, root: string, changes: readonly TreeChange[]): Promise<string[]> {
  requireSafePaths(changes);
  const removals = changes.filter((change) => !change.to);
  const writes = changes.filter((change): change is Write => change.to !== undefined);
  const staging = await stagingFolderFor(store, root);
  const skipped: string[] = [];

  await rm(staging, { recursive: true, force: true });
  if (changes.length === 0) return skipped;
  await mkdir(staging);
  try {
    await stage(
      store,
      staging,
      writes.map((change) => change.to),
    );
    for (const change of removals)
      if (!(await remove(store, root, change).catch(falseIfRefused))) skipped.push(change.path);
    await removeEmptyParents(root, removals, writes);
    for (const path of await placeAll(store, root, writes, staging)) skipped.push(path);
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
  return skipped;
}
