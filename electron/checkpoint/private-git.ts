// A plain folder, or a repo with no commit, gets nothing of git's from Lidhop. What git needs to read it, and the
// commits that an agent makes in its sandbox, are kept in a bare repository beside its store.
import { join } from 'node:path';
import type { RepoState } from '../../shared/model/manifest';
import { GENERATED_PATTERNS } from '../../shared/rules/generated-files';
import { readText, writePrivateFile } from '../system/files';
import { asLines, type GitPlace } from './git/command';
import { listUntracked, readRepo, type RepoReading } from './read-repo';
import { openStore, privateGitFolder, type Store } from './store';

const GENERATED = asLines(GENERATED_PATTERNS);

export const privateExcludesFile = (store: Store): string => join(privateGitFolder(store), 'info', 'exclude');

/** Makes it if it is missing. Unlike a store, it obeys the user's own git settings, such as their ignore file. */
export async function openPrivateGit(store: Store): Promise<GitPlace & { env: Record<string, string> }> {
  const { cwd } = await openStore(privateGitFolder(store), store.format);
  const excludes = privateExcludesFile(store);
  // In a sandbox, the file also has what the laptop ignores.
  if (!(await readText(excludes))?.includes(GENERATED)) await writePrivateFile(excludes, GENERATED);
  return { cwd, env: { GIT_DIR: cwd } };
}

/** Reads a plain folder as a repo in which every file is untracked. */
export async function readPlainFolder(store: Store, root: string, mostFiles?: number): Promise<RepoReading> {
  const { env } = await openPrivateGit(store);
  const repo = await readRepo(root, '', { mostFiles, env: { ...env, GIT_WORK_TREE: root } });
  const config = repo.state.config.filter(([key]) => key.startsWith('user.'));
  const state: RepoState = { ...repo.state, isPlainFolder: true, branch: null, head: null, refs: {}, config };
  return { ...repo, state };
}

/** The repo, also ignoring what a plain folder does. Its own rules outrank those, and its settings are not touched. */
export async function ignoringGenerated(store: Store, repo: RepoReading, mostFiles?: number): Promise<RepoReading> {
  const { cwd } = await openPrivateGit(store);
  const inherited = (await readText(privateExcludesFile(store))) ?? '';
  const own = repo.stateFiles.get('info/exclude')?.toString() ?? '';
  const rules = own.includes(inherited) ? own : `${inherited}\n${own}`;
  const file = join(cwd, 'all-excludes');
  if ((await readText(file)) !== rules) await writePrivateFile(file, rules);
  const setting = { GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'core.excludesFile', GIT_CONFIG_VALUE_0: file };
  const place = { ...repo.place, env: { ...repo.place.env, ...setting } };
  const stateFiles = new Map(repo.stateFiles).set('info/exclude', Buffer.from(rules));
  return { ...repo, place, stateFiles, ...(await listUntracked(place, mostFiles)) };
}
