import { rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { logIgnored } from '../system/debug-log';
import { exists, listFolder, lstatIfExists, readText, realPathOrSame } from '../system/files';
import { git, type GitPlace } from './git/command';
import { type Store, withScratch } from './store';

export interface ListedWorktree {
  name: string;
  /** Undefined if the folder was deleted without git being told. */
  folder?: string;
}

/** A repo's linked worktrees, from git's own list, wherever they are. */
export async function listWorktrees(commonFolder: string): Promise<ListedWorktree[]> {
  const worktrees: ListedWorktree[] = [];
  const names = await listFolder(join(commonFolder, 'worktrees')).catch(logIgnored('list a repo’s worktrees'));
  for (const name of names ?? []) {
    const ownFolder = join(commonFolder, 'worktrees', name);
    const text = (await readText(join(ownFolder, 'gitdir')).catch(logIgnored(`read the worktree ${name}`)))?.replace(
      /\n$/,
      '',
    );
    const link = text && resolve(ownFolder, text);
    const isThere = link && (await exists(link).catch(logIgnored(`find the worktree ${name}`)));
    worktrees.push({ name, folder: isThere ? await realPathOrSame(dirname(link)) : undefined });
  }
  return worktrees;
}

export const linkedWorktrees = async (commonFolder: string): Promise<string[]> =>
  (await listWorktrees(commonFolder)).flatMap(({ folder }) => folder ?? []);

/** Makes `folder`, which may have its files already, a linked worktree of `owner`, at `head` and with no index yet. */
export function linkWorktree(store: Store, owner: GitPlace, folder: string, head: string): Promise<void> {
  // git adds a worktree only where there are no files, so it is added elsewhere and its link is moved.
  return withScratch(store, async (scratch) => {
    const temporary = join(scratch, basename(folder));
    const add = ['worktree', 'add', '-q', '--no-checkout', '--detach', temporary, head];
    await git(owner, ['-c', 'worktree.useRelativePaths=false', ...add]);
    const ownFolder = await git({ cwd: temporary }, ['rev-parse', '--absolute-git-dir']);
    await writeFile(join(ownFolder, 'gitdir'), `${join(await realPathOrSame(folder), '.git')}\n`);
    await writeFile(join(folder, '.git'), `gitdir: ${ownFolder}\n`, { flag: 'wx' });
  });
}

/** Makes a repo's or a worktree's folder a plain one. Its files stay. */
export async function removeGitFolder(folder: string): Promise<void> {
  const link = join(folder, '.git');
  const linkText = (await lstatIfExists(link))?.isFile() ? await readText(link) : undefined;
  const target = /^gitdir: (.*)/.exec(linkText ?? '')?.[1];
  // A worktree's git folder links back to it, and is removed. A submodule's doesn't, and stays: it holds the history.
  const ownFolder = target ? resolve(folder, target) : undefined;
  const backLink = ownFolder && (await readText(join(ownFolder, 'gitdir')))?.replace(/\n$/, '');
  if (ownFolder && backLink && (await realPathOrSame(resolve(ownFolder, backLink))) === (await realPathOrSame(link)))
    await rm(ownFolder, { recursive: true, force: true });
  await rm(link, { recursive: true, force: true });
}
