import { join } from 'node:path';
import { LidhopError } from '../../shared/model/errors';
import { type Manifest, MANIFEST_VERSION, manifestSchema } from '../../shared/model/manifest';
import { isSafePath } from '../../shared/model/repo-path';
import { diffTrees, MODE, subtree, type Tree, type TreeEntry } from '../../shared/model/tree';
import { isNewerThan } from '../../shared/rules/versions';
import { collect, limitBytes } from '../system/byte-reader';
import { logIgnored } from '../system/debug-log';
import { git, type GitPlace, gitRecords, gitStream, tryGit } from './git/command';
import { asRecords } from './git/path-bytes';
import { type Store, withEnv, withScratch, writeBlob, writeObject } from './store';

/** One consistent point. In a store it is a commit whose tree has a folder for each field. */
export interface Checkpoint {
  id: string;
  manifest: Manifest;
  /** The raw bytes of the working tree, nested repos included. */
  work: Tree;
  /** `<repo number>/<stage>/<path>` */
  index: Tree;
  /** `<repo number>/<file in the git folder>`: the operation under way, excludes and attributes. */
  state: Tree;
  /** `<name>/<piece number>`: the session's and the user's files. */
  files: Tree;
  /** `<path on the laptop>`: the raw bytes of the extra folders' files. */
  folders: Tree;
}

/** All that packing needs to know of a checkpoint. */
export type CheckpointSummary = Pick<Checkpoint, 'id' | 'manifest'>;

const PARTS = ['work', 'index', 'state', 'files', 'folders'] as const;
type Part = (typeof PARTS)[number];
export const MANIFEST_FILE = 'manifest.json';
const LONGEST_MANIFEST = 128 * 1024 * 1024;
const MODES: string[] = Object.values(MODE);

/** The variables that make Lidhop a commit's author and committer. */
export const identity = (date: string): Record<string, string> =>
  Object.fromEntries(
    ['AUTHOR', 'COMMITTER'].flatMap((role) => [
      [`GIT_${role}_NAME`, 'Lidhop'],
      [`GIT_${role}_EMAIL`, 'lidhop@localhost'],
      [`GIT_${role}_DATE`, date],
    ]),
  );

const RECORDS_PER_WRITE = 2000;

function* indexRecords(entries: Iterable<[string, TreeEntry]>): Generator<Buffer> {
  let records: string[] = [];
  for (const [path, { mode, oid }] of entries) {
    records.push(`${mode} ${oid}\t${path}`);
    if (records.length < RECORDS_PER_WRITE) continue;
    yield asRecords(records);
    records = [];
  }
  yield asRecords(records);
}

/** git inserts each entry into a sorted array, which is quadratic unless they come in order. */
export function* inPathOrder(tree: Tree, folder = ''): Generator<[string, TreeEntry]> {
  for (const path of [...tree.keys()].sort()) yield [folder + path, tree.get(path) as TreeEntry];
}

/** `entries` come from `inPathOrder`. */
export function writeTree(store: Store, entries: Iterable<[string, TreeEntry]>, allowMissing = false): Promise<string> {
  return withScratch(store, async (scratch) => {
    const place = withEnv(store, { GIT_INDEX_FILE: join(scratch, 'index') });
    const input = indexRecords(entries);
    const { code, stderr } = await tryGit(place, ['update-index', '-z', '--index-info'], { input });
    // update-index skips a name that it considers invalid, and still exits with 0.
    if (code !== 0 || stderr.includes('Ignoring path')) {
      throw new LidhopError(
        /No space|diskspace/.test(stderr) ? 'disk_full' : 'git_failed',
        `git could not list the files: ${stderr.trim()}`,
      );
    }
    return git(place, ['write-tree', ...(allowMissing ? ['--missing-ok'] : [])]);
  });
}

