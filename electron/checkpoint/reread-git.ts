// Brings a capture up to date with a git command, without searching the working tree.
import { isDeepStrictEqual } from 'node:util';
import { hasNoHistory, type LeftBehind } from '../../shared/model/manifest';
import { joinPath } from '../../shared/model/repo-path';
import { diffTrees, type Tree } from '../../shared/model/tree';
import type { Capture } from './capture';
import { filtersOf } from './filters';
import { collectIndexes, storeStateFiles } from './git-state';
import { readRepo, type RepoReading } from './read-repo';
import { noteWorktrees } from './read-repos';

/** These say which files git ignores, and how it reads them. */
const RULE_FILES = ['info/exclude', 'info/attributes', 'info/sparse-checkout'];

export interface GitChange {
  repos: RepoReading[];
  index: Tree;
  state: Tree;
  /** The paths whose index entries have changed. */
  paths: string[];
}

const hasSameRules = (a: RepoReading, b: RepoReading): boolean =>
  a.objectFolder === b.objectFolder &&
  isDeepStrictEqual(a.config, b.config) &&
  RULE_FILES.every((name) => isDeepStrictEqual(a.stateFiles.get(name), b.stateFiles.get(name)));

export function trackedPaths(repos: readonly RepoReading[]): Set<string> {
  const tracked = new Set<string>();
  for (const { state, index } of repos) for (const { path } of index) tracked.add(joinPath(state.path, path));
  return tracked;
}

/** Undefined if the command may have changed which files travel, or how. That takes a whole capture. */
export async function rereadGit(last: Capture, isSandbox: boolean): Promise<GitChange | undefined> {
  const { store, checkpoint } = last;
  const [top] = last.repos;
  if (!top || hasNoHistory(top.state) || last.repos.some(({ state }) => state.filtered.length > 0)) return undefined;
  const repos: RepoReading[] = [];
  for (const earlier of last.repos) {
    const repo = await readRepo(top.place.cwd, earlier.state.path, { isSandbox, others: earlier });
    if (!hasSameRules(earlier, repo) || hasNoHistory(repo.state)) return undefined;
    repos.push(repo);
  }
  noteWorktrees(repos);

  // A tracked file that stays behind travels as HEAD has it.
  const { leftBehind } = checkpoint.manifest;
  const left = new Map(
    leftBehind.map(({ path, reason }): [string, LeftBehind] => [
      path,
      { path, reason: reason === 'committed-env' ? 'env' : reason },
    ]),
  );
  const committed: Tree = new Map();
  const index = await collectIndexes(repos, left, committed);
  if (leftBehind.length > 0) {
    const were = trackedPaths(last.repos);
    const are = trackedPaths(repos);
    const isAsItWas = ({ path }: LeftBehind): boolean =>
      were.has(path) === are.has(path) && isDeepStrictEqual(committed.get(path), checkpoint.work.get(path));
    if (!leftBehind.every(isAsItWas)) return undefined;
  }

  const changes = diffTrees(checkpoint.index, index);
  const paths: string[] = [];
  for (const [number, repo] of repos.entries()) {
    const own = changes.flatMap(({ path }) => (path.startsWith(`${number}/`) ? path.slice(`${number}/0/`.length) : []));
    if ((await filtersOf(repo, own)).size > 0) return undefined;
    for (const path of own) paths.push(joinPath(repo.state.path, path));
  }
  return { repos, index, state: await storeStateFiles(store, repos), paths };
}
