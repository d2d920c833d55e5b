import { createHash } from 'node:crypto';
import { delimiter, join } from 'node:path';
import { hasCode, LidhopError, messageOf } from '../../shared/model/errors';
import { historyTips, oidSchema, type RepoState, type ShallowBoundary } from '../../shared/model/manifest';
import type { Limits } from '../../shared/model/spec';
import { formatBytes } from '../../shared/text/quantities';
import { ignore } from '../system/async';
import { limitBytes } from '../system/byte-reader';
import { exists, readText, writePrivateFile } from '../system/files';
import type { Bytes } from '../system/run';
import { type Checkpoint, readCheckpoint, readCheckpointAfter } from './checkpoint';
import { asLines, git, gitStream, tryGit } from './git/command';
import { withCut } from './history-cut';
import { borrowing, loosePath, objectSizes, OWNED_REF, type Store, withEnv } from './store';

const boundaryOf = (repos: readonly RepoState[]): string[] =>
  [...new Set(repos.flatMap((repo) => repo.shallow))].sort();

/** The store, with history ending where these repos' does. */
async function cutOffLike(store: Store, repos: readonly RepoState[]): Promise<Store> {
  const boundary = asLines(boundaryOf(repos));
  if (!boundary) return store;
  const file = join(store.cwd, `shallow-${createHash('sha256').update(boundary).digest('hex').slice(0, 16)}`);
  if (!(await exists(file))) await writePrivateFile(file, boundary);
  return withEnv(store, { GIT_SHALLOW_FILE: file });
}

const missingFlags = (repos: readonly RepoState[]): string[] =>
  repos.some((repo) => repo.partial) ? ['--missing=allow-any'] : [];

async function revisions(store: Store, wanted: readonly string[], had: readonly string[]): Promise<string> {
  // Between two checkpoints of a standby, this saves a process.
  const isPlainlyHere = had.length === 0 || (had.length === 1 && (await exists(loosePath(store, had[0] ?? ''))));
  const known = isPlainlyHere ? had : [...(await objectSizes(store, had)).keys()];
  return asLines([...wanted, ...known.map((oid) => `^${oid}`)]);
}

/** Everything in `checkpoint` that someone who holds `since` and the commits in `have` lacks. */
function revisionsSince(
  store: Store,
  checkpoint: Checkpoint,
  since: readonly Checkpoint[],
  have: readonly string[] = [],
): Promise<string> {
  const { repos } = checkpoint.manifest;
  // Having a commit means having its history, but only as far as the shallow boundary of that time.
  const stillHolds = (earlier: Checkpoint): boolean =>
    boundaryOf(earlier.manifest.repos).every((oid) => boundaryOf(repos).includes(oid));
  const had = since.flatMap((earlier) => [
    earlier.id,
    ...(stillHolds(earlier) ? historyTips(earlier.manifest.repos) : []),
  ]);
  const [tips, held] = [historyTips(repos), new Set(had)];
  // With no new history, naming its tips would only make git read every one's tree.
  if (have.length === 0 && tips.every((oid) => held.has(oid)))
    return revisions(
      store,
      [checkpoint.id],
      since.map(({ id }) => id),
    );
  return revisions(store, [checkpoint.id, ...tips], [...had, ...have]);
}

// --shallow makes git leave out, and delta against, what the other end's checkpoints hold, though they are not ancestors.
const PACK = ['pack-objects', '--revs', '--shallow', '--delta-base-offset', '-q'];

/** A thin pack. */
export async function* packCheckpoint(
  store: Store,
  checkpoint: Checkpoint,
  since: readonly Checkpoint[],
  have: readonly string[] = [],
): AsyncGenerator<Buffer> {
  const { repos } = checkpoint.manifest;
  // With nothing to delta against, the search only costs time. Deltas that already exist are still reused.
  const flags = ['--stdout', '--thin', ...missingFlags(repos), ...(since.length === 0 ? ['--window=0'] : [])];
  yield* gitStream(
    await cutOffLike(store, repos),
    [...PACK, ...flags],
    await revisionsSince(store, checkpoint, since, have),
  );
}

async function writePack(
  store: Store,
  repos: readonly RepoState[],
  input: string,
  objectFolder: string,
  window = 0,
): Promise<string> {
  const flags = ['--non-empty', `--window=${window}`, ...missingFlags(repos)];
  const place = await cutOffLike(store, repos);
  if (objectFolder === join(store.cwd, 'objects'))
    return git(place, [...PACK, ...flags, join(objectFolder, 'pack', 'pack')], input);
  // git writes a pack in its own object folder and then renames it, which fails across disks. So write from there.
  const lent = [
    place.env.GIT_ALTERNATE_OBJECT_DIRECTORIES,
    borrowing(store, [join(store.cwd, 'objects')]).env.GIT_ALTERNATE_OBJECT_DIRECTORIES,
  ];
  const there = withEnv(place, {
    GIT_OBJECT_DIRECTORY: objectFolder,
    GIT_ALTERNATE_OBJECT_DIRECTORIES: lent.filter(Boolean).join(delimiter),
  });
  return git(there, [...PACK, ...flags, join(objectFolder, 'pack', 'pack')], input);
}

/** Packs what each checkpoint needs beyond `floor`, and returns the packs' names. */
export async function repackSince(
  store: Store,
  checkpoints: readonly Checkpoint[],
  floor: Checkpoint,
): Promise<string[]> {
  const names: string[] = [];
  for (const [position, checkpoint] of checkpoints.entries()) {
    const input = await revisionsSince(store, checkpoint, [floor, ...checkpoints.slice(0, position)]);
    names.push(await writePack(store, checkpoint.manifest.repos, input, join(store.cwd, 'objects')));
  }
  return names.filter(Boolean);
}

