import { realpath } from 'node:fs/promises';
import { resolve } from 'node:path';
import { type SimpleGit, simpleGit } from 'simple-git';
import { LidhopError, messageOf } from '../../../shared/model/errors';
import type { ObjectFormat } from '../../../shared/model/manifest';
import { git, SAFE_CONFIG } from './command';

export interface RepoInfo {
  /** The real path of the working tree. */
  root: string;
  format: ObjectFormat;
}

/** simple-git wants leave to set these at all, even to turn them off. */
const allowConfig = SAFE_CONFIG.map((setting) => setting.replace(/=.*/, ''));
const porcelain = (baseDir: string): SimpleGit => simpleGit({ baseDir, config: SAFE_CONFIG, allowConfig });

async function workingTreeOf(folder: string): Promise<string> {
  try {
    return await realpath((await porcelain(folder).raw('rev-parse', '--show-toplevel')).replace(/\n$/, ''));
  } catch (error) {
    const reason = messageOf(error).trim();
    if (reason.includes('spawn git ENOENT'))
      throw new LidhopError('git_failed', 'git is not installed.', 'Install git 2.31 or later.');
    if (reason.includes('dubious ownership')) throw new LidhopError('git_failed', reason);
    throw new LidhopError('not_a_repo', `${folder} is not in a git working tree.`);
  }
}

/** The working tree that holds `folder`, or undefined if there is none. */
export async function repoRootOf(folder: string): Promise<string | undefined> {
  return workingTreeOf(folder).catch((error: unknown) => {
    if (error instanceof LidhopError && error.code === 'not_a_repo') return undefined;
    throw error;
  });
}

/** The git folder that a working tree shares with its linked worktrees. */
export async function commonGitDir(root: string): Promise<string> {
  return realpath(resolve(root, await git({ cwd: root }, ['rev-parse', '--git-common-dir'])));
}

export async function isCleanCheckout(root: string): Promise<boolean> {
  return (
    (await porcelain(root).raw('--no-optional-locks', 'status', '--porcelain', '--branch')).trim().split('\n')
      .length === 1
  );
}

/** The repo that holds `folder`. It must have a commit. */
export async function findRepo(folder: string): Promise<RepoInfo> {
  const root = await workingTreeOf(folder);
  const head = await porcelain(root)
    .revparse(['--verify', 'HEAD'])
    .catch(() => {
      throw new LidhopError(
        'no_commit',
        `${root} has no commit yet.`,
        'Make one, even an empty one: git commit --allow-empty -m Start',
      );
    });
  return { root, format: head.length === 64 ? 'sha256' : 'sha1' };
}
