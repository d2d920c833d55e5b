import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { historyTips, isInnerWorktree, type RepoState } from '../../shared/model/manifest';
import { diffTrees, MODE, subtree, type Tree } from '../../shared/model/tree';
import { makeParents } from './apply';
import { type Checkpoint, indexOf } from './checkpoint';
import { standInSettings, writeStandIn } from './filters';
import { asLines, git, gitLines, type GitPlace, gitSucceeds } from './git/command';
import { configFile, configText } from './git/config';
import { clearToGivenHistory, giveHistory } from './given-history';
import { OPERATION_FILES } from './operation';
import { copyObjects } from './pack-objects';
import { privateExcludesFile } from './private-git';
import { gitPath, isRepoFolder } from './read-repo';
import { replaceFile } from './side-files';
import { initRepo, readBlob, type Store } from './store';
import { linkWorktree, removeGitFolder } from './worktrees';
import { writeIndex } from './write-index';

export async function setHead(place: GitPlace, { branch, head }: Pick<RepoState, 'branch' | 'head'>): Promise<void> {
  if (branch) await git(place, ['symbolic-ref', 'HEAD', branch]);
  else if (head) await git(place, ['update-ref', '--no-deref', 'HEAD', head]);
}

/** The files of a git folder that its worktrees have in common. */
const SHARED_FILES = ['info/exclude', 'info/attributes'];

async function setRefs(place: GitPlace, refs: RepoState['refs']): Promise<void> {
  const updates = Object.entries(refs).map(([name, oid]) => `update ${name} ${oid}`);
  await git(place, ['update-ref', '--stdin'], asLines(updates));
}

async function replaceRefs(place: GitPlace, refs: RepoState['refs']): Promise<void> {
  const stale = (await gitLines(place, ['for-each-ref', '--format=%(refname)'])).filter((name) => !(name in refs));
  // Deletions go first and separately, since one transaction can't both delete `a` and create `a/b`.
  if (stale.length > 0) await git(place, ['update-ref', '--stdin'], asLines(stale.map((name) => `delete ${name}`)));
  await setRefs(place, refs);
}

/** What a checkpoint holds about the repo at `path`, apart from its working files. */
function repoPartsOf(checkpoint: Checkpoint | undefined, path: string) {
  const number = checkpoint?.manifest.repos.findIndex((repo) => repo.path === path) ?? -1;
  const state = checkpoint?.manifest.repos[number];
  if (!checkpoint || !state) return undefined;
  return { number, state, index: indexOf(checkpoint, number), files: subtree(checkpoint.state, String(number)) };
}

export interface RestoreOptions {
  /** The checkpoint that the repos hold now. */
  previous?: Checkpoint;
  /** The paths of the repos to restore, if not all. */
  only?: string[];
  /** Where the main repo's git folder is made, if the top repo is a linked worktree. */
  mainGitFolder?: string;
  /** git's settings file in the sandbox's home. A plain folder has none of its own to hold the user's name for commits. */
  userConfigFile?: string;
  /** The repos are made on the laptop, where their git folders get no record of Lidhop's. */
  isOnLaptop?: boolean;
}

interface GitFolders {
  own: string;
  /** The git folder that the repo shares with its other worktrees. */
  common: string;
}

async function gitFoldersOf(place: GitPlace, { worktreeOf }: RepoState): Promise<GitFolders> {
  const usual = join(place.cwd, '.git');
  if (worktreeOf === undefined) return { own: usual, common: usual };
  const [index, objects] = await Promise.all([gitPath(place, 'index'), gitPath(place, 'objects')]);
  return { own: dirname(index), common: dirname(objects) };
}

async function writeShallow(commonFolder: string, { shallow }: RepoState): Promise<void> {
  const file = join(commonFolder, 'shallow');
  await (shallow.length > 0 ? writeFile(file, asLines(shallow)) : rm(file, { force: true }));
}

/** Makes the folder an empty repo, or a linked worktree with its history. */
async function createRepo(store: Store, root: string, state: RepoState, mainGitFolder?: string): Promise<void> {
  const { path, worktreeOf, head } = state;
  const folder = join(root, path);
  const outerOwner = worktreeOf === null ? mainGitFolder : undefined;
  const owner = isInnerWorktree(state) ? join(root, state.worktreeOf) : outerOwner;
  const isLinked = owner !== undefined && head !== null;
  if (isLinked || !(await clearToGivenHistory(store, join(folder, '.git')))) await removeGitFolder(folder);
  await mkdir(folder, { recursive: true });
  if (!isLinked) return initRepo(folder, store.format);
  if (worktreeOf === null) {
    if (!(await clearToGivenHistory(store, owner))) await rm(owner, { recursive: true, force: true });
    await mkdir(owner, { recursive: true });
    await initRepo(owner, store.format, '--bare');
    await writeShallow(owner, state);
  }
  await giveHistory(store, state, await gitPath({ cwd: owner }, 'objects'));
  await linkWorktree(store, { cwd: owner }, folder, head);
}

