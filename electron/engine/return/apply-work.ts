import { listSome } from '../../../shared/quantities';
import { messageOf } from '../../../shared/errors';
import type { Change } from '../../../shared/tree';
import { applyChanges } from '../../git/apply';
import type { Capture } from '../../git/capture';
import { keepAgentRefs, keepWithheld, keepWorkOnBranch, type WorkCommit } from '../../git/kept-refs';
import { mergeText } from '../../git/merge-text';
import { createNestedRepo, moveHead, repoIn } from '../../git/move-head';
import type { RepoReading } from '../../git/read-repo';
import { entriesOnDisk } from '../../git/work-files';
import { reached } from '../steps';
import type { RepoPlace } from '../store/records';
import { saveUndoPoint, type UndoPoint } from '../store/undo-point';
import type { Assessment } from './assess';
import { type Sides } from './sides';

/** Turns a plan into the exact list of writes, with merged files as they will be. */
export async function undoPointFor(
  id: string,
  repo: RepoPlace,
  { remote }: Sides,
  assessment: Assessment,
): Promise<UndoPoint> {
  const { plan, local, movedRepos, newRepos } = assessment;
  const [changes, conflicts]: [Change[], string[]] = [[...plan.writes], [...plan.conflicts]];
  for (const merge of plan.merges) {
    const merged = await mergeText(local.store, merge);
    if (merged) changes.push({ path: merge.path, from: merge.local, to: merged.entry });
    if (!merged?.clean) conflicts.push(merge.path);
  }
  const { store, format } = repo;
  return {
    sandbox: id,
    at: Date.now(),
    store,
    format,
    isFinished: false,
    before: local.checkpoint.id,
    after: remote.id,
    changes,
    conflicts,
    movedRepos,
    newRepos,
  };
}

/** Carries out a saved undo point, and reads the result back. Returns every path that doesn't hold the sandbox's work. */
export async function applyPoint(
  home: string,
  sides: Sides,
  point: UndoPoint,
  { local, stayedBehind }: Assessment,
): Promise<string[]> {
  const { root, remote } = sides;
  const { store } = local;
  const skipped = await applyChanges(store, root, point.changes);
  reached('return', 'files written');
  for (const path of point.newRepos) await createNestedRepo(store, root, remote, path);
  for (const path of point.movedRepos) await moveHead(store, root, path, remote, (file) => stayedBehind.has(file));

  const done = point.changes.filter(({ path }) => !skipped.includes(path));
  const work = await entriesOnDisk(
    store,
    root,
    done.map(({ path }) => path),
  );
  const wrong = done.filter(({ path, to }) => work.get(path)?.oid !== to?.oid).map(({ path }) => path);
  const conflicts = [...new Set([...point.conflicts, ...skipped, ...wrong])].sort();
  await saveUndoPoint(home, root, { ...point, isFinished: true, changes: done, conflicts });
  return conflicts;
}

export interface Kept {
  refs: string[];
  notices: string[];
}

export function workCommit(id: string, at: number, { remote, base }: Sides, local: Capture): WorkCommit {
  const [{ untracked }] = local.repos as [RepoReading];
  const visible = new Set(untracked);
  return {
    id,
    at,
    remote,
    isPrivate: (path) =>
      base.work.has(path) &&
      local.checkpoint.work.has(path) &&
      !visible.has(path) &&
      !local.checkpoint.index.has(`0/0/${path}`),
  };
}

export const keepOnBranch = ({ store, repos }: Capture, work: WorkCommit): Promise<string> =>
  keepWorkOnBranch(store, repos[0] as RepoReading, work);

/** Keeps in the user's repo what the working tree won't show: the agent's commits, and files that were withheld. */
export async function keepTheRest(
  work: WorkCommit,
  { base, remote }: Sides,
  { local, plan }: Assessment,
): Promise<Kept> {
  const kept: Kept = { refs: [], notices: [] };
  for (const repo of local.repos) {
    const { path } = repo.state;
    const after = repoIn(remote, path);
    try {
      const refs = after ? await keepAgentRefs(local.store, repo, work.id, repoIn(base, path), after) : [];
      kept.refs.push(...refs.map((ref) => (path ? `${ref} in ${path}` : ref)));
    } catch (error) {
      // One unusable ref name from the sandbox must not hold up its files.
      if (!/git update-ref failed/.test(messageOf(error))) throw error;
      kept.notices.push(
        `The agent’s commits${path && ` in ${path}`} could not be kept under a ref: ${messageOf(error)}`,
      );
    }
  }
  if (plan.withheld.length > 0) {
    const ref = await keepWithheld(local.store, local.repos[0] as RepoReading, work, plan.withheld);
    kept.notices.push(
      `The sandbox changed files that stayed behind, and yours are untouched: ${listSome(plan.withheld)}. To see its version: git show ${ref}:PATH`,
    );
  }
  return kept;
}
