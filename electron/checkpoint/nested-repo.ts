import { join } from 'node:path';
import { historyTips, isInnerWorktree, type RepoState } from '../../shared/model/manifest';
import { exists } from '../system/files';
import { makeParents } from './apply';
import type { Checkpoint } from './checkpoint';
import type { GitPlace } from './git/command';
import { checkedOutBranches, listRefs, resolveRef } from './git/queries';
import { moveHead, repoIn, resetBranch } from './move-head';
import { copyObjects } from './pack-objects';
import { readRepo } from './read-repo';
import { restoreRepos } from './restore';
import type { Store } from './store';
import { linkWorktree, removeGitFolder } from './worktrees';

// Creates on the laptop the repos and worktrees that an agent made inside the user's repo, and removes them for an undo.

const withState = (checkpoint: Checkpoint, state: RepoState): Checkpoint => {
  const repos = checkpoint.manifest.repos.map((repo) => (repo.path === state.path ? state : repo));
  const manifest = { ...checkpoint.manifest, repos: repos as Checkpoint['manifest']['repos'] };
  return { ...checkpoint, manifest, state: new Map() };
};

/**
 * A worktree gets its branch only if that moves none of the user's branches, and the branch is not checked out
 * elsewhere.
 */
export async function canTakeBranch(owner: GitPlace, { branch, head }: RepoState): Promise<boolean> {
  if (!branch || !/^refs\/heads\/(?!lidhop\/)/.test(branch)) return false;
  const [branches, checkedOut, existing] = await Promise.all([
    listRefs(owner, 'refs/heads'),
    checkedOutBranches(owner),
    resolveRef(owner, branch),
  ]);
  const isInTheWay = (name: string): boolean => name.startsWith(`${branch}/`) || branch.startsWith(`${name}/`);
  return (existing ?? head) === head && !checkedOut.includes(branch) && ![...branches.keys()].some(isInTheWay);
}

async function createWorktree(
  store: Store,
  root: string,
  source: Checkpoint,
  state: RepoState & { worktreeOf: string },
): Promise<void> {
  const { path, head } = state;
  if (!head) return;
  const owner = await readRepo(root, state.worktreeOf);
  await copyObjects(store, state, owner.objectFolder, [head], historyTips([owner.state]));
  if (!(await exists(join(root, path, '.git')))) await linkWorktree(store, owner.place, join(root, path), head);
  const hasBranch = (await readRepo(root, path)).state.branch === state.branch;
  const branch = hasBranch || (await canTakeBranch(owner.place, state)) ? state.branch : null;
  await moveHead(store, root, path, withState(source, { ...state, branch }), () => false);
}

/** The new repo gets history, refs and an index, but no setting or file that could run anything. */
export async function createNestedRepo(store: Store, root: string, source: Checkpoint, path: string): Promise<void> {
  const state = repoIn(source, path);
  if (!state || !(await makeParents(root, `${path}/.git`))) return;
  if (isInnerWorktree(state)) return createWorktree(store, root, source, state);
  const safe: RepoState = {
    ...state,
    worktreeOf: undefined,
    config: [],
    filtered: [],
    operation: null,
    operationObjects: [],
    skipWorktree: [],
    assumeUnchanged: [],
  };
  await restoreRepos(store, root, withState(source, safe), { only: [path], isOnLaptop: true });
}

/**
 * Makes a nested repo a plain folder, with its files. A worktree's branch goes too, unless `earlier` shows that it was
 * there before the worktree.
 */
export async function removeNestedRepo(root: string, path: string, earlier: Checkpoint): Promise<void> {
  if (!(await exists(join(root, path, '.git')))) return;
  const { state, commonFolder, gitFolder } = await readRepo(root, path);
  await removeGitFolder(join(root, path));
  const { branch, head } = state;
  if (gitFolder !== commonFolder && branch && head && !earlier.manifest.repos.some(({ refs }) => branch in refs))
    await resetBranch(commonFolder, '', branch, head, undefined);
}
