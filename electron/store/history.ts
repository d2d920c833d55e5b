import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { RepoPlace } from '../../shared/model/sandbox-record';
import { DAY } from '../../shared/text/quantities';
import { exists, listFolder, lstatIfExists, unlessMissing } from '../system/files';
import { type History, type HistoryEntry, historyFormat } from './history-format';
import { repoKey } from './repos';

export const HISTORY_KEPT_MS = 30 * DAY;

export const historyFolder = (home: string): string => join(home, 'undo');
const fileOf = (home: string, key: string): string => join(historyFolder(home), `${key}.json`);

const historyKeys = async (home: string): Promise<string[]> =>
  (await listFolder(historyFolder(home))).flatMap((name) => /^(\w+)\.json$/.exec(name)?.[1] ?? []);

/** The repo's returns and undos, oldest first. */
export const readHistory = async (home: string, root: string): Promise<HistoryEntry[]> =>
  (await historyFormat.read(fileOf(home, repoKey(root))))?.entries ?? [];

/** Every repo's history, by the key of its folder. */
export async function allHistories(home: string): Promise<Map<string, History>> {
  const histories = new Map<string, History>();
  for (const key of await historyKeys(home)) {
    const history = await historyFormat.read(fileOf(home, key));
    if (history) histories.set(key, history);
  }
  return histories;
}

/** Changes whenever any history does. */
export async function historyChangedAt(home: string): Promise<number> {
  return (await lstatIfExists(historyFolder(home)))?.mtimeMs ?? 0;
}

/**
 * Adds an entry, or replaces the one with its id, and drops those that have expired. The caller holds the repo's lock.
 */
export async function saveEntry(
  home: string,
  { root, inode }: Pick<RepoPlace, 'root' | 'inode'>,
  entry: HistoryEntry,
  now: number,
): Promise<void> {
  const earlier = (await readHistory(home, root)).filter(({ id }) => id !== entry.id);
  // An undo reverses every entry after its target, so only the oldest ones may go.
  const firstKept = earlier.findIndex(({ id, at }) => at >= now - HISTORY_KEPT_MS || id === entry.undid);
  const entries = [...(firstKept < 0 ? [] : earlier.slice(firstKept)), entry];
  await historyFormat.write(fileOf(home, repoKey(root)), { repo: { root, inode }, entries });
}

/**
 * Follows a moved repo. If the new folder has a history already, that was another repo's, and is kept under another
 * name.
 */
export async function moveHistory(home: string, from: string, to: string): Promise<void> {
  const source = fileOf(home, repoKey(from));
  const target = fileOf(home, repoKey(to));
  if (!(await exists(source))) return;
  await unlessMissing(rename(target, fileOf(home, `${repoKey(to)}_${Date.now()}`)));
  await unlessMissing(rename(source, target));
}

/** Removes the histories that have had no entry for too long, unless the last one was cut short. */
export async function expireHistories(home: string, now: number): Promise<void> {
  const oldest = now - HISTORY_KEPT_MS;
  for (const key of await historyKeys(home)) {
    if (((await lstatIfExists(fileOf(home, key)))?.mtimeMs ?? Infinity) >= oldest) continue;
    const last = (await historyFormat.read(fileOf(home, key)))?.entries.at(-1);
    if (last?.isFinished && last.at < oldest) await rm(fileOf(home, key), { force: true });
  }
}

export const removeHistory = (home: string, root: string): Promise<void> =>
  rm(fileOf(home, repoKey(root)), { force: true });
