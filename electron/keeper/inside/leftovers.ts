import { readdir, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { isEnvFile } from '../../../shared/file-kinds';
import { type Leftovers, LONGEST_LEFTOVER_PATH, MOST_LEFTOVERS } from '../../../shared/leftovers';
import { clip } from '../../../shared/plain-text';
import { isWithin } from '../../../shared/repo-path';
import type { Capture } from '../../git/capture';
import { tryGit } from '../../git/command';
import { onDisk } from '../../git/path-bytes';
import type { RepoReading } from '../../git/read-repo';
import { ignoredPaths } from '../../git/survey';
import { linkedWorktrees } from '../../git/worktrees';
import { ignore, mapLimited } from '../../system/async';
import { lstatIfExists, relativeInside } from '../../system/files';
import type { Keeper } from './keeper';

// What the agent has made that an ordinary checkpoint would miss.

/** A huge folder outside the repo is named by its first files, and not searched to its end. */
const MOST_SEARCHED = 20_000;

const workBeganFile = ({ layout }: Keeper): string => join(layout.keeper, 'work-began');

/** Files from before this are the set-up command's, or an earlier handoff's. */
export async function noteWorkBegins(keeper: Keeper): Promise<void> {
  if (!(await lstatIfExists(workBeganFile(keeper)))) await writeFile(workBeganFile(keeper), '');
}

export const forgetWorkBegan = (keeper: Keeper): Promise<void> => rm(workBeganFile(keeper), { force: true });

/** `fallback` is a file from the time of the handoff, for a sandbox that an earlier release started. */
export async function workBeganAt(keeper: Keeper, fallback: string): Promise<number> {
  return ((await lstatIfExists(workBeganFile(keeper))) ?? (await lstatIfExists(fallback)))?.mtimeMs ?? 0;
}

/** Ignored files and folders that have changed since `since`, other than those that hold a captured worktree. */
export async function newIgnoredPaths(root: string, repos: readonly RepoReading[], since: number): Promise<string[]> {
  const paths = (await Promise.all(repos.map(ignoredPaths))).flat();
  const infos = await mapLimited(paths, (path) => lstatIfExists(onDisk(root, path)).catch(ignore));
  const holdsRepo = (path: string): boolean => repos.some(({ state }) => isWithin(path.replace(/\/$/, ''), state.path));
  return paths.filter((path, position) => (infos[position]?.ctimeMs ?? 0) >= since && !holdsRepo(path));
}

/** An ignored `.env` that the agent wrote is work, unlike a build, so it is taken. */
export const isWorthTaking = (path: string): boolean => !path.endsWith('/') && isEnvFile(path);

async function worktreesOutside(root: string, repos: readonly RepoReading[]): Promise<string[]> {
  const folders = await Promise.all([...new Set(repos.map((repo) => repo.commonFolder))].map(linkedWorktrees));
  return folders.flat().filter((folder) => relativeInside(root, folder) === null);
}

/** A branch's commits come home with the repo's refs. Uncommitted changes and a detached HEAD do not. */
async function holdsOwnWork(cwd: string): Promise<boolean> {
  const { code, stdout } = await tryGit({ cwd }, ['status', '--porcelain', '--branch']);
  return code !== 0 || !/^## (?!HEAD \(no branch\)).*\n$/.test(stdout.toString());
}

async function newFilesAround({ layout }: Keeper, skipped: readonly string[], since: number): Promise<string[]> {
  const folders = layout.around ? [layout.around.folder] : [];
  const own = [
    layout.repo,
    layout.home,
    layout.agentHome,
    layout.keeper,
    ...(layout.around?.skipped ?? []),
    ...skipped,
  ];
  const found: string[] = [];
  let searched = 0;
  for (const folder of folders) {
    for (const entry of (await readdir(folder, { withFileTypes: true }).catch(() => void found.push(folder))) ?? []) {
      const path = join(folder, entry.name);
      if (own.includes(path)) continue;
      if (++searched > MOST_SEARCHED || found.length >= MOST_LEFTOVERS) return found.length > 0 ? found : [folder];
      if (entry.isDirectory()) folders.push(path);
      else if (((await lstatIfExists(path).catch(ignore))?.ctimeMs ?? since) >= since) found.push(path);
    }
  }
  return found;
}

export interface LeftoverFacts {
  capture: Capture;
  damaged: Iterable<string>;
  ignored: string[];
  since: number;
}

export async function findLeftovers(
  keeper: Keeper,
  { capture, damaged, ignored, since }: LeftoverFacts,
): Promise<Leftovers> {
  const { repo } = keeper.layout;
  const { work: files, manifest } = capture.checkpoint;
  const worktrees = await worktreesOutside(repo, capture.repos);
  const areAtWork = await mapLimited(worktrees, holdsOwnWork, 4);
  const outside = [
    ...worktrees.filter((_, position) => areAtWork[position]),
    ...(await newFilesAround(keeper, worktrees, since)),
  ];
  const work: Leftovers['work'] = [
    ...Array.from(damaged, (path) => ({ path, reason: 'damaged' as const })),
    ...manifest.leftBehind.flatMap(({ path, reason }) =>
      reason === 'unreadable' || reason === 'unsafe-name' ? { path, reason } : [],
    ),
    ...outside.map((path) => ({ path: relative(repo, path), reason: 'outside' as const })),
  ];
  const short = (path: string): string => clip(path, LONGEST_LEFTOVER_PATH);
  return {
    work: work.slice(0, MOST_LEFTOVERS).map(({ path, reason }) => ({ path: short(path), reason })),
    ignored: ignored
      .filter((path) => !files.has(path))
      .slice(0, MOST_LEFTOVERS)
      .map(short),
  };
}
