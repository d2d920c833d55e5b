import { LidhopError } from '../../../shared/errors';
import { listSome } from '../../../shared/quantities';
import { type Change, describeChange, type FileChange, sameEntry } from '../../../shared/tree';
import { applyChanges } from '../../git/apply';
import { type Checkpoint, readCheckpoint } from '../../git/checkpoint';
import { moveHead, removeNestedRepo, repoIn, resetBranch } from '../../git/move-head';
import { ownCheckpoint } from '../../git/pack';
import { findRepo } from '../../git/queries';
import type { Store } from '../../git/store';
import type { Engine } from '../engine';
import { followMove } from '../moved-repo';
import { readRecord, saveRecord, storeOf, withRepoLock } from '../store/records';
import { readSettings } from '../store/settings';
import { forgetUndoPoint, readUndoPoint, saveUndoPoint, type UndoPoint } from '../store/undo-point';
import { captureLocal } from './sides';

export interface UndoResult {
  /** The sandbox whose return was undone. */
  id: string | null;
  files: FileChange[];
  warnings: string[];
}

/** Reverses --commits, and removes repos that the return created, wherever they are still as it left them. */
async function restoreGitState(
  store: Store,
  root: string,
  point: UndoPoint,
  before: Checkpoint,
  now: Checkpoint,
): Promise<string[]> {
  const after = await readCheckpoint(store, point.after);
  const isAsLeft = (path: string): boolean =>
    repoIn(now, path)?.head === repoIn(after, path)?.head && repoIn(now, path)?.branch === repoIn(after, path)?.branch;
  const stayed = new Set(now.manifest.leftBehind.map(({ path }) => path));
  const warnings: string[] = [];
  for (const path of point.movedRepos) {
    const [was, left] = [repoIn(before, path), repoIn(after, path)];
    if (!isAsLeft(path) && repoIn(now, path)?.head !== was?.head) {
      warnings.push(`HEAD${path && ` in ${path}`} has moved since the return, and was left where it is.`);
      continue;
    }
    await moveHead(store, root, path, before, (file) => stayed.has(file));
    if (left?.branch && left.head && left.branch !== was?.branch)
      await resetBranch(root, path, left.branch, left.head, was?.refs[left.branch]);
  }
  const isUnchanged = (path: string): boolean =>
    isAsLeft(path) && JSON.stringify(repoIn(now, path)?.refs) === JSON.stringify(repoIn(after, path)?.refs);
  for (const path of point.newRepos.filter(isUnchanged)) await removeNestedRepo(root, path);
  return warnings;
}

/** Puts back the files that the last return changed. Later edits to them are saved first, for another undo to find. */
export async function undoReturn(
  engine: Engine,
  cwd: string,
  confirm: (warnings: string[]) => Promise<void>,
): Promise<UndoResult> {
  const { root } = await findRepo(cwd);
  await followMove(engine, root);
  return withRepoLock(engine.home, root, async () => {
    const point = await readUndoPoint(engine.home, root);
    if (!point)
      throw new LidhopError('nothing_to_undo', 'No return has been applied to this repo, or it was undone already.');
    const [store, settings] = await Promise.all([storeOf(engine.home, point), readSettings(engine.home)]);
    const before = await readCheckpoint(store, point.before);
    const now = await captureLocal(
      { root, store, settings, base: before },
      [],
      point.changes.map(({ path }) => path),
    );

    const current = now.checkpoint.work;
    const reverse: Change[] = point.changes
      .map(({ path, from }) => ({ path, from: current.get(path), to: from }))
      .filter(({ from, to }) => !sameEntry(from, to));
    const isEdited = ({ path, from, to }: Change): boolean =>
      !sameEntry(current.get(path), to) && !sameEntry(current.get(path), from);
    const edited = point.changes.filter(isEdited).map(({ path }) => path);
    const warnings =
      edited.length > 0
        ? [
            `You have edited these since: ${listSome(edited)}. Those edits are saved, and another \`lidhop undo\` brings them back.`,
          ]
        : [];
    if (warnings.length > 0) await confirm(warnings);

    await ownCheckpoint(now.store, now.checkpoint);
    const record = point.sandbox === null ? undefined : await readRecord(engine.home, point.sandbox);
    const canReturnAgain = record?.result?.checkpoint === point.after;
    warnings.push(...(await restoreGitState(now.store, root, point, before, now.checkpoint)));
    // Where nothing else could bring back what this undo overwrites, it leaves an undo point of its own.
    const redo = {
      ...point,
      redo: undefined,
      isPartlyUndone: false,
      sandbox: null,
      at: Date.now(),
      isFinished: true,
      before: now.checkpoint.id,
      changes: reverse,
      conflicts: [],
      movedRepos: [],
      newRepos: [],
    };
    const leavesPoint = edited.length > 0 || !canReturnAgain;
    const earlier = point.redo?.changes.filter(({ path }) => !edited.includes(path));
    const next =
      point.redo && earlier
        ? { ...point.redo, changes: [...earlier, ...reverse.filter(({ path }) => edited.includes(path))] }
        : leavesPoint
          ? redo
          : undefined;
    await saveUndoPoint(engine.home, root, { ...point, isFinished: false, isPartlyUndone: true, redo: next });
    if (record && canReturnAgain) await saveRecord(engine.home, { ...record, phase: 'fetched' });
    const skipped = await applyChanges(now.store, root, reverse);
    // The point is the only way back to what could not be put back, so it stays until that has been done.
    const rest = {
      ...point,
      isFinished: true,
      isPartlyUndone: true,
      changes: point.changes.filter(({ path }) => skipped.includes(path)),
      movedRepos: [],
      newRepos: [],
      redo: next,
    };
    const left = skipped.length > 0 ? rest : next;
    await (left ? saveUndoPoint(engine.home, root, left) : forgetUndoPoint(engine.home, root));
    if (skipped.length > 0)
      warnings.push(`Something is in the way of ${listSome(skipped)}. Move it, and run \`lidhop undo\` again.`);
    return {
      id: point.sandbox,
      files: reverse.filter(({ path }) => !skipped.includes(path)).map(describeChange),
      warnings,
    };
  });
}
