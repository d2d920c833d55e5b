import { join } from 'node:path';
import { hasNoHistory, type RepoState } from '../../shared/model/manifest';
import { isSafePath, joinPath } from '../../shared/model/repo-path';
import { MODE } from '../../shared/model/tree';
import { logIgnored } from '../system/debug-log';
import { isPlainFolder } from './git/plain-folders';
import { ignoringGenerated, readPlainFolder } from './private-git';
import { isRepoFolder, readRepo, type RepoReading } from './read-repo';
import { borrowing, type Store } from './store';
import { fileInspector } from './work-files';

export interface RepoSearch {
  /** Reads one repo, in place of `readRepo`. */
  read?: (path: string) => Promise<RepoReading>;
  /** Nested repos and worktrees that are read even though git ignores their folders. */
  alsoRepos?: readonly string[];
}

interface ReadOptions extends RepoSearch {
  /** The root's store. Without it, a plain folder can't be read. */
  store?: Store;
  /** How the top folder was when it was handed off. */
  handedOff?: RepoState;
  /** The listing of untracked files stops once there are more. */
  mostFiles?: number;
}

const readerOf = (root: string, { read, mostFiles }: ReadOptions): ((path: string) => Promise<RepoReading>) =>
  read ?? ((path) => readRepo(root, path, { mostFiles }));

/** What stayed behind in a folder with no history stays ignored after a `git init` or a first commit at either end. */
async function readTop(root: string, options: ReadOptions): Promise<RepoReading> {
  const { store, handedOff, mostFiles } = options;
  const read = readerOf(root, options);
  if (!store) return read('');
  const wasPlain = handedOff?.isPlainFolder === true;
  // A sandbox has its own reader. There, a repo whose git files are gone is a damaged one.
  if ((wasPlain || !options.read) && (await isPlainFolder(root))) return readPlainFolder(store, root, mostFiles);
  const repo = await read('');
  // The store can't hold the history of a new repo with other object names, but it can hold the files.
  if (wasPlain && repo.format !== store.format) return readPlainFolder(store, root, mostFiles);
  const isNew = hasNoHistory(repo.state) || (handedOff !== undefined && hasNoHistory(handedOff));
  return isNew ? ignoringGenerated(store, repo, mostFiles) : repo;
}

/** Records which repos are linked worktrees. A worktree shares its main repo's refs, so it lists only its own branch. */
export function noteWorktrees(repos: readonly RepoReading[]): void {
  for (const [number, { state, gitFolder, commonFolder }] of repos.entries()) {
    if (gitFolder === commonFolder || !state.head) continue;
    const owner = repos.slice(0, number).find((other) => other.commonFolder === commonFolder);
    if (number === 0) state.worktreeOf = null;
    if (!owner) continue;
    state.worktreeOf = owner.state.path;
    state.refs = state.branch ? { [state.branch]: state.head } : {};
  }
}

/** The repo or plain folder, then its submodules, nested repos and worktrees at any depth. */
export async function readRepos(root: string, options: ReadOptions = {}): Promise<RepoReading[]> {
  const { alsoRepos = [] } = options;
  const read = readerOf(root, options);
  const inspect = fileInspector(root);
  const repos: RepoReading[] = [];
  const addIfRepo = async (folder: string): Promise<void> => {
    if (!isSafePath(folder) || repos.some(({ state }) => state.path === folder)) return;
    const gitEntry = await inspect(`${folder}/.git`).catch(logIgnored(`check whether ${folder} is a repo`));
    if (gitEntry && (await isRepoFolder(join(root, folder)))) await add(folder);
  };
  const add = async (path: string): Promise<void> => {
    const repo = await (path === '' ? readTop(root, options) : read(path));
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

/** The store, also reading the objects of the repo at `root` and of those inside it, as far as they can be found. */
export async function borrowingFromRepo(store: Store, root: string): Promise<Store> {
  const repos = (await readRepos(root, { store }).catch(logIgnored('read the repo to borrow its history'))) ?? [];
  return borrowing(
    store,
    repos.map(({ objectFolder }) => objectFolder),
  );
}
