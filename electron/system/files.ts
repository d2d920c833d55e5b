import { lstatSync, type Stats } from 'node:fs';
import { lstat, mkdir, readdir, readFile, realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, isAbsolute, relative, sep } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { hasCode } from '../../shared/model/errors';

const MISSING = ['ENOENT', 'ENOTDIR', 'ENAMETOOLONG'];

/** Undefined where the path doesn't exist. Any other failure is thrown: unreadable is not absent. */
export async function unlessMissing<T>(attempt: Promise<T>): Promise<T | undefined> {
  try {
    return await attempt;
  } catch (error) {
    if (hasCode(error, ...MISSING)) return undefined;
    throw error;
  }
}

export const lstatIfExists = (path: string | Buffer): Promise<Stats | undefined> => unlessMissing(lstat(path));

export function lstatSyncIfExists(path: string | Buffer): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (hasCode(error, ...MISSING)) return undefined;
    throw error;
  }
}

export const exists = async (path: string | Buffer): Promise<boolean> => (await lstatIfExists(path)) !== undefined;

export const listFolder = async (path: string): Promise<string[]> =>
  ((await unlessMissing(readdir(path))) ?? []).sort();

export const realPathOrSame = async (path: string): Promise<string> => (await unlessMissing(realpath(path))) ?? path;

/** Reads text as editors save it: UTF-8 with or without a byte order mark, or UTF-16 with one. */
export async function readText(path: string): Promise<string | undefined> {
  const bytes = await unlessMissing(readFile(path));
  return bytes && decodeText(bytes);
}

const ENCODING_BY_MARK: Partial<Record<number, string>> = { 0xfffe: 'utf-16le', 0xfeff: 'utf-16be' };

export function decodeText(bytes: Buffer): string {
  const mark = bytes.length >= 2 ? bytes.readUInt16BE(0) : 0;
  return new TextDecoder(ENCODING_BY_MARK[mark] ?? 'utf-8').decode(bytes);
}

export async function makePrivateFolder(path: string): Promise<void> {
  await mkdir(path, { recursive: true, mode: 0o700 });
}

/** Writes atomically. The file is on disk before this returns, and only the user can read it. */
export async function writePrivateFile(path: string, content: string | Buffer): Promise<void> {
  await makePrivateFolder(dirname(path));
  await writeFileAtomic(path, content, { mode: 0o600 });
}

export function writeJson(path: string, value: unknown): Promise<void> {
  return writePrivateFile(path, `${JSON.stringify(value, null, 2)}\n`);
}

export const expandHome = (path: string): string => path.replace(/^~(?=$|[/\\])/, () => homedir());

/** `path` relative to `folder` with forward slashes, or null if it lies outside. */
export function relativeInside(folder: string, path: string): string | null {
  const inner = relative(folder, path).split(sep).join('/');
  return inner === '..' || inner.startsWith('../') || isAbsolute(inner) ? null : inner;
}
