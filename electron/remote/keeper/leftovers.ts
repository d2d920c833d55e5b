import { readdir, rm, utimes, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { type Leftovers, LONGEST_LEFTOVER_PATH, MOST_LEFTOVERS } from '../../../shared/model/leftovers';
import { isWithin } from '../../../shared/model/repo-path';
import { isEnvFile } from '../../../shared/rules/file-kinds';
import { clip } from '../../../shared/text/plain-text';
import { pathInSandbox } from '../../agents/path-in-sandbox';
import type { Capture } from '../../checkpoint/capture';
import { onDisk } from '../../checkpoint/git/path-bytes';
import type { OutsideWorktree } from '../../checkpoint/outside-worktrees';
import type { RepoReading } from '../../checkpoint/read-repo';
import { ignoredPaths } from '../../checkpoint/survey';
import { mapLimited } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { exists, lstatIfExists, unlessMissing } from '../../system/files';
import { agentHomes, type Keeper } from './keeper';

// What the agent has made that an ordinary checkpoint would miss.

/** A huge folder outside the repo is named by its first files, and not searched to its end. */
const MOST_SEARCHED = 20_000;

const workBeganFile = ({ layout }: Keeper): string => join(layout.keeper, 'work-began');

export const hasWorkBegun = async (keeper: Keeper): Promise<boolean> =>
  (await lstatIfExists(workBeganFile(keeper))) !== undefined;

/** Marks the time at which the agent first starts. Files from before then are the set-up command's, or an earlier handoff's. */
export async function noteWorkBegins(keeper: Keeper): Promise<void> {
  if (!(await hasWorkBegun(keeper))) await writeFile(workBeganFile(keeper), '');
}

/** Returns whether the time had been noted. It hasn't in a sandbox that an earlier release started. */
export async function forgetWorkBegan(keeper: Keeper): Promise<boolean> {
  return (await unlessMissing(rm(workBeganFile(keeper)).then(() => true))) ?? false;
}

/** `fallback` is a file from the time of the handoff, for a sandbox that an earlier release started. */
export async function workBeganAt(keeper: Keeper, fallback: string): Promise<number> {
  const noted = await lstatIfExists(workBeganFile(keeper));
  if (noted) return noted.mtimeMs;
  const at = (await lstatIfExists(fallback))?.mtime ?? new Date(0);
  await noteWorkBegins(keeper);
  await utimes(workBeganFile(keeper), at, at);
  return at.getTime();
}

/** Ignored files and folders that have changed since `since`, other than those that hold a captured worktree. */
export async function newIgnoredPaths(root: string, repos: readonly RepoReading[], since: number): Promise<string[]> {
  const paths = (await Promise.all(repos.map(ignoredPaths))).flat();
  const infos = await mapLimited(paths, (path) =>
    lstatIfExists(onDisk(root, path)).catch(logIgnored('read an ignored path’s time')),
  );
  const holdsRepo = (path: string): boolean => repos.some(({ state }) => isWithin(path.replace(/\/$/, ''), state.path));
  return paths.filter((path, position) => (infos[position]?.ctimeMs ?? 0) >= since && !holdsRepo(path));
}

/** An ignored `.env` that the agent wrote is work, unlike a build, so it is taken. */
export const isWorthTaking = (path: string): boolean => !path.endsWith('/') && isEnvFile(path);

/** New files in the lasting folders outside the repo, such as the one where a write to `../` lands. */
async function newFilesAround({ layout }: Keeper, skipped: readonly string[], since: number): Promise<string[]> {
  const { laptop } = layout;
  const roots = [...new Set([layout.around?.folder ?? [], laptop.folder, laptop.samePaths].flat())];
  const own = new Set([
    // These are the same folders a second time.
    ...laptop.samePaths.map((path) => join(laptop.folder, path)),
    layout.repo,
    layout.home,
    ...agentHomes({ layout }),
    layout.keeper,
    ...(layout.around?.skipped ?? []),
    ...skipped,
  ]);
  const folders = roots.filter((root) => !own.has(root));
  const newPaths: string[] = [];
  let searched = 0;
  for (const folder of folders) {
    if (folder === laptop.folder && !(await exists(folder))) continue;
    const entries = await readdir(folder, { withFileTypes: true }).catch(logIgnored('list a folder outside the repo'));
    // What can't be read may hold work, so it counts as new.
    if (!entries) newPaths.push(folder);
    for (const entry of entries ?? []) {
      const path = join(folder, entry.name);
      if (own.has(path) || roots.includes(path) || entry.name === '__pycache__') continue;
      searched++;
      if (searched > MOST_SEARCHED || newPaths.length >= MOST_LEFTOVERS)
        return newPaths.length > 0 ? newPaths : [folder];
      if (entry.isDirectory()) {
        folders.push(path);
        continue;
      }
      const info = await lstatIfExists(path).catch(logIgnored('read the time of a file outside the repo'));
      if (!info || info.ctimeMs >= since) newPaths.push(path);
    }
  }
  return newPaths;
}

export interface LeftoverFacts {
  capture: Capture;
  damaged: Iterable<string>;
  ignored: string[];
  worktrees: OutsideWorktree[];
  /** The user's own files, such as a hook's script, which never come home. */
  laptopFiles: string[];
  since: number;
}

export async function findLeftovers(
  keeper: Keeper,
  { capture, damaged, ignored, worktrees, laptopFiles, since }: LeftoverFacts,
): Promise<Leftovers> {
  const { repo } = keeper.layout;
  const { work: files, manifest } = capture.checkpoint;
  const folders = worktrees.map(({ folder }) => folder);
  const extraFolders = (manifest.extraFolders ?? []).map(({ path, leftBehind }) => ({
    root: pathInSandbox(keeper, path),
    leftBehind,
  }));
  const leftBehind = [
    ...manifest.leftBehind,
    ...extraFolders.flatMap((folder) =>
      folder.leftBehind.map(({ path, reason }) => ({ path: `${relative(repo, folder.root)}/${path}`, reason })),
    ),
  ];
  const outside = [
    ...worktrees.flatMap(({ folder, isKept }) => (isKept ? [] : folder)),
    ...(await newFilesAround(keeper, [...folders, ...laptopFiles, ...extraFolders.map(({ root }) => root)], since)),
  ];
  const work: Leftovers['work'] = [
    ...Array.from(damaged, (path) => ({ path, reason: 'damaged' as const })),
    ...leftBehind.flatMap(({ path, reason }) =>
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
