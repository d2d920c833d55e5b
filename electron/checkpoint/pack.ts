// Checkpoints as packs: sending one, receiving and verifying one, and keeping one in the store's own packs.
import { join } from 'node:path';
import { hasCode, LidhopError, messageOf } from '../../shared/model/errors';
import { historyTips, oidSchema, type ShallowBoundary } from '../../shared/model/manifest';
import type { Limits } from '../../shared/model/spec';
import { formatBytes } from '../../shared/text/quantities';
import { limitBytes } from '../system/byte-reader';
import { logIgnored } from '../system/debug-log';
import { readText, writePrivateFile } from '../system/files';
import type { Bytes } from '../system/run';
import {
  type Checkpoint,
  type CheckpointSummary,
  readCheckpoint,
  readCheckpointAfter,
  readSummary,
} from './checkpoint';
import { asLines, git, gitStream, gitSucceeds } from './git/command';
import {
  missingObjectFlags,
  PACK_OBJECTS,
  revisionList,
  shallowCommitsOf,
  withShallowFile,
  writePack,
} from './pack-objects';
import { withShallowBoundary } from './shallow-boundary';
import { borrowing, OWNED_REF, type Store } from './store';

interface HeldObjects {
  /** Other commits that are held. */
  have?: readonly string[];
  /** The files of `since` are named as held too. A thin pack needs no telling. */
  namesFiles?: boolean;
}

/** Everything in `checkpoint` that someone who holds `since` lacks. */
function revisionsSince(
  store: Store,
  checkpoint: CheckpointSummary,
  since: readonly CheckpointSummary[],
  { have = [], namesFiles = true }: HeldObjects = {},
): Promise<string> {
  const { repos } = checkpoint.manifest;
  // Having a commit means having its history, but only as far as the shallow boundary of that time.
  const hasEnoughHistory = (earlier: CheckpointSummary): boolean =>
    shallowCommitsOf(earlier.manifest.repos).every((oid) => shallowCommitsOf(repos).includes(oid));
  const had = since.flatMap((earlier) => [
    earlier.id,
    ...(hasEnoughHistory(earlier) ? historyTips(earlier.manifest.repos) : []),
  ]);
  const tips = historyTips(repos);
  const held = new Set(had);
  const ids = since.map(({ id }) => id);
  const withFiles = namesFiles ? ids : [];
  // With no new history, naming its tips would only make git read the tree of each tip.
  if (have.length === 0 && tips.every((oid) => held.has(oid)))
    return revisionList(store, [checkpoint.id], ids, withFiles);
  return revisionList(store, [checkpoint.id, ...tips], [...had, ...have], withFiles);
}

/** A thin pack of what the other end lacks, given that it holds `since` and the commits in `have`. */
export async function* packCheckpoint(
  store: Store,
  checkpoint: CheckpointSummary,
  since: readonly CheckpointSummary[],
  have: readonly string[] = [],
  /** Those of `have` whose parents the other end lacks. */
  haveShallow: readonly string[] = [],
): AsyncGenerator<Buffer> {
  const { repos } = checkpoint.manifest;
  // With nothing to delta against, the search only costs time. Deltas that already exist are still reused.
  const flags = [
    '--stdout',
    '--thin',
    ...missingObjectFlags(repos),
    ...(since.length + have.length === 0 ? ['--window=0'] : []),
  ];
  yield* gitStream(
    await withShallowFile(store, [...repos, { shallow: haveShallow }]),
    [...PACK_OBJECTS, ...flags],
    await revisionsSince(store, checkpoint, since, { have, namesFiles: false }),
  );
}

