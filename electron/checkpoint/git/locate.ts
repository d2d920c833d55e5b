import { realpath } from 'node:fs/promises';
import { LidhopError } from '../../../shared/model/errors';
import { shellQuote } from '../../../shared/text/shell-quote';
import { logIgnored } from '../../system/debug-log';
import { unlessMissing } from '../../system/files';
import { GitError } from './command';
import { hasGitFiles, isKnownRoot, locateFolder, whyRefused, whyTooWide } from './plain-folders';
import { gitNotInstalled, missingFolder, porcelainOrNull, tryPorcelain } from './porcelain';

/** Why no working tree was found for a folder. */
export type NoWorkingTree =
  | { kind: 'bare' | 'missing-folder' | 'no-git' }
  /** It is no repo, and can't move as a plain folder either. `reason` is a sentence for the user. */
  | { kind: 'not-a-repo'; reason: string }
  /** `repo` has git's files, and git doesn't recognise them. */
  | { kind: 'damaged'; repo: string }
  /** git refuses the repo at `repo`, because another user owns it. */
  | { kind: 'unsafe-ownership'; repo: string }
  | { kind: 'failed'; error: GitError };

/** `root` is the real path of the working tree, which may be a plain folder. */
export type RepoLocation = { kind: 'working-tree'; root: string } | NoWorkingTree;

/** For a folder in which git has found no working tree that Lidhop can use. */
async function locateOutsideGit(folder: string): Promise<RepoLocation> {
  const location = await locateFolder(await realpath(folder));
  if (location.kind === 'plain') return { kind: 'working-tree', root: location.root };
  return location.kind === 'refused'
    ? { kind: 'not-a-repo', reason: location.reason }
    : { kind: 'damaged', repo: location.repo };
}

/**
 * A repo of the whole home folder, as for dotfiles, doesn't move: the folders in it count as plain ones. One that an
 * earlier release handed off or protects is still found.
 */
async function locateInRepo(folder: string, root: string): Promise<RepoLocation> {
  const reason = await whyRefused(root);
  if (!reason || (await isKnownRoot(root))) return { kind: 'working-tree', root };
  if (await whyTooWide(root)) return locateOutsideGit(folder);
  const hasCommit = (await porcelainOrNull({ cwd: root }, ['rev-parse', '-q', '--verify', 'HEAD'])) !== null;
  return hasCommit ? { kind: 'working-tree', root } : { kind: 'not-a-repo', reason };
}

/** Finds the working tree or the plain folder that holds `folder`, or says what was found instead. */
export async function locateRepo(folder: string): Promise<RepoLocation> {
  // A sandbox can return files that make a plain folder look like a bare repo, with settings of the sandbox's choice.
  const known = await unlessMissing(realpath(folder).then(locateFolder)).catch(logIgnored(`look at ${folder}`));
  if (known?.kind === 'plain' && known.isKnown) return { kind: 'working-tree', root: known.root };
  // git prints the first answer even when it fails on the second.
  const args = ['rev-parse', '--is-bare-repository', '--show-toplevel'];
  const result = await tryPorcelain({ cwd: folder }, args);
  if (result.kind !== 'ran') return result;
  const { code, stdout, stderr } = result;
  if (code === 0) return locateInRepo(folder, await realpath(stdout.slice('false\n'.length, -1)));
  // git exits with 128 for all of these. Its words are English whatever the user's language, by LC_ALL.
  if (stdout === 'true\n' || stderr.includes('cannot use bare repository')) return { kind: 'bare' };
  if (stderr.includes('must be run in a work tree'))
    return { kind: 'not-a-repo', reason: `${folder} is one of git’s own folders.` };
  const gitFile = /invalid gitfile format: (.+)\/\.git\n/.exec(stderr)?.[1];
  if (stderr.includes('not a git repository (or any') || (gitFile && !(await hasGitFiles(gitFile))))
    return locateOutsideGit(folder);
  const repo = /(?:dubious ownership in repository at |unsafe repository \()'(.+)'/.exec(stderr)?.[1];
  return repo ? { kind: 'unsafe-ownership', repo } : { kind: 'failed', error: new GitError(args, result) };
}

/** What to tell a user who needed a working tree at `folder`. */
export function noWorkingTreeError(folder: string, location: NoWorkingTree): LidhopError {
  switch (location.kind) {
    case 'not-a-repo':
      return new LidhopError(
        'not_a_repo',
        location.reason,
        'Work in a project’s own folder. It needn’t be a git repo.',
      );
    case 'damaged':
      return new LidhopError(
        'not_a_repo',
        `${location.repo} has git’s files, and git can’t read them.`,
        'Repair the repo, so that `git status` works there.',
      );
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
