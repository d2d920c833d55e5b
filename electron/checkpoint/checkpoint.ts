import { join } from 'node:path';
import { LidhopError } from '../../shared/model/errors';
import { type Manifest, MANIFEST_VERSION, manifestSchema } from '../../shared/model/manifest';
import { isSafePath } from '../../shared/model/repo-path';
import { MODE, subtree, type Tree, type TreeEntry } from '../../shared/model/tree';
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

const PARTS = ['work', 'index', 'state', 'files', 'folders'] as const;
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

export function writeTree(store: Store, entries: Iterable<[string, TreeEntry]>, allowMissing = false): Promise<string> {
  return withScratch(store, async (scratch) => {
    const place = withEnv(store, { GIT_INDEX_FILE: join(scratch, 'index') });
    const input = asRecords(Array.from(entries, ([path, { mode, oid }]) => `${mode} ${oid}\t${path}`).sort(byPath));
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

// git inserts each entry into a sorted array, which is quadratic unless they come in order.
function byPath(a: string, b: string): number {
  return a.slice(a.indexOf('\t')) < b.slice(b.indexOf('\t')) ? -1 : 1;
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
  const entries = PARTS.flatMap((part) =>
    Array.from(contents[part], ([path, entry]): [string, TreeEntry] => [`${part}/${path}`, entry]),
  );
  const isPartial = contents.manifest.repos.some((repo) => repo.partial);
  const tree = await writeTree(store, [[MANIFEST_FILE, manifest], ...entries], isPartial);
  return { ...contents, id: await commitCheckpoint(store, tree) };
}

/** The files of a tree or commit. Null stands for the HEAD of a repo with no commit, and has none. */
export async function readTree(place: GitPlace, treeish: string | null, most?: number): Promise<Tree> {
  if (treeish === null) return new Map();
  const records = await gitRecords(place, ['ls-tree', '-r', '-z', '--full-tree', treeish], { most });
  if (most !== undefined && records.length > most) {
    throw new LidhopError('too_large', 'The checkpoint has more files than the limit ("files").');
  }
  return new Map(
    records.map((record) => {
      const tab = record.indexOf('\t');
      const [mode = '', , oid = ''] = record.slice(0, tab).split(' ');
      return [record.slice(tab + 1), { mode, oid }];
    }),
  );
}

const malformed = (what: string): LidhopError =>
  new LidhopError('bad_checkpoint', `The checkpoint is malformed: ${what}.`);

async function readManifest(store: Store, entry: TreeEntry | undefined): Promise<Manifest> {
  const unusable = (): LidhopError => malformed('it has no usable manifest');
  if (!entry) throw unusable();
  const bytes = await collect(
    limitBytes(gitStream(store, ['cat-file', 'blob', entry.oid]), LONGEST_MANIFEST, unusable),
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

export const manifestOf = (store: Store, checkpoint: string): Promise<Manifest> =>
  readManifest(store, { mode: MODE.file, oid: `${checkpoint}:${MANIFEST_FILE}` });

// A few nested trees can name billions of files, so a listing is limited. The working tree, the index and the extra
// folders may each have as many files as the limit.
const mostEntries = (mostFiles: number): number => 3 * mostFiles + 50_000;

function checkEntry(path: string, { mode }: TreeEntry): void {
  const isMisplaced = mode === MODE.submodule && !path.startsWith('index/');
  if (!isSafePath(path) || !MODES.includes(mode) || isMisplaced) throw malformed(`it holds ${JSON.stringify(path)}`);
}

/** A faster `readCheckpoint`, which reads only what differs from `earlier`. Only for checkpoints that the laptop made. */
export async function readCheckpointAfter(store: Store, id: string, earlier: Checkpoint): Promise<Checkpoint> {
  const records = await gitRecords(store, ['diff-tree', '-r', '-z', '--no-renames', earlier.id, id]);
  const next = { ...earlier, id };
  for (let at = 0; at < records.length; at += 2) {
    const [summary = '', path = ''] = records.slice(at, at + 2);
    const [, mode = '', , oid = '', status] = summary.split(' ');
    const part = PARTS.find((name) => path.startsWith(`${name}/`));
    if (status !== 'D') checkEntry(path, { mode, oid });
    if (!part) continue;
    if (next[part] === earlier[part]) next[part] = new Map(earlier[part]);
    if (status === 'D') next[part].delete(path.slice(part.length + 1));
    else next[part].set(path.slice(part.length + 1), { mode, oid });
  }
  // `earlier` may have had a shallow boundary applied to its manifest, so the manifest is always read.
  return { ...next, manifest: await manifestOf(store, id) };
}

/** Reads a checkpoint as hostile input: every path, mode and field is checked. */
export async function readCheckpoint(store: Store, id: string, mostFiles?: number): Promise<Checkpoint> {
  const all = await readTree(store, id, mostFiles === undefined ? undefined : mostEntries(mostFiles));
  for (const [path, entry] of all) checkEntry(path, entry);
  const manifest = await readManifest(store, all.get(MANIFEST_FILE));
  const [work, index, state, files, folders] = PARTS.map((part) => subtree(all, part)) as [
    Tree,
    Tree,
    Tree,
    Tree,
    Tree,
  ];
  return { id, manifest, work, index, state, files, folders };
}

/** One repo's index, keyed by `<stage>/<path>`. */
export function indexOf(checkpoint: Pick<Checkpoint, 'index'>, repoNumber: number): Tree {
  return subtree(checkpoint.index, String(repoNumber));
}
