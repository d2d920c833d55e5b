import { join } from 'node:path';
import { branchName, hasNoHistory, isInnerWorktree } from '../../../shared/model/manifest';
import { isWithin, joinPath } from '../../../shared/model/repo-path';
import { MODE, sameEntry, type TreeChange } from '../../../shared/model/tree';
import type { ReturnedWorktree } from '../../agents/session-import';
import type { Capture } from '../../checkpoint/capture';
import { readTree } from '../../checkpoint/checkpoint';
import { repoIn } from '../../checkpoint/move-head';
import { canTakeBranch } from '../../checkpoint/nested-repo';
import { fileInspector } from '../../checkpoint/work-files';
import { mapLimited } from '../../system/async';
import type { ReturnSides } from './sides';

// The repos and worktrees that the agent made, as a return sees them.

export interface NewRepos {
  /** The paths of new repos whose folder is free here. */
  free: string[];
  /** The paths where the user has a repo or a worktree of their own, which was never handed off. */
  taken: string[];
}

export async function findNewRepos(
  { root, base, remote, applied, isForeign }: ReturnSides,
  local: Capture,
): Promise<NewRepos> {
  const paths = remote.manifest.repos
    .map(({ path }) => path)
    .filter((path) => !repoIn(local.checkpoint, path) && (isForeign || !repoIn(base, path)))
    .filter((path) => !applied || !repoIn(applied, path));
  const gitFolders = await mapLimited(paths, (path) => fileInspector(root)(`${path}/.git`));
  const { work, manifest } = local.checkpoint;
  const inUse = [...work.keys(), ...[...base.manifest.leftBehind, ...manifest.leftBehind].map(({ path }) => path)];
  const free = paths.filter((path, position) => !gitFolders[position] && !inUse.some((file) => isWithin(path, file)));
  const hasMainRepo = (path: string): boolean => {
    const main = repoIn(remote, path)?.worktreeOf;
    if (typeof main !== 'string') return true;
    const here = repoIn(local.checkpoint, main);
    // A folder with no history gets no worktree, so that one's files come as plain files.
    return here ? !hasNoHistory(here) : free.slice(0, free.indexOf(path)).includes(main);
  };
  return { free: free.filter(hasMainRepo), taken: paths.filter((_, position) => gitFolders[position]) };
}

/** A new worktree is a whole checkout. What the agent changed in it is what differs from the repo that was handed off. */
export async function withoutCheckouts(
  { store, base, remote }: ReturnSides,
  work: readonly TreeChange[],
  created: readonly string[],
): Promise<TreeChange[]> {
  let changes = [...work];
  for (const { path, worktreeOf } of remote.manifest.repos.filter(isInnerWorktree)) {
    const main = repoIn(base, worktreeOf);
    if (!main || !created.includes(path)) continue;
    const committed = await readTree(store, main.head);
    const inside = changes
      .filter((change) => isWithin(path, change.path))
      .flatMap(({ path: full, to }) => {
        const inner = full.slice(path.length + 1);
        const from = committed.get(inner);
        const onDisk = base.work.get(joinPath(worktreeOf, inner));
        return sameEntry(to, from) || (from && sameEntry(to, onDisk)) ? [] : { path: full, from, to };
      });
    const deleted = Array.from(committed, ([inner, from]) => ({ path: `${path}/${inner}`, from })).filter(
      (change) =>
        !remote.work.has(change.path) && change.from.mode !== MODE.submodule && main.skipWorktree.length === 0,
    );
    changes = [...changes.filter((change) => !isWithin(path, change.path)), ...inside, ...deleted];
  }
  return changes.sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** The sandbox's worktrees, with the branch that each has or gets here. */
export async function returnedWorktrees(
  { root, remote }: ReturnSides,
  local: Capture,
  { free }: NewRepos,
): Promise<ReturnedWorktree[]> {
  const worktrees: ReturnedWorktree[] = [];
  for (const state of remote.manifest.repos.filter(isInnerWorktree)) {
    const here = repoIn(local.checkpoint, state.path);
    const main = repoIn(local.checkpoint, state.worktreeOf);
    if (!here && !free.includes(state.path)) continue;
    const getsBranch = !here && (!main || (await canTakeBranch({ cwd: join(root, main.path) }, state)));
    worktrees.push({ path: state.path, branch: branchName(getsBranch ? state.branch : (here?.branch ?? null)) });
  }
  return worktrees;
}