export function writeCommit(
  store: Store,
  tree: string,
  parent: string | null,
  message: string,
  at: number,
): Promise<string> {
  const place = withEnv(store, identity(`@${Math.floor(at / 1000)} +0000`));
  return git(place, ['commit-tree', tree, ...(parent ? ['-p', parent] : []), '-m', message]);
}

export async function writeManifest(store: Store, manifest: Manifest): Promise<TreeEntry> {
  return { mode: MODE.file, oid: await writeBlob(store, Buffer.from(JSON.stringify(manifest))) };
}

/** The commit has no date or parent, so the same contents always have the same id. */
export function commitCheckpoint(store: Store, tree: string): Promise<string> {
  const author = 'Lidhop <lidhop@localhost> 0 +0000';
  return writeObject(
    store,
    'commit',
    Buffer.from(`tree ${tree}\nauthor ${author}\ncommitter ${author}\n\nLidhop checkpoint\n`),
  );
}

export async function writeCheckpoint(store: Store, contents: Omit<Checkpoint, 'id'>): Promise<Checkpoint> {
  const manifest = await writeManifest(store, contents.manifest);
  function* entries(): Generator<[string, TreeEntry]> {
    for (const part of [...PARTS].sort()) yield* inPathOrder(contents[part], `${part}/`);
    yield [MANIFEST_FILE, manifest];
  }
  const isPartial = contents.manifest.repos.some((repo) => repo.partial);
  const tree = await writeTree(store, entries(), isPartial);
  return { ...contents, id: await commitCheckpoint(store, tree) };
}

export const hasSameContents = (a: Omit<Checkpoint, 'id'>, b: Omit<Checkpoint, 'id'>): boolean =>
  JSON.stringify(a.manifest) === JSON.stringify(b.manifest) &&
  PARTS.every((part) => diffTrees(a[part], b[part]).length === 0);

const tooManyFiles = (): LidhopError =>
  new LidhopError('too_large', 'The checkpoint has more files than the limit ("files").');

async function listTree(
  place: GitPlace,
  treeish: string,
  most: number | undefined,
  onEntry: (path: string, entry: TreeEntry) => void,
): Promise<void> {
  const records = await gitRecords(place, ['ls-tree', '-r', '-z', '--full-tree', treeish], { most });
  if (most !== undefined && records.length > most) throw tooManyFiles();
  // A record is `MODE TYPE OID<tab>PATH`.
  for (const record of records) {
    const tab = record.indexOf('\t');
    const mode = record.slice(0, record.indexOf(' '));
    onEntry(record.slice(tab + 1), { mode, oid: record.slice(record.indexOf(' ', mode.length + 1) + 1, tab) });
  }
}

/** The files of a tree or commit. Null stands for the HEAD of a repo with no commit, and has none. */
export async function readTree(place: GitPlace, treeish: string | null, most?: number): Promise<Tree> {
  const tree: Tree = new Map();
  if (treeish !== null) await listTree(place, treeish, most, (path, entry) => tree.set(path, entry));
  return tree;
}

const malformed = (what: string): LidhopError =>
  new LidhopError('bad_checkpoint', `The checkpoint is malformed: ${what}.`);

export async function manifestOf(store: Store, checkpoint: string): Promise<Manifest> {
  const unusable = (): LidhopError => malformed('it has no usable manifest');
  const bytes = await collect(
    limitBytes(gitStream(store, ['cat-file', 'blob', `${checkpoint}:${MANIFEST_FILE}`]), LONGEST_MANIFEST, unusable),
  ).catch((error: unknown) => {
    logIgnored('read a checkpoint’s manifest')(error);
    throw unusable();
  });
  let value: unknown;
  try {
    value = JSON.parse(bytes.toString());
  } catch {
    throw malformed('its manifest is not JSON');
  }
  if (isNewerThan(MANIFEST_VERSION, value)) {
    throw new LidhopError('newer_format', 'The checkpoint was written by a newer Lidhop.');
  }
  const parsed = manifestSchema.safeParse(value);
  if (!parsed.success) throw malformed(`its manifest is wrong at ${parsed.error.issues[0]?.path.join('.') ?? ''}`);
  return parsed.data;
}

