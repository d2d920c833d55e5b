import { join } from 'node:path';
import { messageOf } from '../../../shared/model/errors';
import { hasNoHistory, OUTSIDE_WORKTREE_REFS } from '../../../shared/model/manifest';
import type { RepoPlace } from '../../../shared/model/sandbox-record';
import type { TreeChange } from '../../../shared/model/tree';
import { listSome } from '../../../shared/text/quantities';
import { applyChanges } from '../../checkpoint/apply';
import type { Capture } from '../../checkpoint/capture';
import { GitError } from '../../checkpoint/git/command';
import { mergeText } from '../../checkpoint/merge-text';
import { repoIn } from '../../checkpoint/move-head';
import { packBlobs, repackSince } from '../../checkpoint/pack';
import type { RepoReading } from '../../checkpoint/read-repo';
import { keepAgentRefs, keepWithheld, keepWorkOnBranch, type WorkCommit } from '../../checkpoint/return-refs';
import { whilePinned } from '../../checkpoint/store-size';
import { entryId, type HistoryEntry, type RepoStep } from '../../store/history-format';
import { makePrivateFolder } from '../../system/files';
import type { Assessment } from './assess';
import { gitForKeptRefs, keptCommitsNotice } from './kept-privately';
import { folderPaths, namesOf, setAside, unwrittenWork } from './plan-folders';
import type { ReturnSides } from './sides';

interface MergedFiles {
  merges: TreeChange[];
  conflicts: string[];
  /** The conflicts that can't be marked in the file: it is binary, or one side deleted it. */
  unmergeable: string[];
}

async function mergeFiles({ plan, local }: Assessment): Promise<MergedFiles> {
  const merges: TreeChange[] = [];
  const conflicts = new Set(plan.conflicts);
  const bothSides = new Set(plan.bothSides);
  const unmergeable = plan.conflicts.filter((path) => bothSides.has(path));
  for (const merge of plan.merges) {
    const merged = await mergeText(local.store, merge);
    if (merged) merges.push({ path: merge.path, from: merge.local, to: merged.entry });
    else unmergeable.push(merge.path);
    if (!merged?.clean) conflicts.add(merge.path);
  }
  return { merges, conflicts: [...conflicts], unmergeable };
}

export async function conflictsOf({ root }: ReturnSides, assessment: Assessment): Promise<Omit<MergedFiles, 'merges'>> {
  const { conflicts, unmergeable } = await mergeFiles(assessment);
  const inFolders = folderPaths(root, assessment.folders, 'conflicts');
  return { conflicts: [...conflicts, ...inFolders], unmergeable: [...unmergeable, ...inFolders] };
}

/**
 * For the repo's files that stay as the laptop has them, saves the sandbox's versions where any program can open them.
 * Returns the notice that says where.
 */
export async function saveOtherVersions(sides: ReturnSides, paths: readonly string[]): Promise<string[]> {
  const changes = paths.map((path) => ({ path, to: sides.remote.work.get(path) }));
  const copies = changes.filter(({ to }) => to);
  const folder = join(sides.asideFolder, 'files');
  if (copies.length > 0) {
    await makePrivateFolder(folder);
    await applyChanges(sides.store, folder, copies);
  }
  if (changes.length === 0) return [];
  const what = `These stay as you have them, though the sandbox changed them too: ${namesOf(changes)}.`;
  return [copies.length > 0 ? `${what} Its versions are in ${folder}` : what];
}

/** Turns a plan into the exact list of writes, with merged files as they will be. */
export async function entryFor(
  { id, handoffAt, at }: { id: string; handoffAt: number; at: number },
  { store, format }: RepoPlace,
  { root, remote }: ReturnSides,
  assessment: Assessment,
): Promise<HistoryEntry> {
  const { plan, local, moves, newRepos, folders } = assessment;
  const { merges, conflicts } = await whilePinned(local.store, async () => {
    const merged = await mergeFiles(assessment);
    // No checkpoint holds the merged files, and a return that is cut short still has to find them.
    const joined = plan.writes.filter(({ path, to }) => to?.oid !== remote.work.get(path)?.oid);
    await packBlobs(
      local.store,
      [...merged.merges, ...joined].flatMap(({ to }) => to?.oid ?? []),
    );
    if (moves.target !== remote) await repackSince(local.store, [moves.target], remote);
    return merged;
  });
  const steps = (paths: string[], action: RepoStep['action'], to: string): RepoStep[] =>
    paths.map((path) => ({ path, action, to }));

  return {
    id: entryId(at, id, local.checkpoint.id),
    kind: 'return',
    at,
    sandbox: id,
    store,
    format,
    isFinished: false,
    before: local.checkpoint.id,
    changes: [...plan.writes, ...merges],
    repos: [...steps(newRepos, 'create', remote.id), ...steps(moves.movedRepos, 'move', moves.target.id)],
    folders: folders.length > 0 ? folders.map(({ path, writes }) => ({ path, changes: writes })) : undefined,
    conflicts: [...conflicts, ...folderPaths(root, folders, 'conflicts')],
    source: remote.id,
    handoffAt,
  };
}

export interface SavedRefs {
  refs: string[];
  notices: string[];
}

export function workCommit(id: string, at: number, { remote, base }: ReturnSides, local: Capture): WorkCommit {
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

/** Null where there is no history: that branch is in Lidhop's own git folder, and is not offered. */
export async function keepOnBranch({ store, repos }: Capture, work: WorkCommit): Promise<string | null> {
  const [top] = repos as [RepoReading];
  const branch = await keepWorkOnBranch(store, top, work);
  return hasNoHistory(top.state) ? null : branch;
}

/** Keeps what the working tree and the extra folders won't show: the agent's commits, and files that were withheld. */
export async function saveRefsAndWithheldFiles(
  work: WorkCommit,
  sides: ReturnSides,
  { local, plan, folders }: Assessment,
): Promise<SavedRefs> {
  const { base, remote } = sides;
  await setAside(sides, folders.map(unwrittenWork));
  const saved: SavedRefs = { refs: [], notices: [] };
  for (const repo of local.repos) {
    const { path } = repo.state;
    const after = repoIn(remote, path);
    try {
      const refs = after ? await keepAgentRefs(local.store, repo, work.id, repoIn(base, path), after) : [];
      const elsewhere = keptCommitsNotice(local.store, repo, refs);
      if (elsewhere) saved.notices.push(elsewhere);
      else saved.refs.push(...refs.map((ref) => (path ? `${ref} in ${path}` : ref)));
    } catch (error) {
      // One unusable ref name from the sandbox must not hold up its files.
      if (!(error instanceof GitError && error.command === 'update-ref')) throw error;
      saved.notices.push(
        `The agent’s commits${path && ` in ${path}`} could not be kept under a ref: ${messageOf(error)}`,
      );
    }
  }
  const outside = saved.refs.filter((ref) => ref.includes(OUTSIDE_WORKTREE_REFS.slice('refs'.length)));
  if (outside.length > 0)
    saved.notices.push(
      `The agent also worked in a worktree outside the repo. That is kept as a commit: git show ${listSome(outside)}`,
    );
  if (plan.withheld.length > 0) {
    const [top] = local.repos as [RepoReading];
    const ref = await keepWithheld(local.store, top, work, plan.withheld);
    saved.notices.push(
      `The sandbox changed files that stayed behind, and yours are untouched: ${listSome(plan.withheld)}. To see its version: ${gitForKeptRefs(local.store, top)} show ${ref}:PATH`,
    );
  }
  return saved;
}
