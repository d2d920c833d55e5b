import { createReadStream, createWriteStream, type Stats } from 'node:fs';
import { chmod, mkdir, open, readdir, readlink, rename, rm, rmdir, symlink, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { hasCode, LidhopError } from '../../shared/errors';
import { isSafePath, isWithin, parentsOf } from '../../shared/repo-path';
import { type Change, type Entry, MODE } from '../../shared/tree';
import { collect, limitBytes } from '../system/byte-reader';
import { lstatIfExists, unlessMissing } from '../system/files';
import { decodePath, onDisk } from './path-bytes';
import { blobHash, blobId, readBlobs, type Store } from './store';
import { fileInspector } from './work-files';

/** In the working tree, because only there is a rename sure to stay on one disk. Never part of a checkpoint. */
export const STAGING_FOLDER = '.lidhop-staging';
const LONGEST_LINK = 4096;

/** Whether the file holds this entry's contents. Modes are not compared: some disks don't keep them. */
async function holds(store: Store, file: Buffer, info: Stats | undefined, entry: Entry | undefined): Promise<boolean> {
  if (!entry) return !info || info.isDirectory();
  if (entry.mode === MODE.symlink) {
    return info?.isSymbolicLink() === true && blobId(store.format, await readlink(file, 'buffer')) === entry.oid;
  }
  if (!info?.isFile()) return false;
  const hash = blobHash(store.format, info.size);
  for await (const chunk of createReadStream(file)) hash.update(chunk as Buffer);
  return hash.digest('hex') === entry.oid;
}

async function stage(store: Store, folder: string, entries: readonly Entry[]): Promise<void> {
  let position = 0;
  for await (const blob of readBlobs(
    store,
    entries.map((entry) => entry.oid),
  )) {
    const { mode } = entries[position] as Entry;
    const file = join(folder, String(position++));
    if (mode === MODE.symlink) {
      const tooLong = (): Error =>
        new LidhopError('bad_checkpoint', 'The checkpoint holds a symlink that no disk can.');
      await symlink(await collect(limitBytes(blob, LONGEST_LINK, tooLong)), file).catch(orSkipped);
    } else
      await pipeline(blob, createWriteStream(file, { flags: 'wx', mode: mode === MODE.executable ? 0o777 : 0o666 }));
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

async function remove(store: Store, root: string, { path, from }: Change): Promise<boolean> {
  const info = await fileInspector(root)(path);
  if (!info || info.isDirectory()) return true;
  if (!(await holds(store, onDisk(root, path), info, from))) return false;
  await unlink(onDisk(root, path));
  return true;
}

async function removeEmptyParents(root: string, removed: readonly Change[], kept: readonly Change[]): Promise<void> {
  const needed = new Set(kept.flatMap(({ path }) => parentsOf(path)));
  const folders = [...new Set(removed.flatMap(({ path }) => parentsOf(path)))].sort().reverse();
  for (const folder of folders.filter((name) => !needed.has(name))) {
    if (!(await fileInspector(root)(folder))?.isDirectory()) continue;
    await rmdir(onDisk(root, folder)).catch((error: unknown) => {
      if (!hasCode(error, 'ENOTEMPTY', 'EEXIST', 'EBUSY', 'EACCES')) throw error;
    });
  }
}

/** A file that only its owner could read stays that way. */
function keptPermissions(info: Stats, mode: string): number {
  const readWrite = info.mode & 0o666;
  return mode === MODE.executable ? readWrite | 0o100 | ((readWrite & 0o444) >> 2) : readWrite;
}

async function place(store: Store, root: string, { path, from }: Change, to: Entry, staged: string): Promise<boolean> {
  if (!(await makeParents(root, path))) return false;
  const file = onDisk(root, path);
  const listed = await lstatIfExists(file);
  // Network and FUSE disks go on listing a file for a moment after it was removed under another spelling.
  const isGone =
    listed?.isFile() && !(await unlessMissing(open(file).then((handle) => handle.close().then(() => true))));
  const info = isGone ? undefined : listed;
  if (!(await holds(store, file, info, from)) && !(await holds(store, file, info, to))) return false;
  if (info?.isDirectory() && !(await removeIfNoFiles(root, path))) return false;
  if (info?.isFile() && to.mode !== MODE.symlink) await chmod(staged, keptPermissions(info, to.mode));
  await rename(staged, file);
  return true;
}

function orSkipped(error: unknown): false {
  // A name or a symlink that this disk refuses, or a path that changed under us.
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
  if (hasCode(error, ...refusals, 'ENOENT', 'ENOTDIR', 'EISDIR', 'ENOTEMPTY', 'EEXIST')) return false;
  throw error;
}

/**
 * Changes files in a working tree, and returns the paths that it left alone: those that hold neither what was
 * expected nor what is wanted, and those that this disk can't take. New contents are written aside first, so a full
 * disk changes nothing, and running it again after a crash finishes the job.
 */
export async function applyChanges(store: Store, root: string, changes: readonly Change[]): Promise<string[]> {
  const unsafe = changes.find(({ path }) => !isSafePath(path) || isWithin(STAGING_FOLDER, path.toLowerCase()));
  if (unsafe) throw new LidhopError('bad_checkpoint', `The checkpoint would write to ${JSON.stringify(unsafe.path)}.`);
  const removals = changes.filter((change) => !change.to);
  const writes = changes.filter((change): change is Change & { to: Entry } => change.to !== undefined);
  const staging = join(root, STAGING_FOLDER);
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
    for (const change of removals) if (!(await remove(store, root, change).catch(orSkipped))) skipped.push(change.path);
    await removeEmptyParents(root, removals, writes);
    for (const [position, change] of writes.entries()) {
      const staged = join(staging, String(position));
      if (!(await place(store, root, change, change.to, staged).catch(orSkipped))) skipped.push(change.path);
    }
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
  return skipped;
}
