import { createReadStream, type Stats } from 'node:fs';
import { readdir, readFile, readlink } from 'node:fs/promises';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { foldName, parentsOf } from '../../shared/model/repo-path';
import { MODE, type TreeEntry } from '../../shared/model/tree';
import { mapLimited } from '../system/async';
import { logIgnored } from '../system/debug-log';
import { lstatIfExists, readText } from '../system/files';
import { asLines, gitLines } from './git/command';
import { cQuote, decodePath, onDisk } from './git/path-bytes';
import { blobHash, blobId, type Store, writeBlob } from './store';

/** Gives an `lstat` for paths under `root`. As for git, a path that leads through a symlink doesn't exist. */
export function fileInspector(root: string): (path: string) => Promise<Stats | undefined> {
  const folders = new Map<string, Promise<Stats | undefined>>();
  return async (path) => {
    for (const parent of parentsOf(path)) {
      if (!folders.has(parent)) folders.set(parent, lstatIfExists(onDisk(root, parent)));
      if (!(await folders.get(parent))?.isDirectory()) return undefined;
    }
    return lstatIfExists(onDisk(root, path));
  };
}

const LARGEST_READ_AT_ONCE = 1024 * 1024;

/** The id that a file's or a symlink's contents have. It stores nothing. */
export async function idOnDisk({ format }: Store, file: Buffer, info: Stats): Promise<string | undefined> {
  if (info.isSymbolicLink()) return blobId(format, await readlink(file, 'buffer'));
  if (!info.isFile()) return undefined;
  if (info.size <= LARGEST_READ_AT_ONCE) return blobId(format, await readFile(file));
  const hash = blobHash(format, info.size);
  for await (const chunk of createReadStream(file)) hash.update(chunk as Buffer);
  return hash.digest('hex');
}

export function modeOnDisk(info: Stats): string {
  if (info.isSymbolicLink()) return MODE.symlink;
  return info.mode & 0o100 ? MODE.executable : MODE.file;
}

/** What these paths hold now, read from the disk and from no cache. */
export async function entriesOnDisk(
  store: Store,
  root: string,
  paths: readonly string[],
): Promise<Map<string, TreeEntry>> {
  const inspect = fileInspector(root);
  const entries = new Map<string, TreeEntry>();
  await mapLimited(paths, async (path) => {
    const info = await inspect(path);
    if (!info) return;
    const oid = await idOnDisk(store, onDisk(root, path), info).catch(logIgnored(`read ${path}`));
    if (oid) entries.set(path, { oid, mode: modeOnDisk(info) });
  });
  for (const alias of await aliasesAmong(root, entries.keys())) entries.delete(alias);
  return entries;
}

async function hasExactSpelling(root: string, path: string): Promise<boolean> {
  for (const part of [...parentsOf(path), path]) {
    const nameStart = part.lastIndexOf('/') + 1;
    const names = await readdir(onDisk(root, part.slice(0, nameStart)), 'buffer');
    if (!names.map(decodePath).includes(part.slice(nameStart))) return false;
  }
  return true;
}

/** On a disk that ignores case, a renamed file is still found under its old spelling. Returns those old spellings. */
export async function aliasesAmong(root: string, paths: Iterable<string>): Promise<string[]> {
  const spellings = new Map<string, string[]>();
  for (const path of paths) spellings.set(foldName(path), [...(spellings.get(foldName(path)) ?? []), path]);
  const aliases: string[] = [];
  for (const group of [...spellings.values()].filter((names) => names.length > 1)) {
    const isReal = await Promise.all(group.map((path) => hasExactSpelling(root, path)));
    if (isReal.includes(true)) aliases.push(...group.filter((_, position) => !isReal[position]));
  }
  return aliases;
}

const CACHE_FILE = 'file-ids.v1.json';
/** A file changed twice within one tick of the file system's clock would look unchanged. FAT's tick is 2 s. */
export const SETTLED_MS = 2500;

type Cache = Map<string, [signature: string, oid: string]>;

interface CacheUse {
  trustCache: boolean;
  inspectedAt: number;
  /** Each folder that shares a store has a cache of its own. */
  cacheName?: string;
}

async function readCache(file: string): Promise<Cache> {
  try {
    return new Map(JSON.parse((await readText(file)) ?? '[]') as Cache);
  } catch (error) {
    logIgnored('read the cache of file ids')(error);
    return new Map();
  }
}

export const signatureOf = (info: Stats): string => `${info.size} ${info.mtimeMs} ${info.ctimeMs} ${info.ino}`;

/** Puts the files' raw bytes in the store and gives their ids, reading only those that changed since last time. */
export async function storeFiles(
  store: Store,
  root: string,
  files: ReadonlyMap<string, Stats>,
  { trustCache, inspectedAt, cacheName = CACHE_FILE }: CacheUse,
): Promise<Map<string, string>> {
  const cacheFile = join(store.cwd, cacheName);
  const cache = trustCache ? await readCache(cacheFile) : (new Map() as Cache);
  const oids = new Map<string, string>();
  const unread: string[] = [];
  for (const [path, info] of files) {
    const [signature, oid] = cache.get(path) ?? [];
    if (oid && signature === signatureOf(info)) oids.set(path, oid);
    else if (info.isSymbolicLink())
      oids.set(path, await writeBlob(store, await readlink(onDisk(root, path), 'buffer')));
    else unread.push(path);
  }
  if (unread.length === 0) return oids;

  const input = asLines(unread.map((path) => cQuote(`${root}/${path}`)));
  const hashed = await gitLines(
    store,
    ['-c', 'core.bigFileThreshold=64m', 'hash-object', '-w', '--no-filters', '--stdin-paths'],
    input,
  );
  unread.forEach((path, position) => oids.set(path, hashed[position] ?? ''));

  const settled = [...files].filter(([, info]) => info.ctimeMs < inspectedAt - SETTLED_MS);
  const rows = settled.map(([path, info]) => [path, [signatureOf(info), oids.get(path)]]);
  await writeFileAtomic(cacheFile, JSON.stringify(rows), { fsync: false }).catch(
    logIgnored('save the cache of file ids'),
  );
  return oids;
}
