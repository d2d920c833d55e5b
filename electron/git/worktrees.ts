import { rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { ignore } from '../system/async';
import { exists, listFolder, lstatIfExists, readText, realPathOrSame, relativeInside } from '../system/files';
import { git, type GitPlace } from './command';
import { type Store, withScratch } from './store';

/** The folders of a repo's linked worktrees, from git's own list, wherever they are. */
export async function linkedWorktrees(commonFolder: string): Promise<string[]> {
  const folders: string[] = [];
  for (const name of await listFolder(join(commonFolder, 'worktrees')).catch(() => [])) {
    const ownFolder = join(commonFolder, 'worktrees', name);
    const link = (await readText(join(ownFolder, 'gitdir')).catch(ignore))?.replace(/\n$/, '');
    if (link && (await exists(resolve(ownFolder, link)).catch(ignore)))
      folders.push(await realPathOrSame(dirname(resolve(ownFolder, link))));
  }
  return folders;
}

/** The linked worktrees under a main checkout's own folder, where Claude Code puts them. */
export async function worktreesInside(root: string): Promise<string[]> {
  return (await linkedWorktrees(join(root, '.git'))).filter((folder) => relativeInside(root, folder));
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
