import { createHash, type Hash, randomUUID } from 'node:crypto';
import { mkdir, rename, rm, utimes, writeFile } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { deflate } from 'node:zlib';
import { LidhopError } from '../../shared/model/errors';
import type { ObjectFormat } from '../../shared/model/manifest';
import { ByteReader, collect, NEWLINE } from '../system/byte-reader';
import { logIgnored } from '../system/debug-log';
import { exists, listFolder, makePrivateFolder, readText, unlessMissing } from '../system/files';
import { asLines, git, gitLines, type GitPlace, gitStream } from './git/command';
import { cQuote } from './git/path-bytes';

/** Lidhop's own bare repository. What it must keep is in packs; loose objects are disposable. */
export interface Store extends GitPlace {
  env: Record<string, string>;
  format: ObjectFormat;
}

/** Names the last checkpoint whose objects are all in the store's own packs, and not borrowed from a repo. */
export const OWNED_REF = 'refs/heads/lidhop/owned';

/** With these, git compares names byte for byte on any disk, and its memory stays small however large a pack is. */
const SETTINGS = `[core]
ignoreCase = false
precomposeUnicode = false
looseCompression = 1
packedGitWindowSize = 8m
packedGitLimit = 32m
[pack]
windowMemory = 32m
`;

export async function initRepo(folder: string, format: ObjectFormat, ...flags: string[]): Promise<void> {
  await git({ cwd: folder, env: { GIT_DEFAULT_REF_FORMAT: 'files' } }, [
    'init',
    '-q',
    '--template=',
    `--object-format=${format}`,
    ...flags,
  ]);
}

async function isSetUp(folder: string): Promise<boolean> {
  const [head, config, hasRefs, hasPacks] = await Promise.all([
    readText(join(folder, 'HEAD')),
    readText(join(folder, 'config')),
    exists(join(folder, 'refs')),
    exists(join(folder, 'objects', 'pack')),
  ]);
  return /^ref: refs\/\S+\n$/.test(head ?? '') && (config?.endsWith(SETTINGS) ?? false) && hasRefs && hasPacks;
}

/** Makes a store, or gives a damaged one git's own files again. Its objects are not touched. */
async function setUp(folder: string, format: ObjectFormat): Promise<void> {
  const fresh = `${folder}.${randomUUID()}`;
  await makePrivateFolder(fresh);
  try {
    await initRepo(fresh, format, '--bare');
    await writeFile(join(fresh, 'config'), SETTINGS, { flag: 'a' });
    await makePrivateFolder(join(folder, 'refs'));
    await makePrivateFolder(join(folder, 'objects', 'pack'));
    for (const name of ['config', 'HEAD']) await rename(join(fresh, name), join(folder, name));
  } finally {
    await rm(fresh, { recursive: true, force: true });
  }
}

export async function openStore(folder: string, format: ObjectFormat): Promise<Store> {
  const env = {
    GIT_DIR: folder,
    // The user's settings are for their repos. Here they could only sign, filter or rename things.
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_CONFIG_NOSYSTEM: '1',
  };
  if (!(await isSetUp(folder))) await setUp(folder, format);
  return { cwd: folder, env, format };
}

/** Where the private git folder of a store's plain folder is (private-git.ts), given the store's own folder. */
export const privateGitFolder = ({ cwd }: Pick<Store, 'cwd'>): string => `${cwd.replace(/\.git$/, '')}.folder`;

export function withEnv(store: Store, env: Record<string, string>): Store {
  return { ...store, env: { ...store.env, ...env } };
}

/** The same store, also reading the objects of working repos. Nothing on disk records the link. */
export function borrowing(store: Store, objectFolders: readonly string[]): Store {
  return withEnv(store, { GIT_ALTERNATE_OBJECT_DIRECTORIES: objectFolders.map(cQuote).join(delimiter) });
}

