// The extra folders in a sandbox: filling them, and saying what its checkpoints take of them.
import { mkdir, rm } from 'node:fs/promises';
import { relative } from 'node:path';
import { joinPath } from '../../../shared/model/repo-path';
import { diffTrees } from '../../../shared/model/tree';
import { pathInSandbox } from '../../agents/path-in-sandbox';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { type ExtraFolder, extraFolderPaths, filesOfFolder } from '../../checkpoint/extra-folders';
import { listFolderFiles } from '../../checkpoint/folder-listing';
import { hasGitFiles } from '../../checkpoint/git/plain-folders';
import { ignoredPaths } from '../../checkpoint/survey';
import { lstatIfExists, relativeInside } from '../../system/files';
import type { Keeper } from './keeper';
import { isWorthTaking } from './leftovers';
import { emptyFolder, writeChanges } from './write-files';

/** The folder may be a mount, which can't be removed. A symlink that an agent left in its place is not followed. */
async function makeEmpty(root: string): Promise<void> {
  if ((await lstatIfExists(root))?.isDirectory() === false) await rm(root);
  await mkdir(root, { recursive: true });
  await emptyFolder(root);
}

export async function clearDroppedFolders(keeper: Keeper, earlier: Checkpoint, next: Checkpoint): Promise<void> {
  for (const path of extraFolderPaths(earlier))
    if (!extraFolderPaths(next).includes(path)) await makeEmpty(pathInSandbox(keeper, path));
}

export async function fillExtraFolders(
  keeper: Keeper,
  next: Checkpoint,
  previous: Checkpoint | undefined,
): Promise<void> {
  for (const path of extraFolderPaths(next)) {
    const root = pathInSandbox(keeper, path);
    const isNew = !extraFolderPaths(previous).includes(path);
    // Whatever is there would come home as the agent's work.
    if (isNew) await makeEmpty(root);
    const changes = diffTrees(filesOfFolder(isNew ? undefined : previous, path), filesOfFolder(next, path));
    await writeChanges(keeper.store, root, changes, { isEmpty: isNew });
  }
}

export interface SandboxFolders {
  extraFolders: ExtraFolder[];
  /** What the agent made in them that doesn't come home, from the repo's folder. */
  ignored: string[];
}

/** `laptopFiles` are the paths in the sandbox that are not the agent's work. */
export async function readExtraFolders(
  keeper: Keeper,
  base: Checkpoint,
  laptopFiles: readonly string[],
): Promise<SandboxFolders> {
  const { store, spec, layout } = keeper;
  const found: SandboxFolders = { extraFolders: [], ignored: [] };
  for (const path of extraFolderPaths(base)) {
    const root = pathInSandbox(keeper, path);
    const given = filesOfFolder(base, path);
    const alsoIgnore = laptopFiles.flatMap((file) => relativeInside(root, file) ?? []);
    const { parts } = await listFolderFiles(store, root, { mostFiles: spec.limits.files, isSandbox: true });
    const ignored = (await Promise.all(parts.map(ignoredPaths))).flat();
    for (const { place, state } of parts) if (await hasGitFiles(place.cwd)) ignored.push(joinPath(state.path, '.git/'));
    found.extraFolders.push({ path, inSandbox: { root, given, alsoTake: ignored.filter(isWorthTaking), alsoIgnore } });
    for (const name of ignored)
      if (!given.has(name) && !alsoIgnore.includes(name) && !isWorthTaking(name))
        found.ignored.push(`${relative(layout.repo, root)}/${name}`);
  }
  return found;
}
