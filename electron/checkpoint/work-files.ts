import { createReadStream, readFileSync, type Stats } from 'node:fs';
import { readdir, readFile, readlink } from 'node:fs/promises';
import { foldName, parentsOf } from '../../shared/model/repo-path';
import { MODE, type TreeEntry } from '../../shared/model/tree';
import { forEachInTurns, mapLimited } from '../system/async';
import { logIgnored } from '../system/debug-log';
import { lstatSyncIfExists } from '../system/files';
import { decodePath, onDisk } from './git/path-bytes';
import { blobHash, blobId, type Store } from './store';

/** Gives an `lstat` for paths under `root`. As for git, a path that leads through a symlink doesn't exist. */
export function fileInspectorSync(root: string): (path: string) => Stats | undefined {
  const folders = new Map([['', true]]);
  const isFolder = (path: string): boolean => {
    const answer = folders.get(path) ?? inspect(path)?.isDirectory() === true;
    folders.set(path, answer);
    return answer;
  };
  const inspect = (path: string): Stats | undefined =>
    isFolder(path.slice(0, Math.max(0, path.lastIndexOf('/')))) ? lstatSyncIfExists(onDisk(root, path)) : undefined;
  return inspect;
}

export function fileInspector(root: string): (path: string) => Promise<Stats | undefined> {
  const inspect = fileInspectorSync(root);
  return (path) => new Promise((resolve) => resolve(inspect(path)));
}

const LARGEST_READ_AT_ONCE = 1024 * 1024;
const LARGEST_READ_IN_TURN = 64 * 1024;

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
  const inspect = fileInspectorSync(root);
  const entries = new Map<string, TreeEntry>();
  const others: [string, Stats][] = [];
  await forEachInTurns(paths, (path) => {
    const info = inspect(path);
    if (!info) return;
    if (!info.isFile() || info.size > LARGEST_READ_IN_TURN) return void others.push([path, info]);
    try {
      entries.set(path, { oid: blobId(store.format, readFileSync(onDisk(root, path))), mode: modeOnDisk(info) });
    } catch (error) {
      logIgnored(`read ${path}`)(error);
    }
  });
  await mapLimited(others, async ([path, info]) => {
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
  const firstSpellings = new Map<string, string>();
  const groups = new Map<string, string[]>();
  for (const path of paths) {
    const folded = foldName(path);
    const first = firstSpellings.get(folded);
    if (first === undefined) firstSpellings.set(folded, path);
    else groups.set(folded, [...(groups.get(folded) ?? [first]), path]);
  }
  const aliases: string[] = [];
  for (const group of groups.values()) {
    const isReal = await Promise.all(group.map((path) => hasExactSpelling(root, path)));
    if (isReal.includes(true)) aliases.push(...group.filter((_, position) => !isReal[position]));
  }
  return aliases;
}