export async function withScratch<T>(store: Store, work: (folder: string) => Promise<T>): Promise<T> {
  const folder = join(store.cwd, 'scratch', randomUUID());
  await mkdir(folder, { recursive: true });
  try {
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

const blobHeader = (size: number): Buffer => Buffer.from(`blob ${size}\0`);

export const blobHash = (format: ObjectFormat, size: number): Hash => createHash(format).update(blobHeader(size));

export const blobId = (format: ObjectFormat, bytes: Buffer): string => objectId(format, 'blob', bytes);

export const objectId = (format: ObjectFormat, type: string, bytes: Buffer): string =>
  createHash(format).update(`${type} ${bytes.length}\0`).update(bytes).digest('hex');

export const loosePath = (store: Store, oid: string): string =>
  join(store.cwd, 'objects', oid.slice(0, 2), oid.slice(2));

/** False if the object isn't there. As git does, it is dated now, so that a prune under way doesn't take it for old. */
async function touch(path: string): Promise<boolean> {
  const touching = utimes(path, new Date(), new Date()).then(() => true);
  return (await unlessMissing(touching).catch(logIgnored('touch a loose object'))) ?? false;
}

/** Writes a loose object without git: a process for each symlink or piece of transcript would cost far more. */
export async function writeObject(
  store: Store,
  type: 'blob' | 'tree' | 'commit',
  bytes: Buffer,
  known?: ReadonlySet<string>,
): Promise<string> {
  const header = Buffer.from(`${type} ${bytes.length}\0`);
  const oid = objectId(store.format, type, bytes);
  const path = loosePath(store, oid);
  if (known?.has(oid) || (await touch(path))) return oid;
  const temporary = join(dirname(path), `tmp_obj_${randomUUID()}`);
  const [packed] = await Promise.all([
    promisify(deflate)(Buffer.concat([header, bytes]), { level: 1 }),
    mkdir(dirname(path), { recursive: true }),
  ]);
  await writeFile(temporary, packed);
  await rename(temporary, path);
  return oid;
}

export const writeBlob = (store: Store, bytes: Buffer, known?: ReadonlySet<string>): Promise<string> =>
  writeObject(store, 'blob', bytes, known);

export const packPath = (store: Store, name: string, extension: string): string =>
  join(store.cwd, 'objects', 'pack', `pack-${name}.${extension}`);

export const packNames = async (store: Store): Promise<string[]> =>
  (await listFolder(join(store.cwd, 'objects', 'pack'))).flatMap((file) => /^pack-(\w+)\.pack$/.exec(file)?.[1] ?? []);

export async function removePacks(store: Store, names: readonly string[]): Promise<void> {
  // The index first: without it git no longer looks in the pack.
  for (const extension of ['idx', 'pack', 'rev'])
    await Promise.all(names.map((name) => rm(packPath(store, name, extension), { force: true })));
}

/** Yields the blobs, or trees, in order, from one process. Each must be read to its end before the next. */
export async function* readBlobs(
  place: GitPlace,
  oids: readonly string[],
  wantedType: 'blob' | 'tree' = 'blob',
): AsyncGenerator<AsyncGenerator<Buffer> & { size: number }> {
  if (oids.length === 0) return;
  const reader = new ByteReader(gitStream(place, ['cat-file', '--batch', '--buffer'], asLines(oids)));
  try {
    for (const oid of oids) {
      const [, type, size] = String(await reader.until(NEWLINE)).split(' ');
      if (type !== wantedType) throw new LidhopError('bad_checkpoint', `The checkpoint lacks the contents ${oid}.`);
      yield Object.assign(reader.take(Number(size)), { size: Number(size) });
      await reader.until(NEWLINE);
    }
  } finally {
    await reader.close();
  }
}

export function readBlob(place: GitPlace, oid: string): Promise<Buffer> {
  return collect(gitStream(place, ['cat-file', 'blob', oid]));
}

/** The sizes of those objects that exist. */
export async function objectSizes(place: GitPlace, oids: readonly string[]): Promise<Map<string, number>> {
  if (oids.length === 0) return new Map();
  const lines = await gitLines(place, ['cat-file', '--batch-check=%(objectname) %(objectsize)'], asLines(oids));
  const present = lines.map((line) => line.split(' ')).filter(([, size]) => size !== 'missing');
  return new Map(present.map(([oid = '', size]) => [oid, Number(size)]));
}
