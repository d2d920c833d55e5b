import { join } from 'node:path';
import { hasNoHistory, historyTips, OUTSIDE_WORKTREE_REFS, type RepoState } from '../../shared/model/manifest';
import { parentsOf } from '../../shared/model/repo-path';
import { MODE, subtree, type Tree, type TreeEntry } from '../../shared/model/tree';
import { isEnvFile } from '../../shared/rules/file-kinds';
import { type Checkpoint, indexOf, inPathOrder, writeCommit, writeTree } from './checkpoint';
import { asLines, git, type GitPlace } from './git/command';
import { isPlainFolder } from './git/plain-folders';
import { listRefs } from './git/queries';
import { copyObjects } from './pack-objects';
import { openPrivateGit } from './private-git';
import type { RepoReading } from './read-repo';
import { privateGitFolder, type Store } from './store';

// The only refs that a return adds to the user's repo. An existing ref is never moved. Where the user has no
// history, the refs go to the private git folder instead.

const MOST_REFS = 200;

const lidhopRefs = (place: GitPlace): Promise<Map<string, string>> =>
  listRefs(place, 'refs/heads/lidhop', 'refs/lidhop');

export async function lidhopRefNames(place: GitPlace): Promise<string[]> {
  return (await isPlainFolder(place.cwd)) ? [] : [...(await lidhopRefs(place)).keys()];
}

/** The git folder of Lidhop's own that has the refs for `repo`, or undefined if the repo has them itself. */
export const refsKeptIn = (store: Store, { state }: RepoReading): string | undefined =>
  hasNoHistory(state) ? privateGitFolder(store) : undefined;

/** Creates `refsFor(id)`, or `refsFor(id-2)` and so on if one of those names holds something else. */
async function addRefs(
  store: Store,
  repo: RepoReading,
  id: string,
  refsFor: (label: string) => [string, string][],
): Promise<string[]> {
  const isPrivate = hasNoHistory(repo.state);
  const place = isPrivate ? await openPrivateGit(store) : repo.place;
  const existing = await lidhopRefs(place);
  const isBlocked = ([name, oid]: [string, string]): boolean =>
    (existing.get(name) ?? oid) !== oid ||
    [...existing.keys()].some((other) => other.startsWith(`${name}/`) || name.startsWith(`${other}/`));
  let refs = refsFor(id);
  // A branch called just "lidhop" blocks every name under it, so from then on the slash becomes a hyphen.
  for (let number = 2; refs.some(isBlocked); number++) {
    refs = refsFor(`${id}-${number}`).map(([name, oid]) => [
      existing.has('refs/heads/lidhop') ? name.replace('heads/lidhop/', 'heads/lidhop-') : name,
      oid,
    ]);
  }
  await copyObjects(
    store,
    repo.state,
    isPrivate ? join(place.cwd, 'objects') : repo.objectFolder,
    refs.map(([, oid]) => oid),
    historyTips([repo.state]),
  );
  await git(place, ['update-ref', '--stdin'], asLines(refs.map(([name, oid]) => `update ${name} ${oid}`)));
  return refs.map(([name]) => name);
}

/** Keeps the agent's own commits, branches, tags and stash under `refs/lidhop/<id>/`. */
export async function keepAgentRefs(
  store: Store,
  repo: RepoReading,
  id: string,
  before: RepoState | undefined,
  after: RepoState,
): Promise<string[]> {
  const isAgentsWork = ([name, oid]: [string, string]): boolean =>
    (/^refs\/(?:heads\/|tags\/|stash$)/.test(name) || name.startsWith(OUTSIDE_WORKTREE_REFS)) &&
    before?.refs[name] !== oid &&
    name !== after.branch;
  const named = Object.entries(after.refs)
    .filter(isAgentsWork)
    .slice(0, MOST_REFS)
    .map(([name, oid]): [string, string] => [name.slice('refs/'.length), oid]);
  if (after.head && after.head !== before?.head) named.unshift(['head', after.head]);
  return named.length === 0
    ? []
    : addRefs(store, repo, id, (label) => named.map(([name, oid]) => [`refs/lidhop/${label}/${name}`, oid]));
}

/** The sandbox's working tree as a commit can hold it: submodules as gitlinks, and without `leftOut`. */
function committable(remote: Checkpoint, leftOut: (path: string, isTracked: boolean) => boolean): Tree {
  const index = subtree(indexOf(remote, 0), '0');
  const submodules: Tree = new Map([...index].filter(([, entry]) => entry.mode === MODE.submodule));
  const files = [...remote.work].filter(
    ([path]) => !leftOut(path, index.has(path)) && !parentsOf(path).some((folder) => submodules.has(folder)),
  );
  // A filtered file goes in as git would store it: a pointer for LFS, and for git-crypt not the plain text.
  const cleaned = new Map(remote.manifest.repos[0].filtered.map(({ raw, clean }) => [raw, clean]));
  const stored = files.map(([path, entry]): [string, TreeEntry] => {
    const staged = index.get(path);
    return [path, staged && cleaned.get(entry.oid) === staged.oid ? staged : entry];
  });
  // A file that a sparse checkout lacks was not deleted, so it is taken from the index.
  const sparse = new Set(remote.manifest.repos[0].skipWorktree);
  return new Map([...[...index].filter(([path]) => sparse.has(path)), ...stored, ...submodules]);
}

export interface WorkCommit {
  id: string;
  at: number;
  remote: Checkpoint;
  /** Files that git ignores on the laptop and that only travelled because the user named them. */
  isPrivate(path: string): boolean;
}

async function commitWork(store: Store, { id, at, remote }: WorkCommit, tree: Tree): Promise<string> {
  const [root] = remote.manifest.repos;
  return writeCommit(
    store,
    await writeTree(store, inPathOrder(tree), root.partial),
    root.head,
    `Work from the sandbox ${id}`,
    at,
  );
}

/** Puts the work on the branch `lidhop/<id>`. A branch may get pushed, so untracked secrets are kept off it. */
export async function keepWorkOnBranch(store: Store, repo: RepoReading, work: WorkCommit): Promise<string> {
  const tree = committable(work.remote, (path, isTracked) => !isTracked && (isEnvFile(path) || work.isPrivate(path)));
  const commit = await commitWork(store, work, tree);
  const [name = ''] = await addRefs(store, repo, work.id, (label) => [[`refs/heads/lidhop/${label}`, commit]]);
  return name.slice('refs/heads/'.length);
}

/** Keeps the sandbox's versions of files that were not written, under a ref that no ordinary push sends. */
export async function keepWithheld(
  store: Store,
  repo: RepoReading,
  work: WorkCommit,
  paths: readonly string[],
): Promise<string> {
  const wanted = new Set(paths);
  const tree = await writeTree(
    store,
    [...inPathOrder(work.remote.work)].filter(([path]) => wanted.has(path)),
  );
  const commit = await writeCommit(
    store,
    tree,
    null,
    `Files from the sandbox ${work.id} that were not written`,
    work.at,
  );
  const [name = ''] = await addRefs(store, repo, work.id, (label) => [[`refs/lidhop/${label}/withheld`, commit]]);
  return name;
}