// A few nested trees can name billions of files, so a listing is limited. The working tree, the index and the extra
// folders may each have as many files as the limit.
const mostEntries = (mostFiles: number): number => 3 * mostFiles + 50_000;

function checkEntry(path: string, { mode }: TreeEntry): void {
  const isMisplaced = mode === MODE.submodule && !path.startsWith('index/');
  if (!isSafePath(path) || !MODES.includes(mode) || isMisplaced) throw malformed(`it holds ${JSON.stringify(path)}`);
}

const partOf = (path: string): Part | undefined => {
  const folder = path.slice(0, path.indexOf('/') + 1);
  return PARTS.find((part) => folder.length === part.length + 1 && folder.startsWith(part));
};

/** git holds a whole diff in memory before it prints any, but it streams a listing. */
async function requireFewEntries(store: Store, id: string, most: number): Promise<void> {
  let count = 0;
  for await (const chunk of gitStream(store, ['ls-tree', '-r', '-z', '--name-only', id])) {
    for (let at = chunk.indexOf(0); at >= 0; at = chunk.indexOf(0, at + 1)) count++;
    if (count > most) throw tooManyFiles();
  }
}

/**
 * A faster `readCheckpoint`, which reads only what differs from `earlier`. The two share the parts that are the same. A
 * sandbox's checkpoint that is read for the first time needs `mostFiles`.
 */
export async function readCheckpointAfter(
  store: Store,
  id: string,
  earlier: Checkpoint,
  mostFiles?: number,
): Promise<Checkpoint> {
  if (mostFiles !== undefined) await requireFewEntries(store, id, mostEntries(mostFiles));
  const diff = ['diff-tree', '-r', '-z', '--no-renames', '--ignore-submodules=none', earlier.id, id];
  // `earlier` may have had a shallow boundary applied to its manifest, so the manifest is always read.
  const [records, manifest] = await Promise.all([gitRecords(store, diff), manifestOf(store, id)]);
  const next = { ...earlier, id, manifest };
  for (let at = 0; at < records.length; at += 2) {
    const [summary = '', path = ''] = records.slice(at, at + 2);
    const [, mode = '', , oid = '', status] = summary.split(' ');
    const part = partOf(path);
    if (status !== 'D') checkEntry(path, { mode, oid });
    if (!part) continue;
    if (next[part] === earlier[part]) next[part] = new Map(earlier[part]);
    if (status === 'D') next[part].delete(path.slice(part.length + 1));
    else next[part].set(path.slice(part.length + 1), { mode, oid });
  }
  return next;
}

/** Reads a checkpoint as hostile input: every path, mode and field is checked. */
export async function readCheckpoint(store: Store, id: string, mostFiles = Infinity): Promise<Checkpoint> {
  const parts = Object.fromEntries(PARTS.map((part) => [part, new Map()])) as Record<Part, Tree>;
  await listTree(store, id, mostEntries(mostFiles), (path, entry) => {
    checkEntry(path, entry);
    const part = partOf(path);
    if (part) parts[part].set(path.slice(part.length + 1), entry);
  });
  return { id, manifest: await manifestOf(store, id), ...parts };
}

/** Fails if one of the checkpoint's folders can't be read, as `readCheckpoint` does, and lists none of its files. */
export async function readSummary(store: Store, id: string): Promise<CheckpointSummary> {
  const [manifest] = await Promise.all([manifestOf(store, id), git(store, ['ls-tree', '-r', '-d', '--name-only', id])]);
  return { id, manifest };
}

/** One repo's index, keyed by `<stage>/<path>`. */
export function indexOf(checkpoint: Pick<Checkpoint, 'index'>, repoNumber: number): Tree {
  return subtree(checkpoint.index, String(repoNumber));
}
