import { join } from 'node:path';
import { hasCode } from '../../shared/model/errors';
import { OUTSIDE_WORKTREE_REFS } from '../../shared/model/manifest';
import { logIgnored } from '../system/debug-log';
import { exists, relativeInside } from '../system/files';
import { identity } from './checkpoint';
import { git, gitLines, type GitPlace } from './git/command';
import { type Store, withScratch } from './store';
import { listWorktrees } from './worktrees';

// A worktree that an agent makes outside the repo has no place on the laptop, and one in /tmp ends with the sandbox. So
// what it holds beyond the repo's branches is kept as a commit, under a ref that comes home with the agent's others.

/** The same files give the same commit, so that an unchanged sandbox gives an unchanged checkpoint. */
const NO_DATE = '@0 +0000';

/** A commit with everything in the worktree. Undefined if a branch or a tag already has all of it. */
async function commitOfWork(worktree: GitPlace, indexFile: string): Promise<string | undefined> {
  if ((await git(worktree, ['status', '--porcelain', '--untracked-files=normal'])) === '') {
    const holders = ['for-each-ref', '--count=1', '--contains=HEAD', 'refs/heads', 'refs/tags', 'refs/remotes'];
    return (await git(worktree, holders)) ? undefined : git(worktree, ['rev-parse', 'HEAD']);
  }
  const place = { ...worktree, env: { GIT_INDEX_FILE: indexFile, ...identity(NO_DATE) } };
  await git(place, ['read-tree', 'HEAD']);
  await git(place, ['add', '--all']);
  const tree = await git(place, ['write-tree']);
  return git(place, ['commit-tree', '--no-gpg-sign', tree, '-p', 'HEAD', '-m', `Uncommitted work in ${worktree.cwd}`]);
}

export interface OutsideWorktree {
  folder: string;
  isKept: boolean;
}

/**
 * Saves the work of each worktree outside `root` under a ref. Only for a sandbox's repo, whose git folder is
 * `commonFolder`.
 */
export async function keepOutsideWorktrees(
  store: Store,
  root: string,
  commonFolder: string,
): Promise<OutsideWorktree[]> {
  const listed = await listWorktrees(commonFolder);
  const outside = listed.flatMap(({ name, folder }) =>
    folder && relativeInside(root, folder) === null ? { name, folder } : [],
  );
  if (outside.length === 0 && !(await exists(join(commonFolder, OUTSIDE_WORKTREE_REFS)))) return [];
  const repo = { cwd: commonFolder };
  const succeeds = (action: string, work: Promise<unknown>): Promise<boolean> =>
    work.then(
      () => true,
      (error: unknown) => {
        if (!hasCode(error, 'git_failed')) throw error;
        logIgnored(action)(error);
        return false;
      },
    );
  // A worktree that git no longer lists was removed by the agent. One whose folder has only vanished keeps its ref.
  const dropRemoved = async (): Promise<void> => {
    for (const ref of await gitLines(repo, ['for-each-ref', '--format=%(refname)', OUTSIDE_WORKTREE_REFS]))
      if (!listed.some(({ name }) => ref === OUTSIDE_WORKTREE_REFS + name)) await git(repo, ['update-ref', '-d', ref]);
  };
  await succeeds('drop the refs of removed worktrees', dropRemoved());
  const results: OutsideWorktree[] = [];
  for (const { name, folder } of outside) {
    const keep = async (scratch: string): Promise<void> => {
      const ref = OUTSIDE_WORKTREE_REFS + name;
      const commit = await commitOfWork({ cwd: folder }, join(scratch, 'index'));
      await git(repo, commit ? ['update-ref', ref, commit] : ['update-ref', '-d', ref]);
    };
    results.push({ folder, isKept: await succeeds(`save the worktree ${name}`, withScratch(store, keep)) });
  }
  return results;
}
