import { randomUUID } from 'node:crypto';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { diffTrees, type Tree } from '../../shared/model/tree';
import { DAY, HOUR, MINUTE } from '../../shared/text/quantities';
import { listFolder, lstatIfExists, readText } from '../system/files';
import type { Capture } from './capture';
import type { CheckpointSummary } from './checkpoint';
import { gitSucceeds } from './git/command';
import { repackAll, repackSince } from './pack';
import { borrowing, packNames, packPath, removePacks, type Store } from './store';
import { SLACK_BYTES } from './store-slack';

// Keeps a store from growing beyond what it has to hold.

const MOST_PACKS = 40;
const MOST_CHAINED_PACKS = 25;
/** How long a pin protects a checkpoint. A preview may wait this long for the user's answer. */
const PIN_MS = HOUR;
/** A pin whose capture has not finished after this long belongs to a process that was killed. */
const UNFINISHED_PIN_MS = 10 * MINUTE;
const MOST_PINS = 4;
/** Holds the size of the store's packs after the last collection. */
const COLLECTED_FILE = 'collected-bytes';

/** Its time is that of the last pruning of objects that are a day old. */
const PRUNED_FILE = 'pruned';

const pinsFolder = (store: Store): string => join(store.cwd, 'pins');

/**
 * Stops another process's `tidyStore` from dropping the loose objects that `work` writes, and afterwards its
 * checkpoint.
 */
export async function whilePinned<T>(
  store: Store,
  work: () => Promise<T>,
  checkpointOf?: (result: T) => string,
): Promise<T> {
  const pin = join(pinsFolder(store), randomUUID());
  await mkdir(pinsFolder(store), { recursive: true });
  await writeFile(pin, '');
  let checkpointId: string | undefined;
  try {
    const result = await work();
    checkpointId = checkpointOf?.(result);
    return result;
  } finally {
    await (checkpointId ? writeFile(pin, checkpointId) : rm(pin, { force: true }));
  }
}

/** The pinned checkpoints, or undefined while one is being taken. */
async function pinnedCheckpoints(store: Store): Promise<string[] | undefined> {
  const paths = (await listFolder(pinsFolder(store))).map((name) => join(pinsFolder(store), name));
  const pins = await Promise.all(
    paths.map(async (path) => ({ path, id: await readText(path), at: (await lstatIfExists(path))?.mtimeMs ?? 0 })),
  );
  if (pins.some(({ id, at }) => id === '' && Date.now() - at < UNFINISHED_PIN_MS)) return undefined;
  const live = pins.filter(({ id, at }) => id && Date.now() - at < PIN_MS).sort((a, b) => b.at - a.at);
  const newest = live.slice(0, MOST_PINS);
  await Promise.all(pins.filter((pin) => !newest.includes(pin)).map(({ path }) => rm(path, { force: true })));
  return newest.flatMap(({ id }) => id ?? []);
}

/** To spare what is recent, git walks all of a recent pack, which takes seconds in a long history. */
async function isDailyPruneDue(store: Store): Promise<boolean> {
  const file = join(store.cwd, PRUNED_FILE);
  const prunedAt = (await lstatIfExists(file))?.mtimeMs;
  if (prunedAt !== undefined && Math.abs(Date.now() - prunedAt) < DAY) return false;
  await writeFile(file, '');
  return prunedAt !== undefined;
}

/** Drops the loose objects that are older than `ageMs` and that `keep` doesn't need, and joins small packs. */
export async function tidyStore(store: Store, keep: readonly string[], ageMs = 0): Promise<void> {
  const expiry = ageMs === 0 ? 'now' : new Date(Date.now() - ageMs).toISOString();
  const pinned = await pinnedCheckpoints(store);
  if (!pinned) return;
  const prune = (heads: readonly string[]): Promise<boolean> =>
    gitSucceeds('prune a store', store, ['prune', `--expire=${expiry}`, ...heads]);
  // Pruning fails if the user's `git gc` has removed objects that a pinned checkpoint borrowed. That pin is then useless.
  const isDue = ageMs < DAY || (await isDailyPruneDue(store));
  if (isDue && !(await prune([...keep, ...pinned])) && pinned.length > 0 && keep.length > 0) await prune(keep);
  if ((await packNames(store)).length > MOST_PACKS)
    await gitSucceeds('join a store’s packs', borrowing(store, []), [
      'repack',
      '-d',
      '-q',
      '-n',
      '--geometric=2',
      '--no-write-bitmap-index',
    ]);
}

/** Says when a run of captures has left enough behind, by number or by size, to tidy the store. */
export class TidySchedule {
  private captures = 0;
  private bytes = 0;
  private last?: Tree;

  constructor(private readonly mostCaptures: number) {}

  isDueAfter({ checkpoint: { work }, sizes }: Capture): boolean {
    for (const { path } of diffTrees(this.last ?? work, work)) this.bytes += sizes.get(path) ?? 0;
    this.last = work;
    this.captures++;
    if (this.captures < this.mostCaptures && this.bytes < SLACK_BYTES) return false;
    this.captures = 0;
    this.bytes = 0;
    return true;
  }
}

async function bytesOf(store: Store, packs: readonly string[]): Promise<number> {
  const infos = await Promise.all(packs.map((name) => lstatIfExists(packPath(store, name, 'pack'))));
  return infos.reduce((sum, info) => sum + (info?.size ?? 0), 0);
}

/**
 * `packs` hold a chain of checkpoints that begins at `floor`. A thin pack is stored with everything that it builds on,
 * so each holds a changed file whole. Once they have piled up, they are replaced by packs of only `needed`.
 */
export async function compactChain(
  store: Store,
  packs: readonly string[],
  needed: readonly CheckpointSummary[],
  floor: CheckpointSummary,
): Promise<string[]> {
  const [first, later] = await Promise.all([
    bytesOf(store, packs.slice(0, needed.length)),
    bytesOf(store, packs.slice(needed.length)),
  ]);
  if (packs.length < MOST_CHAINED_PACKS && later < Math.max(SLACK_BYTES, first / 2)) return [...packs];
  const fresh = await repackSince(store, needed, floor);
  await removePacks(
    store,
    packs.filter((name) => !fresh.includes(name)),
  );
  return fresh;
}

/** What a garbage collection must keep. */
export interface GarbageRoots {
  checkpoints: CheckpointSummary[];
  blobs: string[];
}

/**
 * Once the packs have doubled since the last time, drops everything that the roots don't need. Nothing is dropped unless
 * all of that could be packed anew. The caller makes sure that no pack arrives meanwhile.
 */
export async function collectGarbage(store: Store, findRoots: () => Promise<GarbageRoots>): Promise<void> {
  const old = await packNames(store);
  const file = join(store.cwd, COLLECTED_FILE);
  const bytes = await bytesOf(store, old);
  const collected = Number(await readText(file));
  if (bytes <= 2 * collected + SLACK_BYTES) return;
  // The size is noted first, so that a store that can't be collected is not tried again each time.
  await writeFile(file, String(bytes));
  if (Number.isNaN(collected)) return;
  const { checkpoints, blobs } = await findRoots();
  const fresh = await repackAll(borrowing(store, []), checkpoints, blobs);
  await removePacks(
    store,
    old.filter((name) => !fresh.includes(name)),
  );
  await writeFile(file, String(await bytesOf(store, fresh)));
}

/** Call this after growth that is all needed, such as a repo's history. The next collection only notes the new size. */
export const acceptGrowth = (store: Store): Promise<void> => rm(join(store.cwd, COLLECTED_FILE), { force: true });
