// Questions about one of the user's repos or plain folders.
import { realpath } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { ObjectFormat } from '../../../shared/model/manifest';
import { isGenerated } from '../../../shared/rules/generated-files';
import { listFolder } from '../../system/files';
import type { GitPlace } from './command';
import { locateRepo, noWorkingTreeError } from './locate';
import { isPlainFolder } from './plain-folders';
import { porcelain, porcelainLines, porcelainOrNull } from './porcelain';

export interface RepoInfo {
  /** The real path of the working tree. */
  root: string;
  format: ObjectFormat;
}

/** The working tree or plain folder that holds `folder`, or undefined if none may move. It throws when git could not tell. */
export async function repoRootOf(folder: string): Promise<string | undefined> {
  const location = await locateRepo(folder);
  if (location.kind === 'working-tree') return location.root;
  if (['not-a-repo', 'bare', 'missing-folder'].includes(location.kind)) return undefined;
  throw noWorkingTreeError(folder, location);
}

/** The repo or plain folder that holds `folder`. */
export async function findRepo(folder: string): Promise<RepoInfo> {
  const location = await locateRepo(folder);
  if (location.kind !== 'working-tree') throw noWorkingTreeError(folder, location);
  const { root } = location;
  if (await isPlainFolder(root)) return { root, format: 'sha1' };
  const head = await resolveRef({ cwd: root }, 'HEAD');
  if (head !== null) return { root, format: head.length === 64 ? 'sha256' : 'sha1' };
  // A branch that has no commit yet still has a name. git refuses to give one whose ref is damaged.
  await porcelain({ cwd: root }, ['symbolic-ref', 'HEAD']);
  const format = await porcelain({ cwd: root }, ['rev-parse', '--show-object-format']);
  return { root, format: format === 'sha256' ? format : 'sha1' };
}

/** The object that a ref names, or null if there is no such ref. */
export const resolveRef = (place: GitPlace, ref: string): Promise<string | null> =>
  porcelainOrNull(place, ['rev-parse', '-q', '--verify', ref]);

/**
 * The git folder that a working tree shares with its linked worktrees. For a plain folder it is where `git init` would
 * put one, so that a consent outlasts that.
 */
export async function commonGitDir(root: string): Promise<string> {
  if (await isPlainFolder(root)) return join(root, '.git');
  return realpath(resolve(root, await porcelain({ cwd: root }, ['rev-parse', '--git-common-dir'])));
}

/** The git folder that holds a working tree's own HEAD and index, or would hold a plain folder's. */
export async function ownGitDir(root: string): Promise<string> {
  return (await isPlainFolder(root))
    ? join(root, '.git')
    : porcelain({ cwd: root }, ['rev-parse', '--absolute-git-dir']);
}

/** Whether nothing in it is uncommitted. A plain folder is so only when it is empty. */
export async function isCleanCheckout(root: string): Promise<boolean> {
  if (await isPlainFolder(root)) return (await listFolder(root)).every(isGenerated);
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
