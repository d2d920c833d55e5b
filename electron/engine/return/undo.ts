import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import type { RepoPlace, SandboxRecord } from '../../../shared/model/sandbox-record';
import { listSome } from '../../../shared/text/quantities';
import type { UndoResult } from '../../../shared/view/return-views';
import { readCheckpoint } from '../../checkpoint/checkpoint';
import { resetBranch } from '../../checkpoint/move-head';
import { ownCheckpoint } from '../../checkpoint/pack';
import { borrowing } from '../../checkpoint/store';
import { readHistory } from '../../store/history';
import { entryId, type HistoryEntry } from '../../store/history-format';
import { readRecord, recordEvent } from '../../store/records';
import { storeOf, storesFolder, withRepoLock } from '../../store/repos';
import { readSettings } from '../../store/settings';
import type { Engine } from '../engine';
import { repairingStore } from '../store-upkeep';
import { applyEntry, beginEntry } from './apply-entry';
import { describeEntryFiles, reverseFolders } from './folder-steps';
import { repoWithHistory } from './history';
import { captureLocal } from './sides';
import { returnsInEffect, reverseFiles, usualTarget } from './undo-plan';
import { reverseRepos } from './undo-repos';

export interface UndoRequest {
  cwd: string;
  /** An entry's id, or its start. Without one, the last return. */
  to?: string;
  /** Called only if files were edited since. Throws to decline. */
  confirm(warnings: string[]): Promise<void>;
}

function findTarget(entries: readonly HistoryEntry[], to: string | undefined): HistoryEntry {
  if (to === undefined) {
    const target = usualTarget(entries);
    if (target) return target;
    throw entries.length === 0
      ? new LidhopError('nothing_to_undo', 'No return has been applied to this repo in the last 30 days.')
      : new LidhopError('nothing_to_undo', 'The last return was undone already.');
  }
  const wanted = to.trim().toLowerCase();
  const [target, another] = entries.filter(({ id }) => wanted !== '' && id.startsWith(wanted));
  if (target && !another) return target;
  const problem = another ? 'several entries that start with' : 'no entry';
  throw new LidhopError('nothing_to_undo', `This repo’s history has ${problem} "${to}".`);
}

/** The record of the sandbox that a return came from, while `lidhop back` can still bring that same work. */
async function recordOf(home: string, { sandbox, source }: HistoryEntry): Promise<SandboxRecord | undefined> {
  const record = sandbox === null ? undefined : await readRecord(home, sandbox);
  const hasReturned = record?.phase === 'home' || record?.phase === 'fetched';
  return hasReturned && source !== undefined && record.result?.checkpoint === source ? record : undefined;
}

/** A sandbox's work is home exactly while its return is in effect. */
async function updateRecords(
  home: string,
  entries: readonly HistoryEntry[],
  from: readonly HistoryEntry[],
): Promise<void> {
  const before = returnsInEffect(from);
  const after = returnsInEffect(entries);
  const undone = before.filter((entry) => !after.includes(entry));
  const redone = after.filter((entry) => !before.includes(entry) && entry.isFinished);
  for (const entry of [...undone, ...redone]) {
    const record = await recordOf(home, entry);
    if (record) await recordEvent(home, record, { type: undone.includes(entry) ? 'return undone' : 'return redone' });
  }
}

async function undoTo({ home, clock }: Engine, repo: RepoPlace, id: string, request: UndoRequest): Promise<UndoResult> {
  const { root } = repo;
  const entries = await readHistory(home, root);
  const target = findTarget(entries, id);
  const reversed = entries.slice(entries.indexOf(target));
  const [store, settings] = await Promise.all([storeOf(home, target), readSettings(home)]);
  const captured = await captureLocal(
    { root, store, settings, base: await readCheckpoint(store, target.before) },
    [],
    reversed,
  );
  // A repo whose folder was moved has its later entries in another store.
  const stores = new Set(reversed.map((entry) => join(storesFolder(home), entry.store, 'objects')));
  const now = {
    ...captured,
    store: borrowing(store, [...captured.repos.map(({ objectFolder }) => objectFolder), ...stores]),
  };

  const { changes, edited } = reverseFiles(reversed, now.checkpoint.work);
  const folders = await reverseFolders(now.store, root, reversed);
  edited.push(...folders.edited);
  const saved = `You have edited these since: ${listSome(edited)}. Those edits are saved in the history for 30 days, and undoing this undo brings them back.`;
  const warnings = edited.length > 0 ? [saved] : [];
  if (warnings.length > 0) await request.confirm(warnings);

  await ownCheckpoint(now.store, now.checkpoint);
  const repos = await reverseRepos(now.store, reversed, now.checkpoint);
  const returns = reversed.filter((entry) => entry === target || entry.kind === 'return');
  const canReturnAgain = (await Promise.all(returns.map((entry) => recordOf(home, entry)))).every(Boolean);
  const at = clock.now();
  const entry: HistoryEntry = {
    id: entryId(at, entries.at(-1)?.id),
    kind: 'undo',
    at,
    sandbox: target.sandbox,
    store: target.store,
    format: target.format,
    isFinished: false,
    before: now.checkpoint.id,
    changes,
    repos: repos.steps,
    folders: folders.steps.length > 0 ? folders.steps : undefined,
    conflicts: [],
    undid: target.id,
    holdsOnlyCopy: edited.length > 0 || !canReturnAgain,
  };
  const stayedBehind = new Set(now.checkpoint.manifest.leftBehind.map(({ path }) => path));
  const destination = { home, clock, repo, store: now.store, stayedBehind };
  await updateRecords(home, [...entries, entry], entries);
  await beginEntry(destination, entry);
  const done = await applyEntry(destination, entry);
  for (const { path, branch, from, to } of repos.branches) await resetBranch(root, path, branch, from, to);

  const blocked = `Something is in the way of ${listSome(done.conflicts)}. Move it, and run \`lidhop undo\` again.`;
  return {
    id: target.kind === 'return' ? target.sandbox : null,
    entry: entry.id,
    files: describeEntryFiles(root, done),
    warnings: [...warnings, ...repos.warnings, ...(done.conflicts.length > 0 ? [blocked] : [])],
    canReturnAgain,
  };
}

/**
 * Reverses an entry of the repo's history and all later ones. That is an entry too, so it overwrites nothing for good.
 */
export async function undoReturn(engine: Engine, request: UndoRequest): Promise<UndoResult> {
  const repo = await repoWithHistory(engine, request.cwd, request.to);
  const { home } = engine;
  return withRepoLock(home, repo.root, async () => {
    const target = findTarget(await readHistory(home, repo.root), request.to);
    const needed = (): Promise<string[]> => Promise.resolve([target.before]);
    return repairingStore(home, target, () => undoTo(engine, repo, target.id, request), { needed });
  });
}