/** A plain folder gets no git files in a sandbox either. */
async function restorePlainFolder(store: Store, state: RepoState, files: Tree, userConfigFile?: string): Promise<void> {
  const excludes = files.get('info/exclude');
  if (excludes) await replaceFile(privateExcludesFile(store), [await readBlob(store, excludes.oid)], 0o600);
  if (userConfigFile) await replaceFile(userConfigFile, [Buffer.from(configText(state.config))], 0o644);
}

async function restoreRepo(
  store: Store,
  root: string,
  path: string,
  checkpoint: Checkpoint,
  { previous, mainGitFolder, userConfigFile, isOnLaptop }: RestoreOptions,
): Promise<void> {
  const place = { cwd: join(root, path) };
  const target = repoPartsOf(checkpoint, path);
  if (!target) return;
  const { state, index, files } = target;
  const earlier = (await isRepoFolder(place.cwd)) ? repoPartsOf(previous, path) : undefined;
  if (state.isPlainFolder && path === '') {
    if (earlier) await removeGitFolder(root);
    return restorePlainFolder(store, state, files, userConfigFile);
  }
  const isSameKind = earlier?.state.worktreeOf === state.worktreeOf && !earlier?.state.isPlainFolder;
  const before = isSameKind ? earlier : undefined;
  const same = (pick: (repo: RepoState) => unknown): boolean =>
    JSON.stringify(before && pick(before.state)) === JSON.stringify(pick(state));
  if (
    before &&
    same((repo) => repo) &&
    diffTrees(before.index, index).length + diffTrees(before.files, files).length === 0
  )
    return;

  if (!before) await createRepo(store, root, state, mainGitFolder);
  const { own, common } = await gitFoldersOf(place, state);
  const ownsCommon = !isInnerWorktree(state);
  // The config is rewritten only when it has changed, since the set-up command may have added settings of its own.
  const settings = (repo: RepoState): RepoState['config'] => [...repo.config, ...standInSettings(repo)];
  if (ownsCommon && !same(settings))
    await writeFile(join(common, 'config'), configFile(settings(state), store.format, own !== common));
  if (ownsCommon) await writeStandIn(common, state);
  const hasStaged = [...index.values()].some((entry) => entry.mode !== MODE.submodule);
  const wanted = [
    ...state.filtered.map(({ raw }) => raw),
    ...(hasStaged ? [`${checkpoint.id}:index/${target.number}`] : []),
  ];
  const objects = join(common, 'objects');
  if (isOnLaptop) await copyObjects(store, state, objects, [...historyTips([state]), ...wanted], []);
  else await giveHistory(store, state, objects, wanted);

  await Promise.all(OPERATION_FILES.map((name) => rm(join(own, name), { recursive: true, force: true })));
  if (ownsCommon) await writeShallow(common, state);
  for (const [name, { oid }] of files)
    await replaceFile(join(SHARED_FILES.includes(name) ? common : own, name), [await readBlob(store, oid)], 0o644);
  if (!same((repo) => repo.refs)) await (ownsCommon && before ? replaceRefs : setRefs)(place, state.refs);
  if (!same((repo) => [repo.branch, repo.head])) await setHead(place, state);
  for (const [key, { mode }] of index)
    if (mode === MODE.submodule) await makeParents(place.cwd, `${key.slice(2)}/.git`);
  await writeIndex(place, state, index);
  await gitSucceeds('refresh a restored index', place, ['update-index', '-q', '--unmerged', '--refresh']);
}

/**
 * Gives a sandbox's repos the checkpoint's history, refs, index and operation under way. The working tree's files
 * must be in place. Settings and an operation's files can name commands to run, so those
 * of a checkpoint from a sandbox must never be passed in.
 */
export async function restoreRepos(
  store: Store,
  root: string,
  checkpoint: Checkpoint,
  options: RestoreOptions = {},
): Promise<void> {
  const { previous, only } = options;
  const { repos } = checkpoint.manifest;
  const isSame = previous?.index === checkpoint.index && previous.state === checkpoint.state;
  if (isSame && JSON.stringify(previous.manifest.repos) === JSON.stringify(repos)) return;
  for (const { path } of previous?.manifest.repos ?? [])
    if (!repoPartsOf(checkpoint, path)) await removeGitFolder(join(root, path));
  // Nested repos come first, so that the outer repo's index finds them complete. Worktrees come after their main repos.
  const inOrder = [...repos.filter((repo) => !isInnerWorktree(repo)).reverse(), ...repos.filter(isInnerWorktree)];
  for (const path of only ?? inOrder.map((repo) => repo.path))
    await restoreRepo(store, root, path, checkpoint, options);
}
