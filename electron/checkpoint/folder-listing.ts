// Lists an extra folder's files as git would add them, whether it is a repo, a part of one, or a plain folder.
import { join } from 'node:path';
import { isSafePath, isWithin, joinPath } from '../../shared/model/repo-path';
import { MODE } from '../../shared/model/tree';
import { lstatIfExists } from '../system/files';
import { STAGING_FOLDER } from './apply';
import type { Candidates } from './candidates';
import { checkIgnore } from './git/check-ignore';
import { type GitPlace, tryGit } from './git/command';
import { whyTooWide } from './git/plain-folders';
import { openPrivateGit } from './private-git';
import { listUntracked, readIndex } from './read-repo';
import type { Store } from './store';
import { fileInspector } from './work-files';

export interface FolderListing {
  candidates: Candidates;
  unreadable: string[];
  /** The folder itself and each repo inside it, as git is run there. */
  parts: { place: GitPlace; state: { path: string }; isInRepo: boolean }[];
}

export interface ListingOptions {
  /** The listing stops once there are more. */
  mostFiles: number;
  /** A sandbox gets no `.git` for an extra folder, and one that its agent makes must not change what is taken. */
  isSandbox?: boolean;
}

/** Whether a repo's rules say which of the folder's files count. One that ignores the whole folder has no say. */
async function isInRepo(folder: string): Promise<boolean> {
  const { code, stdout } = await tryGit({ cwd: folder }, ['rev-parse', '--show-toplevel', '--show-prefix']);
  const [top = '', prefix = ''] = stdout.toString().split('\n');
  if (code !== 0 || (await whyTooWide(top))) return false;
  return prefix === '' || (await checkIgnore({ cwd: top }, [prefix.slice(0, -1)])).ignored.size === 0;
}

/** A folder that is gone, or has been replaced by a symlink, has no files. */
export async function listFolderFiles(store: Store, root: string, options: ListingOptions): Promise<FolderListing> {
  const { mostFiles, isSandbox } = options;
  const listing: FolderListing = { candidates: new Map(), unreadable: [], parts: [] };
  if (!(await lstatIfExists(root))?.isDirectory()) return listing;
  const { env } = await openPrivateGit(store);
  const inspect = fileInspector(root);
  const add = async (path: string): Promise<void> => {
    const cwd = join(root, path);
    const hasRepo = !isSandbox && (await isInRepo(cwd));
    const place = hasRepo ? { cwd } : { cwd, env: { ...env, GIT_WORK_TREE: cwd } };
    listing.parts.push({ place, state: { path }, isInRepo: hasRepo });
    const { untracked, unreadable } = await listUntracked(place, mostFiles);
    listing.unreadable.push(...unreadable.map((name) => joinPath(path, name)));
    const tracked = hasRepo ? await readIndex(place) : [];
    const entries = [...untracked.map((name) => ({ path: name, mode: undefined })), ...tracked];
    for (const entry of entries) {
      const inner = joinPath(path, entry.path.replace(/\/$/, ''));
      if (listing.candidates.size > mostFiles) return;
      if (isWithin(STAGING_FOLDER, inner)) continue;
      if (entry.mode !== MODE.submodule && !entry.path.endsWith('/')) listing.candidates.set(inner, entry.mode);
      else if (isSafePath(inner) && (await inspect(`${inner}/.git`))) await add(inner);
    }
  };
  await add('');
  return listing;
}
