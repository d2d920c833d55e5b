// The side files that are named by their path on the laptop (agents/laptop-paths.ts), as the sandbox holds them.
import { mkdir, readlink, rm, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { asPosixPath, joinPath, parentsOf, treePathOf } from '../../../shared/model/repo-path';
import { movedSessions } from '../../../shared/model/spec';
import type { Tree } from '../../../shared/model/tree';
import { laptopPathOf } from '../../agents/laptop-paths';
import { pathInSandbox } from '../../agents/path-in-sandbox';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { extraFolderPaths } from '../../checkpoint/extra-folders';
import { logIgnored } from '../../system/debug-log';
import { lstatIfExists, relativeInside } from '../../system/files';
import type { Keeper } from './keeper';

const laptopPaths = ({ manifest }: Checkpoint): string[] =>
  Object.keys(manifest.files).flatMap((name) => laptopPathOf(name) ?? []);

/** Whether the repo or an extra folder has this file of the sandbox, or a symlink on the way to it. No side file goes there. */
export function isWorkFile(keeper: Keeper, checkpoint: Checkpoint, path: string): boolean {
  const has = (tree: Tree, folder: string, root: string): boolean => {
    const inner = relativeInside(root, path);
    return inner !== null && [...parentsOf(inner), inner].some((each) => tree.has(joinPath(folder, each)));
  };
  return (
    has(checkpoint.work, '', keeper.layout.repo) ||
    extraFolderPaths(checkpoint).some((folder) =>
      has(checkpoint.folders, treePathOf(folder), pathInSandbox(keeper, folder)),
    )
  );
}

/** Where the checkpoint's laptop files are in the sandbox. They are not the agent's work. */
export const placedLaptopFiles = (keeper: Keeper, checkpoint: Checkpoint): string[] =>
  laptopPaths(checkpoint)
    .map((path) => pathInSandbox(keeper, path))
    .filter((path) => !isWorkFile(keeper, checkpoint, path));

/**
 * The targets of the symlinks, by their paths in the sandbox's home, each folder before what is in it. Files are linked one by one, so that what a tool writes
 * beside them, as in `~/.config`, stays in that home.
 */
function homeLinks(keeper: Keeper, checkpoint: Checkpoint): Map<string, string> {
  const { spec } = keeper;
  const links = new Map<string, string>();
  if (spec.laptopHome === undefined) return links;
  const folders = [
    spec.repo,
    ...movedSessions(spec).map(({ agentHome }) => agentHome),
    ...extraFolderPaths(checkpoint),
  ];
  for (const path of [...folders, ...laptopPaths(checkpoint)].map(asPosixPath).sort()) {
    const inner = relativeInside(asPosixPath(spec.laptopHome), path);
    if (inner) links.set(inner, pathInSandbox(keeper, path));
  }
  return links;
}

/** Makes what is under the laptop's home reachable as `~/…`. Whatever the sandbox's home already has there stays. */
export async function linkIntoHome(keeper: Keeper, checkpoint: Checkpoint): Promise<void> {
  const linked = new Set<string>();
  for (const [inner, target] of homeLinks(keeper, checkpoint)) {
    if (parentsOf(inner).some((folder) => linked.has(folder))) continue;
    const link = join(keeper.layout.home, inner);
    const present = await lstatIfExists(link);
    // A program may have made a real `~/.codex` already. The files in it are then linked one by one.
    if (!present?.isDirectory()) linked.add(inner);
    if (present) continue;
    await mkdir(dirname(link), { recursive: true })
      .then(() => symlink(target, link))
      .catch(logIgnored(`link ${link}`));
  }
}

/** Removes the links that `earlier` had and `next` has not. */
export async function unlinkFromHome(keeper: Keeper, earlier: Checkpoint, next: Checkpoint): Promise<void> {
  const kept = homeLinks(keeper, next);
  for (const [inner, target] of homeLinks(keeper, earlier)) {
    const link = join(keeper.layout.home, inner);
    if (kept.has(inner) || !(await lstatIfExists(link))?.isSymbolicLink()) continue;
    if ((await readlink(link)) === target) await rm(link);
  }
}
