import type { RepoPlace } from '../../../shared/model/sandbox-record';
import { applyChanges } from '../../checkpoint/apply';
import { type Checkpoint, readCheckpoint } from '../../checkpoint/checkpoint';
import { moveHead } from '../../checkpoint/move-head';
import { createNestedRepo, removeNestedRepo } from '../../checkpoint/nested-repo';
import { packBlobs } from '../../checkpoint/pack';
import type { Store } from '../../checkpoint/store';
import { entriesOnDisk } from '../../checkpoint/work-files';
import { saveEntry } from '../../store/history';
import { allChanges, type FolderStep, type HistoryEntry, type RepoStep } from '../../store/history-format';
import type { Clock } from '../../system/clock';
import { markStepReached } from '../../system/steps';
import { applyFolderSteps, describeFolderSteps } from './folder-steps';

/** Where a return or an undo is carried out. */
export interface EntryDestination {
  home: string;
  clock: Clock;
  repo: RepoPlace;
  /** The laptop's store, borrowing from the repo. */
  store: Store;
  stayedBehind: ReadonlySet<string>;
  /** Gets the changes that an extra folder would not take, before the entry is recorded as finished. */
  onSkipped?: (steps: FolderStep[]) => Promise<void>;
}

/**
 * Records an entry before it is carried out. What it will overwrite is packed again, so that no older pack is relied
 * on.
 */
export async function beginEntry({ home, clock, repo, store }: EntryDestination, entry: HistoryEntry): Promise<void> {
  await packBlobs(
    store,
    allChanges(entry).flatMap(({ from }) => from?.oid ?? []),
  );
  await saveEntry(home, repo, entry, clock.now());
}

/** Carries out a return or an undo, reads the result back, and records that. It can be run again after a crash. */
export async function applyEntry(destination: EntryDestination, entry: HistoryEntry): Promise<HistoryEntry> {
  const { home, clock, repo, store, stayedBehind } = destination;
  const { root } = repo;
  const eachRepo = async (
    action: RepoStep['action'],
    work: (path: string, target: Checkpoint) => Promise<void>,
  ): Promise<void> => {
    for (const { path, to } of entry.repos.filter((step) => step.action === action))
      await work(path, await readCheckpoint(store, to));
  };

  await eachRepo('remove', (path, target) => removeNestedRepo(root, path, target));
  const skipped = new Set(await applyChanges(store, root, entry.changes));
  const folders = await applyFolderSteps(store, entry.folders ?? []);
  await destination.onSkipped?.(folders.skipped);
  markStepReached('return', 'files written');
  await eachRepo('create', (path, target) => createNestedRepo(store, root, target, path));
  await eachRepo('move', (path, target) => moveHead(store, root, path, target, (file) => stayedBehind.has(file)));

  const changes = entry.changes.filter(({ path }) => !skipped.has(path));
  const work = await entriesOnDisk(
    store,
    root,
    changes.map(({ path }) => path),
  );
  const wrong = changes.filter(({ path, to }) => work.get(path)?.oid !== to?.oid).map(({ path }) => path);
  const inFolders = describeFolderSteps(root, folders.skipped).map(({ path }) => path);
  const conflicts = [...new Set([...entry.conflicts, ...skipped, ...wrong, ...inFolders])].sort();
  const finished = { ...entry, isFinished: true, changes, folders: entry.folders && folders.done, conflicts };
  await saveEntry(home, repo, finished, clock.now());
  return finished;
}
