import { realpath } from 'node:fs/promises';
import { LidhopError } from '../../../shared/model/errors';
import { shellQuote } from '../../../shared/text/shell-quote';
import { GitError } from './command';
import { gitNotInstalled, missingFolder, tryPorcelain } from './porcelain';

/** Why no working tree was found for a folder. */
export type NoWorkingTree =
  | { kind: 'not-a-repo' | 'bare' | 'missing-folder' | 'no-git' }
  /** git refuses the repo at `repo`, because another user owns it. */
  | { kind: 'unsafe-ownership'; repo: string }
  | { kind: 'failed'; error: GitError };

/** `root` is the real path of the working tree. */
export type RepoLocation = { kind: 'working-tree'; root: string } | NoWorkingTree;

/** Finds the working tree that holds `folder`, or says what git found instead. */
export async function locateRepo(folder: string): Promise<RepoLocation> {
  // git prints the first answer even when it fails on the second.
  const args = ['rev-parse', '--is-bare-repository', '--show-toplevel'];
  const result = await tryPorcelain({ cwd: folder }, args);
  if (result.kind !== 'ran') return result;
  const { code, stdout, stderr } = result;
  if (code === 0) return { kind: 'working-tree', root: await realpath(stdout.slice('false\n'.length, -1)) };
  // git exits with 128 for all of these. Its words are English whatever the user's language, by LC_ALL.
  if (stdout === 'true\n' || stderr.includes('cannot use bare repository')) return { kind: 'bare' };
  if (/not a git repository \(or any|must be run in a work tree/.test(stderr)) return { kind: 'not-a-repo' };
  const repo = /(?:dubious ownership in repository at |unsafe repository \()'(.+)'/.exec(stderr)?.[1];
  return repo ? { kind: 'unsafe-ownership', repo } : { kind: 'failed', error: new GitError(args, result) };
}

/** What to tell a user who needed a working tree at `folder`. */
export function noWorkingTreeError(folder: string, location: NoWorkingTree): LidhopError {
  switch (location.kind) {
    case 'not-a-repo':
      return new LidhopError('not_a_repo', `${folder} is not in a git working tree.`);
    case 'bare':
      return new LidhopError(
        'not_a_repo',
        `${folder} is in a bare repo, which has no working tree.`,
        'Run this in a clone of it, or in one of its worktrees.',
      );
    case 'missing-folder':
      return missingFolder(folder);
    case 'no-git':
      return gitNotInstalled();
    case 'unsafe-ownership':
      return new LidhopError(
        'git_failed',
        `git refuses to use ${location.repo}, because another user owns it.`,
        `If you trust that user, run: git config --global --add safe.directory ${shellQuote(location.repo)}`,
      );
    case 'failed':
      return location.error;
  }
}
