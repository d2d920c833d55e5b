// Questions about one of the user's repos.
import { realpath } from 'node:fs/promises';
import { resolve } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import type { ObjectFormat } from '../../../shared/model/manifest';
import type { GitPlace } from './command';
import { locateRepo, noWorkingTreeError } from './locate';
import { porcelain, porcelainLines, porcelainOrNull } from './porcelain';

export interface RepoInfo {
  /** The real path of the working tree. */
  root: string;
  format: ObjectFormat;
}

/** The working tree that holds `folder`, or undefined if there is none. It throws when git could not tell. */
export async function repoRootOf(folder: string): Promise<string | undefined> {
  const location = await locateRepo(folder);
  if (location.kind === 'working-tree') return location.root;
  if (['not-a-repo', 'bare', 'missing-folder'].includes(location.kind)) return undefined;
  throw noWorkingTreeError(folder, location);
}

/** The repo that holds `folder`. It must have a commit. */
export async function findRepo(folder: string): Promise<RepoInfo> {
  const location = await locateRepo(folder);
  if (location.kind !== 'working-tree') throw noWorkingTreeError(folder, location);
  const { root } = location;
  const head = await resolveRef({ cwd: root }, 'HEAD');
  if (head !== null) return { root, format: head.length === 64 ? 'sha256' : 'sha1' };
  // A branch that has no commit yet still has a name. git refuses to give one whose ref is damaged.
  await porcelain({ cwd: root }, ['symbolic-ref', 'HEAD']);
  throw new LidhopError(
    'no_commit',
    `${root} has no commit yet.`,
    'Make one, even an empty one: git commit --allow-empty -m Start',
  );
}

/** The object that a ref names, or null if there is no such ref. */
export const resolveRef = (place: GitPlace, ref: string): Promise<string | null> =>
  porcelainOrNull(place, ['rev-parse', '-q', '--verify', ref]);

/** The git folder that a working tree shares with its linked worktrees. */
export async function commonGitDir(root: string): Promise<string> {
  return realpath(resolve(root, await porcelain({ cwd: root }, ['rev-parse', '--git-common-dir'])));
}

/** The git folder that holds a working tree's own HEAD and index. */
export const ownGitDir = (root: string): Promise<string> =>
  porcelain({ cwd: root }, ['rev-parse', '--absolute-git-dir']);

export async function isCleanCheckout(root: string): Promise<boolean> {
  return (await porcelain({ cwd: root }, ['status', '--porcelain'])) === '';
}

/** The refs under these prefixes, by full name, with the object that each names. */
export async function listRefs(place: GitPlace, ...prefixes: string[]): Promise<Map<string, string>> {
  const lines = await porcelainLines(place, ['for-each-ref', '--format=%(refname) %(objectname)', ...prefixes]);
  return new Map(lines.map((line) => line.split(' ') as [string, string]));
}

/** The full names of the branches that are checked out in any of the repo's worktrees. */
export async function checkedOutBranches(place: GitPlace): Promise<string[]> {
  const lines = await porcelainLines(place, ['worktree', 'list', '--porcelain']);
  return lines.filter((line) => line.startsWith('branch ')).map((line) => line.slice('branch '.length));
}

/** What all of the repo's objects take on disk, whether a ref reaches them or not. */
export async function objectBytes(place: GitPlace): Promise<number> {
  const sizes = (await porcelain(place, ['count-objects', '-v'])).matchAll(/^size(?:-pack)?: (\d+)/gm);
  return [...sizes].reduce((sum, [, kibibytes]) => sum + Number(kibibytes) * 1024, 0);
}
