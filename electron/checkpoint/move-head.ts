import { join } from 'node:path';
import type { RepoState } from '../../shared/model/manifest';
import { joinPath } from '../../shared/model/repo-path';
import { MODE, type Tree } from '../../shared/model/tree';
import { type Checkpoint, indexOf } from './checkpoint';
import { git, gitSucceeds } from './git/command';
import { checkedOutBranches } from './git/queries';
import { copyObjects } from './pack-objects';
import { readRepo, type RepoReading } from './read-repo';
import { setHead } from './restore';
import type { Store } from './store';
import { writeIndex } from './write-index';

export function repoIn({ manifest }: Checkpoint, path: string): RepoState | undefined {
  return manifest.repos.find((repo) => repo.path === path);
}

const numberOf = ({ manifest }: Checkpoint, path: string): number =>
  manifest.repos.findIndex((repo) => repo.path === path);

export const indexAt = (checkpoint: Checkpoint, path: string): Tree => indexOf(checkpoint, numberOf(checkpoint, path));

export async function branchesInOtherWorktrees({ place, state }: RepoReading): Promise<string[]> {
  return (await checkedOutBranches(place)).filter((name) => name !== state.branch);
}

/**
 * Gives one of the user's repos the HEAD and index that it has in `target`. Paths that stayed behind keep their
 * index entries, and the flags that hide changes from `git status` stay the user's own.
 */
export async function moveHead(
  store: Store,
  root: string,
  path: string,
  target: Checkpoint,
  stayedBehind: (path: string) => boolean,
): Promise<void> {
  const wanted = repoIn(target, path);
  if (!wanted?.head) return;
  const repo = await readRepo(root, path);
  const index: Tree = new Map(
    [...indexAt(target, path)].filter(([key]) => !stayedBehind(joinPath(path, key.slice(2)))),
  );
  const blobs =
    [...index.values()].filter((entry) => entry.mode !== MODE.submodule).length > 0
      ? [await git(store, ['rev-parse', `${target.id}:index/${numberOf(target, path)}`])]
      : [];
  await copyObjects(
    store,
    repo.state,
    repo.objectFolder,
    [wanted.head, ...blobs],
    repo.state.head ? [repo.state.head] : [],
  );
  for (const { stage, path: file, mode, oid } of repo.index)
    if (stayedBehind(joinPath(path, file))) index.set(`${stage}/${file}`, { mode, oid });

  const inIndex = (paths: string[]): string[] => paths.filter((file) => index.has(`0/${file}`));
  const flags = {
    skipWorktree: inIndex(repo.state.skipWorktree),
    assumeUnchanged: inIndex(repo.state.assumeUnchanged),
    intentToAdd: inIndex(wanted.intentToAdd),
  };
  await writeIndex(repo.place, { ...wanted, ...flags }, index);
  if (wanted.branch) await git(repo.place, ['update-ref', '-m', 'lidhop', wanted.branch, wanted.head]);
  if (wanted.branch !== repo.state.branch || !wanted.branch) await setHead(repo.place, wanted);
}

/** Puts a branch back where it was, or removes one that a return created. A branch that is no longer at `from` stays. */
export async function resetBranch(
  root: string,
  path: string,
  branch: string,
  from: string,
  to: string | undefined,
): Promise<void> {
  await gitSucceeds(
    'put a branch back',
    { cwd: join(root, path) },
    to ? ['update-ref', '-m', 'lidhop undo', branch, to, from] : ['update-ref', '-d', branch, from],
  );
}
