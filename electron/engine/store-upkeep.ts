import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode, LidhopError, messageOf } from '../../shared/model/errors';
import type { RepoPlace } from '../../shared/model/sandbox-record';
import type { Check } from '../../shared/protocol/calls';
import { isAway } from '../../shared/rules/sandbox-record';
import { DAY, listSome, plural } from '../../shared/text/quantities';
import { readSummary } from '../checkpoint/checkpoint';
import { hasFilesOf, ownedCheckpoint } from '../checkpoint/pack';
import { objectSizes, privateGitFolder, type Store } from '../checkpoint/store';
import { forgetOwned, repairStore } from '../checkpoint/store-repair';
import { collectGarbage, type GarbageRoots, tidyStore } from '../checkpoint/store-size';
import { readCachedState } from '../store/cached-state';
import { allHistories, expireHistories, HISTORY_KEPT_MS } from '../store/history';
import { allChanges, type HistoryEntry } from '../store/history-format';
import { log } from '../store/log';
import { readPulled } from '../store/pulled';
import { allRecords } from '../store/records';
import { storeOf, storesFolder } from '../store/repos';
import { mapLimited } from '../system/async';
import { exists, listFolder, lstatIfExists } from '../system/files';
import type { Engine } from './engine';

// Looks after the laptop's checkpoint stores: their size, their removal, and damage.

const allEntries = async (home: string): Promise<HistoryEntry[]> =>
  [...(await allHistories(home)).values()].flatMap(({ entries }) => entries);

/** Removes the stores that no sandbox or history needs. A recent one may belong to a handoff that is just starting. */
export async function sweepStores({ home, clock }: Engine): Promise<void> {
  await expireHistories(home, clock.now());
  const records = await allRecords(home);
  for (const name of await listFolder(storesFolder(home))) {
    const usedAt = (await lstatIfExists(join(storesFolder(home), name, 'scratch')))?.mtimeMs ?? Infinity;
    if (usedAt >= clock.now() - HISTORY_KEPT_MS || records.some(({ repo }) => repo?.store === name)) continue;
    if ((await allEntries(home)).some(({ store }) => store === name)) continue;
    const cwd = join(storesFolder(home), name);
    await rm(cwd, { recursive: true, force: true });
    // A plain folder's private git folder may have the only copy of an agent's commits, and then it stays.
    const privateGit = privateGitFolder({ cwd });
    if (!(await exists(join(privateGit, 'refs', 'lidhop')))) await rm(privateGit, { recursive: true, force: true });
  }
}

async function rootsOf(home: string, name: string, store: Store): Promise<GarbageRoots> {
  const records = (await allRecords(home)).filter(({ repo }) => repo?.store === name);
  const pulled = await Promise.all(records.map(({ id }) => readPulled(home, id)));
  // An entry may name objects in the store that its repo had before a move, so every entry counts.
  const entries = await allEntries(home);
  const ids = [
    (await ownedCheckpoint(store))?.id,
    ...records.flatMap(({ base, result }) => [base, result?.checkpoint]),
    ...pulled.flatMap((last) => [last?.base, last?.checkpoint]),
    ...entries.flatMap(({ before, source, repos }) => [before, source, ...repos.map(({ to }) => to)]),
  ];
  const blobs = entries.flatMap(allChanges).flatMap(({ from, to }) => [from?.oid, to?.oid]);
  const present = async (oids: (string | null | undefined)[]): Promise<string[]> => [
    ...(await objectSizes(store, [...new Set(oids.flatMap((oid) => oid ?? []))])).keys(),
  ];
  return {
    checkpoints: await mapLimited(await present(ids), (id) => readSummary(store, id), 2),
    blobs: await present(blobs),
  };
}

/**
 * Drops what a repo's store no longer needs, under the repo's lock. No pack is dropped while a sandbox may still send
 * one.
 */
export async function shrinkStore(home: string, repo: RepoPlace): Promise<void> {
  try {
    const store = await storeOf(home, repo);
    await tidyStore(store, [], DAY);
    for (const record of (await allRecords(home)).filter((each) => each.repo?.store === repo.store))
      if (isAway(record) || (await readCachedState(home, record.id))?.state.ownership.owner === 'sandbox') return;
    await collectGarbage(store, () => rootsOf(home, repo.store, store));
  } catch (error) {
    log(home, `The store of ${repo.root} was not made smaller: ${messageOf(error)}`);
  }
}