/** Packs what each checkpoint needs beyond `floor`, and returns the packs' names. */
export async function repackSince(
  store: Store,
  checkpoints: readonly CheckpointSummary[],
  floor: CheckpointSummary,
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
  checkpoints: readonly CheckpointSummary[],
  blobs: readonly string[],
): Promise<string[]> {
  // A shallow checkpoint's boundary must not cut off the history that another one needs.
  const boundaries = checkpoints.map(({ manifest }) => shallowCommitsOf(manifest.repos).join());
  const names: string[] = [];
  for (const [position, boundary] of [...new Set(boundaries)].entries()) {
    const group = checkpoints.filter((_, index) => boundaries[index] === boundary);
    const repos = group.flatMap(({ manifest }) => manifest.repos);
    const tips = historyTips(repos);
    const folder = join(store.cwd, 'objects');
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
export async function ownedCheckpoint(store: Store): Promise<CheckpointSummary | undefined> {
  const id = await ownedId(store);
  return id
    ? readSummary(borrowing(store, []), id).catch(logIgnored('read the store’s last owned checkpoint'))
    : undefined;
}

const ownedId = async (store: Store): Promise<string | undefined> =>
  oidSchema.safeParse((await readText(join(store.cwd, OWNED_REF)))?.trim()).data;

/**
 * Copies what the checkpoint borrows into the store's own packs, out of reach of the user's `git gc`. With a `boundary`,
 * the history beyond it is left for a later call. `earlier` has been copied with the same boundary.
 */
export async function ownCheckpoint(
  store: Store,
  checkpoint: CheckpointSummary,
  boundary: ShallowBoundary = {},
  earlier?: CheckpointSummary,
): Promise<void> {
  if ((await ownedId(store)) === checkpoint.id) return;
  const owned = await ownedCheckpoint(store);
  // A store that has owned a checkpoint has most of the history already.
  const wanted = owned ? checkpoint : withShallowBoundary(checkpoint, boundary);
  const since = owned ?? (earlier && withShallowBoundary(earlier, boundary));
  const input = await revisionsSince(store, wanted, since ? [since] : []);
  await writePack(store, wanted.manifest.repos, input, join(store.cwd, 'objects'));
  // Written whole and without git's lock file, which a killed process would leave behind.
  if (owned || Object.keys(boundary).length === 0)
    await writePrivateFile(join(store.cwd, OWNED_REF), `${checkpoint.id}\n`);
}

async function requireObjects(
  store: Store,
  checkpoint: CheckpointSummary,
  since: readonly CheckpointSummary[],
  namesFiles: boolean,
): Promise<void> {
  const { repos } = checkpoint.manifest;
  const walk = ['rev-list', '--objects', '--quiet', ...missingObjectFlags(repos), '--stdin'];
  await git(await withShallowFile(store, repos), walk, await revisionsSince(store, checkpoint, since, { namesFiles }));
}

/**
 * Whether the store has every file of a checkpoint. The history is not checked, since part of it may never have been
 * sent.
 */
export async function hasFilesOf(store: Store, id: string): Promise<boolean> {
  return gitSucceeds('find every file of a checkpoint', store, ['rev-list', '--objects', '--quiet', id]);
}

export interface IncomingPack {
  id: string;
  pack: Bytes;
  /** Checkpoints that the store is known to hold whole. */
  since: readonly Checkpoint[];
  /** This process has verified them, so the files that they share with the new one are not looked for again. */
  isSinceVerified?: boolean;
  limits: Limits;
  /** A sandbox's objects are checked for malice. The user's own history may have old, harmless flaws. */
  hostile: boolean;
  /** The shallow boundary: where the pack's history ends. */
  boundary?: ShallowBoundary;
  /** Called with the pack's name as soon as it is stored. */
  onPack?: (name: string) => void;
}

/** git's refusal of what has arrived becomes `bad_checkpoint`. */
export function checkingArrival<T>(work: () => Promise<T>): Promise<T> {
  return work().catch((error: unknown) => {
    if (!hasCode(error, 'git_failed')) throw error;
    throw new LidhopError('bad_checkpoint', `The checkpoint did not pass its check. ${messageOf(error)}`);
  });
}

/** Returns the pack's name. git verifies each object by its hash. */
export async function storePack(store: Store, pack: Bytes, limits: Limits, hostile: boolean): Promise<string> {
  const tooLarge = (): Error =>
    new LidhopError('too_large', `The checkpoint is over the limit of ${formatBytes(limits.bytes)} ("megabytes").`);
  const args = ['index-pack', '--stdin', '--fix-thin', ...(hostile ? ['--fsck-objects'] : [])];
  return (await git(store, args, limitBytes(pack, limits.bytes, tooLarge))).split('\t')[1] ?? '';
}

/** A checkpoint counts only once every object that it needs is here, each verified by its hash. */
export function receiveCheckpoint(
  store: Store,
  { id, pack, since, limits, hostile, isSinceVerified = false, boundary = {}, onPack }: IncomingPack,
): Promise<Checkpoint> {
  return checkingArrival(async () => {
    const name = await storePack(store, pack, limits, hostile);
    onPack?.(name);
    const earlier = since.at(-1);
    const checkpoint = await (earlier
      ? readCheckpointAfter(store, id, earlier, hostile ? limits.files : undefined)
      : readCheckpoint(store, id, limits.files));
    await requireObjects(store, withShallowBoundary(checkpoint, boundary), since, isSinceVerified);
    return checkpoint;
  });
}
