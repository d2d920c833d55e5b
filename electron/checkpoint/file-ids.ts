// Puts files in a store, and remembers their ids so that an unchanged file is not read again.
import type { Stats } from 'node:fs';
import { readlink } from 'node:fs/promises';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { MODE } from '../../shared/model/tree';
import { logIgnored } from '../system/debug-log';
import { readText } from '../system/files';
import { asLines, gitLines } from './git/command';
import { cQuote, onDisk } from './git/path-bytes';
import { type Store, writeBlob } from './store';
import { modeOnDisk } from './work-files';

const CACHE_FILE = 'file-ids.v2.json';
/** A file changed twice within one tick of the file system's clock would look unchanged. FAT's tick is 2 s. */
export const SETTLED_MS = 2500;

/** What a capture keeps of a file's `lstat`, which is ten times as large. */
export interface FileInfo extends Pick<Stats, 'size' | 'mtimeMs' | 'ctimeMs' | 'ino'> {
  /** As git writes it. */
  mode: string;
}

export const fileInfoOf = (info: Stats): FileInfo => ({
  size: info.size,
  mtimeMs: info.mtimeMs,
  ctimeMs: info.ctimeMs,
  ino: info.ino,
  mode: modeOnDisk(info),
});

/** The times are in whole microseconds, which are quicker to write as text than fractions. */
type Row = [path: string, oid: string, size: number, modified: number, changed: number, inode: number];

const microseconds = (ms: number): number => Math.round(ms * 1000);

const isRowOf = ([, , size, modified, changed, inode]: Row, info: FileInfo): boolean =>
  size === info.size &&
  modified === microseconds(info.mtimeMs) &&
  changed === microseconds(info.ctimeMs) &&
  inode === info.ino;

async function readRows(file: string): Promise<Row[]> {
  try {
    return (JSON.parse((await readText(file)) ?? '[]') as Row[]).filter(Array.isArray);
  } catch (error) {
    logIgnored('read the cache of file ids')(error);
    return [];
  }
}

interface CacheUse {
  trustCache: boolean;
  inspectedAt: number;
  /** Each folder that shares a store has a cache of its own. */
  cacheName?: string;
}

/** Puts the files' raw bytes in the store and gives their ids, reading only those that changed since last time. */
export async function storeFiles(
  store: Store,
  root: string,
  files: ReadonlyMap<string, FileInfo>,
  { trustCache, inspectedAt, cacheName = CACHE_FILE }: CacheUse,
): Promise<Map<string, string>> {
  const cacheFile = join(store.cwd, cacheName);
  const rows = (trustCache ? await readRows(cacheFile) : []).filter((row) => {
    const info = files.get(row[0]);
    return info && isRowOf(row, info);
  });
  const oids = new Map(rows.map(([path, oid]) => [path, oid]));
  const unknown = oids.size === files.size ? [] : [...files].filter(([path]) => !oids.has(path));
  const unread: string[] = [];
  for (const [path, { mode }] of unknown) {
    if (mode === MODE.symlink) oids.set(path, await writeBlob(store, await readlink(onDisk(root, path), 'buffer')));
    else unread.push(path);
  }
  if (unread.length > 0) {
    const input = asLines(unread.map((path) => cQuote(`${root}/${path}`)));
    const hashed = await gitLines(store, ['hash-object', '-w', '--no-filters', '--stdin-paths'], input);
    unread.forEach((path, position) => oids.set(path, hashed[position] ?? ''));
  }

  const settled = unknown.filter(([, info]) => info.ctimeMs < inspectedAt - SETTLED_MS);
  if (settled.length === 0 && trustCache) return oids;
  for (const [path, { size, mtimeMs, ctimeMs, ino }] of settled)
    rows.push([path, oids.get(path) ?? '', size, microseconds(mtimeMs), microseconds(ctimeMs), ino]);
  await writeFileAtomic(cacheFile, JSON.stringify(rows), { fsync: false }).catch(
    logIgnored('save the cache of file ids'),
  );
  return oids;
}
