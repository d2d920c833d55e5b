import { join } from 'node:path';
import { isSafePath, joinPath } from '../../shared/model/repo-path';
import { MODE } from '../../shared/model/tree';
import { logIgnored } from '../system/debug-log';
import { isRepoFolder, readRepo, type RepoReading } from './read-repo';
import { fileInspector } from './work-files';

export interface RepoSearch {
  /** Reads one repo, in place of `readRepo`. */
  read?: (path: string) => Promise<RepoReading>;
  /** Nested repos and worktrees that are read even though git ignores their folders. */
  alsoRepos?: readonly string[];
}

/** Records which repos are linked worktrees. A worktree shares its main repo's refs, so it lists only its own branch. */
function noteWorktrees(repos: readonly RepoReading[]): void {
  for (const [number, { state, gitFolder, commonFolder }] of repos.entries()) {
    if (gitFolder === commonFolder || !state.head) continue;
    const owner = repos.slice(0, number).find((other) => other.commonFolder === commonFolder);
    if (number === 0) state.worktreeOf = null;
    if (!owner) continue;
    state.worktreeOf = owner.state.path;
    state.refs = state.branch ? { [state.branch]: state.head } : {};
  }
}

/** The repo, then its submodules, nested repos and worktrees at any depth. */
export async function readRepos(root: string, search: RepoSearch = {}): Promise<RepoReading[]> {
  const { read = (path) => readRepo(root, path), alsoRepos = [] } = search;
  const inspect = fileInspector(root);
  const repos: RepoReading[] = [];
  const addIfRepo = async (folder: string): Promise<void> => {
    if (!isSafePath(folder) || repos.some(({ state }) => state.path === folder)) return;
    const gitEntry = await inspect(`${folder}/.git`).catch(logIgnored(`check whether ${folder} is a repo`));
    if (gitEntry && (await isRepoFolder(join(root, folder)))) await add(folder);
  };
  const add = async (path: string): Promise<void> => {
    const repo = await read(path);
    repos.push(repo);
    const submodules = repo.index.filter((entry) => entry.mode === MODE.submodule).map((entry) => entry.path);
    const others = repo.untracked.filter((name) => name.endsWith('/')).map((name) => name.slice(0, -1));
    for (const name of [...submodules, ...others]) await addIfRepo(joinPath(path, name));
  };
  await add('');
  for (const folder of alsoRepos) await addIfRepo(folder);
  noteWorktrees(repos);
  return repos;
}
