import { rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { ignore } from '../system/async';
import { exists, listFolder, lstatIfExists, readText, realPathOrSame, relativeInside } from '../system/files';
import { git, type GitPlace } from './git/command';
import { type Store, withScratch } from './store';

export interface ListedWorktree {
  name: string;
  /** Undefined if it was deleted without git being told. */
  folder?: string;
}

/** A repo's linked worktrees, from git's own list, wherever they are. */
export async function listWorktrees(commonFolder: string): Promise<ListedWorktree[]> {
  const worktrees: ListedWorktree[] = [];
  for (const name of await listFolder(join(commonFolder, 'worktrees')).catch(() => [])) {
    const ownFolder = join(commonFolder, 'worktrees', name);
    const text = (await readText(join(ownFolder, 'gitdir')).catch(ignore))?.replace(/\n$/, '');
    const link = text && resolve(ownFolder, text);
    const isThere = link && (await exists(link).catch(ignore));
    worktrees.push({ name, folder: isThere ? await realPathOrSame(dirname(link)) : undefined });
  }
  return worktrees;
}

export const linkedWorktrees = async (commonFolder: string): Promise<string[]> =>
  (await listWorktrees(commonFolder)).flatMap(({ folder }) => folder ?? []);

/** Where `claude -w` and EnterWorktree put a worktree. */
export const AGENT_WORKTREES = '.claude/worktrees';

/** The worktrees that sessions which were started in this checkout have gone into. */
export async function agentWorktrees(root: string): Promise<string[]> {
  const folders = await linkedWorktrees(join(root, '.git'));
  return folders.filter((folder) => relativeInside(join(root, AGENT_WORKTREES), folder));
}

/** Makes `folder`, which may have its files already, a linked worktree of `owner`, at `head` and with no index yet. */
export function linkWorktree(store: Store, owner: GitPlace, folder: string, head: string): Promise<void> {
  // git adds a worktree only where there are no files, so it is added elsewhere and its link is moved.
  return withScratch(store, async (scratch) => {
    const first = join(scratch, basename(folder));
    const add = ['worktree', 'add', '-q', '--no-checkout', '--detach', first, head];
    await git(owner, ['-c', 'worktree.useRelativePaths=false', ...add]);
    const ownFolder = await git({ cwd: first }, ['rev-parse', '--absolute-git-dir']);
    await writeFile(join(ownFolder, 'gitdir'), `${join(await realPathOrSame(folder), '.git')}\n`);
    await writeFile(join(folder, '.git'), `gitdir: ${ownFolder}\n`, { flag: 'wx' });
  });
}

/** Makes a repo's or a worktree's folder a plain one. Its files stay. */
export async function removeGitFolder(folder: string): Promise<void> {
  const link = join(folder, '.git');
  const target = (await lstatIfExists(link))?.isFile() && /^gitdir: (.*)/.exec((await readText(link)) ?? '')?.[1];
  // Only a worktree's own folder links back. A submodule's holds its history.
  const ownFolder = target ? resolve(folder, target) : undefined;
  const backLink = ownFolder && (await readText(join(ownFolder, 'gitdir')))?.replace(/\n$/, '');
  if (ownFolder && backLink && (await realPathOrSame(resolve(ownFolder, backLink))) === (await realPathOrSame(link)))
    await rm(ownFolder, { recursive: true, force: true });
  await rm(link, { recursive: true, force: true });
}
