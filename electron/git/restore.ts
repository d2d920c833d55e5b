import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { historyTips, type RepoState } from '../../shared/manifest';
import { diffTrees, MODE, subtree } from '../../shared/tree';
import { exists } from '../system/files';
import { makeParents } from './apply';
import { type Checkpoint, indexOf } from './checkpoint';
import { asLines, git, gitLines, type GitPlace, tryGit } from './command';
import { configFile } from './config';
import { standInSettings, writeStandIn } from './filters';
import { OPERATION_FILES } from './operation';
import { copyObjects } from './pack';
import { replaceFile } from './side-files';
import { initRepo, readBlob, type Store } from './store';
import { writeIndex } from './write-index';

export async function setHead(place: GitPlace, { branch, head }: Pick<RepoState, 'branch' | 'head'>): Promise<void> {
  if (branch) await git(place, ['symbolic-ref', 'HEAD', branch]);
  else if (head) await git(place, ['update-ref', '--no-deref', 'HEAD', head]);
}

async function replaceRefs(place: GitPlace, refs: RepoState['refs']): Promise<void> {
  const stale = (await gitLines(place, ['for-each-ref', '--format=%(refname)'])).filter((name) => !(name in refs));
  // Apart, since one transaction can't both delete `a` and create `a/b`.
  if (stale.length > 0) await git(place, ['update-ref', '--stdin'], asLines(stale.map((name) => `delete ${name}`)));
  await git(
    place,
    ['update-ref', '--stdin'],
    asLines(Object.entries(refs).map(([name, oid]) => `update ${name} ${oid}`)),
  );
}

function describe(checkpoint: Checkpoint | undefined, path: string) {
  const number = checkpoint?.manifest.repos.findIndex((repo) => repo.path === path) ?? -1;
  const state = checkpoint?.manifest.repos[number];
  if (!checkpoint || !state) return undefined;
  return { number, state, index: indexOf(checkpoint, number), files: subtree(checkpoint.state, String(number)) };
}

async function restoreRepo(
  store: Store,
  root: string,
  path: string,
  checkpoint: Checkpoint,
  previous?: Checkpoint,
): Promise<void> {
  const place = { cwd: join(root, path) };
  const gitFolder = join(place.cwd, '.git');
  const now = describe(checkpoint, path);
  const before = (await exists(gitFolder)) ? describe(previous, path) : undefined;
  if (!now) return;
  const { state, index, files } = now;
  const same = (pick: (repo: RepoState) => unknown): boolean =>
    JSON.stringify(before && pick(before.state)) === JSON.stringify(pick(state));
  if (
    before &&
    same((repo) => repo) &&
    diffTrees(before.index, index).length + diffTrees(before.files, files).length === 0
  )
    return;

  if (!before) {
    await rm(gitFolder, { recursive: true, force: true });
    await mkdir(place.cwd, { recursive: true });
    await initRepo(place.cwd, store.format);
  }
  // The set-up command may have added settings of its own.
  const settings = (repo: RepoState): RepoState['config'] => [...repo.config, ...standInSettings(repo)];
  if (!same(settings)) await writeFile(join(gitFolder, 'config'), configFile(settings(state), store.format));
  await writeStandIn(gitFolder, state);
  const staged = [...index.values()].filter((entry) => entry.mode !== MODE.submodule);
  const wanted = [
    ...historyTips([state]),
    ...state.filtered.map(({ raw }) => raw),
    ...(staged.length > 0 ? [await git(store, ['rev-parse', `${checkpoint.id}:index/${now.number}`])] : []),
  ];
  const had = before && same((repo) => repo.shallow) ? historyTips([before.state]) : [];
  await copyObjects(store, state, join(gitFolder, 'objects'), wanted, had);

  await Promise.all(
    [...OPERATION_FILES, 'shallow'].map((name) => rm(join(gitFolder, name), { recursive: true, force: true })),
  );
  if (state.shallow.length > 0) await writeFile(join(gitFolder, 'shallow'), asLines(state.shallow));
  for (const [name, { oid }] of files) await replaceFile(join(gitFolder, name), [await readBlob(store, oid)], 0o644);
  await replaceRefs(place, state.refs);
  await setHead(place, state);
  for (const [key, { mode }] of index)
    if (mode === MODE.submodule) await makeParents(place.cwd, `${key.slice(2)}/.git`);
  await writeIndex(place, state, index);
  await tryGit(place, ['update-index', '-q', '--unmerged', '--refresh']);
}

/**
 * Gives a sandbox's repos the checkpoint's history, refs, index and operation under way. The working tree's files
 * must be in place. Settings and an operation's files can name commands to run, so a sandbox's never come through here.
 */
export async function restoreRepos(
  store: Store,
  root: string,
  checkpoint: Checkpoint,
  previous?: Checkpoint,
  only?: string[],
): Promise<void> {
  const isSame = previous?.index === checkpoint.index && previous.state === checkpoint.state;
  if (isSame && JSON.stringify(previous.manifest.repos) === JSON.stringify(checkpoint.manifest.repos)) return;
  for (const { path } of previous?.manifest.repos ?? []) {
    if (!describe(checkpoint, path)) await rm(join(root, path, '.git'), { recursive: true, force: true });
  }
  // Inner ones first, so that the index of the one around them finds them whole.
  for (const path of only ?? checkpoint.manifest.repos.map((repo) => repo.path).reverse())
    await restoreRepo(store, root, path, checkpoint, previous);
}