/** How many neighbours git compares an object with by default. */
const USUAL_WINDOW = 10;

/**
 * Packs everything that the checkpoints need, and returns the packs' names. Their versions of one file become deltas.
 * The history keeps the deltas that it has, since searching it for more takes many seconds.
 */
export async function repackAll(
  store: Store,
  checkpoints: readonly Pick<Checkpoint, 'id' | 'manifest'>[],
  blobs: readonly string[],
): Promise<string[]> {
  // A shallow checkpoint's boundary must not cut off the history that another one needs.
  const boundaries = checkpoints.map(({ manifest }) => boundaryOf(manifest.repos).join());
  const names: string[] = [];
  for (const [position, boundary] of [...new Set(boundaries)].entries()) {
    const group = checkpoints.filter((_, index) => boundaries[index] === boundary);
    const repos = group.flatMap(({ manifest }) => manifest.repos);
    const [tips, folder] = [historyTips(repos), join(store.cwd, 'objects')];
    const files = [...group.map(({ id }) => id), ...(position === 0 ? blobs : []), ...tips.map((oid) => `^${oid}`)];
    names.push(await writePack(store, repos, asLines(tips), folder));
    names.push(await writePack(store, repos, asLines(files), folder, USUAL_WINDOW));
  }
  return names;
}

export async function packBlobs(store: Store, oids: readonly string[]): Promise<void> {
  if (oids.length > 0) await writePack(store, [], asLines(new Set(oids)), join(store.cwd, 'objects'));
}

/** The last checkpoint that was copied into the store's own packs, if it can still be read. */
export async function ownedCheckpoint(store: Store): Promise<Checkpoint | undefined> {
  const id = await ownedId(store);
  return id ? readCheckpoint(borrowing(store, []), id).catch(ignore) : undefined;
}

const ownedId = async (store: Store): Promise<string | undefined> =>
  oidSchema.safeParse((await readText(join(store.cwd, OWNED_REF)))?.trim()).data;

/** Copies what the checkpoint borrows into the store's own packs, out of reach of the user's `git gc`. */
export async function ownCheckpoint(store: Store, checkpoint: Checkpoint): Promise<void> {
  if ((await ownedId(store)) === checkpoint.id) return;
  const owned = await ownedCheckpoint(store);
  const input = await revisionsSince(store, checkpoint, owned ? [owned] : []);
  await writePack(store, checkpoint.manifest.repos, input, join(store.cwd, 'objects'));
  // Written whole and without git's lock file, which a killed process would leave behind.
  await writePrivateFile(join(store.cwd, OWNED_REF), `${checkpoint.id}\n`);
}

async function requireObjects(store: Store, checkpoint: Checkpoint, since: readonly Checkpoint[]): Promise<void> {
  const { repos } = checkpoint.manifest;
  const walk = ['rev-list', '--objects', '--quiet', ...missingFlags(repos), '--stdin'];
  await git(await cutOffLike(store, repos), walk, await revisionsSince(store, checkpoint, since));
}

/** Whether the store has every file of a checkpoint. Its history is not looked at: some of that may never have moved. */
export async function hasFilesOf(store: Store, id: string): Promise<boolean> {
  return (await tryGit(store, ['rev-list', '--objects', '--quiet', id])).code === 0;
}

/** Gives a working repo the objects that `wanted` needs, short of those that `had` reaches. */
export async function copyObjects(
  store: Store,
  repo: RepoState,
  objectFolder: string,
  wanted: readonly string[],
  had: readonly string[],
): Promise<void> {
  if (wanted.length > 0) await writePack(store, [repo], await revisions(store, wanted, had), objectFolder);
}

export interface Arrival {
  id: string;
  pack: Bytes;
  /** Checkpoints that the store is known to hold whole. */
  since: readonly Checkpoint[];
  limits: Limits;
  /** A sandbox's objects are checked for malice. The user's own history may have old, harmless flaws. */
  hostile: boolean;
  /** Where the pack's history is cut off. */
  cut?: ShallowBoundary;
  /** Told the pack's name as soon as it is stored. */
  onPack?: (name: string) => void;
}

/** A checkpoint counts only once every object that it needs is here, each verified by its hash. */
export async function receiveCheckpoint(
  store: Store,
  { id, pack, since, limits, hostile, cut = {}, onPack }: Arrival,
): Promise<Checkpoint> {
  const tooLarge = (): Error =>
    new LidhopError('too_large', `The checkpoint is over the limit of ${formatBytes(limits.bytes)} ("megabytes").`);
  try {
    const args = ['index-pack', '--stdin', '--fix-thin', ...(hostile ? ['--fsck-objects'] : [])];
    const stored = await git(store, args, limitBytes(pack, limits.bytes, tooLarge));
    onPack?.(stored.split('\t')[1] ?? '');
    const earlier = hostile ? undefined : since.at(-1);
    const checkpoint = await (earlier
      ? readCheckpointAfter(store, id, earlier)
      : readCheckpoint(store, id, limits.files));
    await requireObjects(store, withCut(checkpoint, cut), since);
    return checkpoint;
  } catch (error) {
    if (!hasCode(error, 'git_failed')) throw error;
    throw new LidhopError('bad_checkpoint', `The checkpoint did not pass its check. ${messageOf(error)}`);
  }
}