async function lacksAny(store: Store, ids: readonly (string | null | undefined)[]): Promise<boolean> {
  const areWhole = await mapLimited(
    ids.flatMap((id) => id ?? []),
    (id) => hasFilesOf(store, id),
    2,
  );
  return areWhole.includes(false);
}

export interface RepairOptions {
  /** The checkpoints that the work reads from the store. */
  needed?: () => Promise<(string | null | undefined)[]>;
  /** Fetches those checkpoints again. */
  refetch?: () => Promise<void>;
}

/** Runs `work` once more if it failed because the store is damaged, after taking the damage out. */
export async function repairingStore<T>(
  home: string,
  repo: Pick<RepoPlace, 'store' | 'format'>,
  work: () => Promise<T>,
  { needed, refetch }: RepairOptions = {},
): Promise<T> {
  const mayBeDamage = (error: unknown): boolean => hasCode(error, 'git_failed', 'bad_checkpoint');
  const store = await storeOf(home, repo);
  const isMissingAny = async (): Promise<boolean> => lacksAny(store, (await needed?.()) ?? []);
  try {
    return await work();
  } catch (error) {
    if (!mayBeDamage(error) || ((await repairStore(store)).length === 0 && !(await isMissingAny()))) throw error;
    log(home, `${store.cwd} was damaged: ${messageOf(error)}`);
  }
  await forgetOwned(store);
  try {
    await refetch?.();
    return await work();
  } catch (error) {
    if (!(await isMissingAny())) throw error;
    const message = `Lidhop’s own copy of this work, in ${store.cwd}, is damaged.`;
    if (!refetch || mayBeDamage(error)) throw new LidhopError('store_damaged', message);
    const hint = 'Run the command again once its host answers. Nothing was lost there.';
    throw new LidhopError('store_damaged', `${message} It could not be fetched again: ${messageOf(error)}`, hint);
  }
}

async function checkStore(home: string, name: string, entries: readonly HistoryEntry[]): Promise<Check | undefined> {
  const store = await storeOf(home, { store: name, format: name.includes('.sha256.') ? 'sha256' : 'sha1' });
  const damaged = await repairStore(store);
  const sandboxes: string[] = [];
  const lost: string[] = [];
  for (const record of (await allRecords(home)).filter(({ repo, phase }) => repo?.store === name && phase !== 'home')) {
    const pulled = await readPulled(home, record.id);
    if (record.phase !== 'standby' && (await lacksAny(store, [record.base, pulled?.checkpoint])))
      sandboxes.push(record.id);
  }
  for (const entry of entries.filter((each) => each.store === name)) {
    const oids = [...new Set(allChanges(entry).flatMap(({ from }) => from?.oid ?? []))];
    if ((await objectSizes(store, oids)).size < oids.length) lost.push(entry.id);
  }
  const findings = [
    damaged.length > 0 && `${plural(damaged.length, 'damaged file')} taken out`,
    sandboxes.length > 0 && `the copy of ${listSome(sandboxes)} is incomplete`,
    lost.length > 0 && `files that were saved for undoing ${listSome(lost)} are missing`,
  ].filter(Boolean);
  if (findings.length === 0) return undefined;
  const fix = sandboxes.length > 0 ? '`lidhop back` fetches it again.' : 'Check this computer’s disk.';
  return { name: 'store', status: 'warn', detail: `${store.cwd}: ${findings.join('; ')}`, fix };
}

/** Reads every store in full, and takes out what is damaged. */
export async function checkStores(home: string): Promise<Check[]> {
  const names = (await listFolder(storesFolder(home))).filter((name) => name.endsWith('.git'));
  const entries = await allEntries(home);
  const checks = await mapLimited(names, (name) => checkStore(home, name, entries), 1);
  const faults = checks.filter((check) => check !== undefined);
  if (names.length === 0 || faults.length > 0) return faults;
  return [{ name: 'store', status: 'ok', detail: `the checkpoints of ${plural(names.length, 'repo')} are whole` }];
}
