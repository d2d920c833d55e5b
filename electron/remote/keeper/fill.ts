import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { SideFile } from '../../../shared/model/side-file';
import { movedSessions } from '../../../shared/model/spec';
import { diffTrees, sameEntry, type Tree } from '../../../shared/model/tree';
import type { ReceivedCheckpoint } from '../../../shared/protocol/calls';
import { HOME_PREFIX } from '../../agents/definition';
import { laptopPathOf } from '../../agents/laptop-paths';
import { belongsToSession } from '../../agents/later-sessions';
import { pathInSandbox } from '../../agents/path-in-sandbox';
import { WORKTREE_FOLDERS } from '../../agents/registry';
import { capture, type CaptureOptions, inspectRepo } from '../../checkpoint/capture';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { restoreRepos } from '../../checkpoint/restore';
import { sameSideFile, writeSideFile, writeWholeSideFiles } from '../../checkpoint/side-files';
import { collectGarbage } from '../../checkpoint/store-size';
import { entriesOnDisk } from '../../checkpoint/work-files';
import { linkedWorktrees } from '../../checkpoint/worktrees';
import { logIgnored } from '../../system/debug-log';
import { exists, listFolder, readText, relativeInside } from '../../system/files';
import { removeFolder } from '../../system/remove-folder';
import { clearDroppedFolders, fillExtraFolders } from './extra-folders';
import { agentHomes, commonGitFolder, type Keeper, mainGitFolder } from './keeper';
import { isWorkFile, linkIntoHome, unlinkFromHome } from './laptop-files';
import { forgetWorkBegan } from './leftovers';
import { adoptSessions, locateAgentFile } from './sessions';
import { emptyFolder, requireAll, writeChanges } from './write-files';

const USER_GIT_CONFIG = '.config/git/config';

/** Holds the id of the checkpoint that the sandbox was last filled with. */
export const lastFillFile = ({ layout }: Keeper): string => join(layout.keeper, 'last-fill');

/** Where a checkpoint's side file belongs in the sandbox, or null if it has no place here. */
export async function locate(keeper: Keeper, name: string): Promise<string | null> {
  const laptopPath = laptopPathOf(name);
  if (laptopPath) return pathInSandbox(keeper, laptopPath);
  if (name.startsWith(HOME_PREFIX)) return join(keeper.layout.home, name.slice(HOME_PREFIX.length));
  return locateAgentFile(keeper, name);
}

/** The worktrees inside the repo. Their folders are usually ignored, and their files are work all the same. */
export async function innerWorktrees(keeper: Keeper): Promise<string[]> {
  const { repo } = keeper.layout;
  const listed = (await linkedWorktrees(await commonGitFolder(keeper))).flatMap(
    (folder) => relativeInside(repo, folder) || [],
  );
  // git's list is gone if the agent has damaged or deleted .git.
  const unlisted: string[] = [];
  for (const folder of WORKTREE_FOLDERS) {
    for (const name of (await listFolder(join(repo, folder)).catch(logIgnored(`list ${folder}`))) ?? []) {
      const isLinked = await exists(join(repo, folder, name, '.git')).catch(logIgnored(`read a folder in ${folder}`));
      if (isLinked) unlisted.push(`${folder}/${name}`);
    }
  }
  return [...new Set([...listed, ...unlisted])];
}

/** For the repo as it is now. The paths of the `known` checkpoints are taken even where git ignores them. */
function optionsForDisk({ layout, store, spec }: Keeper, ...known: Checkpoint[]): CaptureOptions {
  return { root: layout.repo, store, limits: spec.limits, alsoTake: known.flatMap(({ work }) => [...work.keys()]) };
}

export async function onDiskNow(keeper: Keeper, known: Checkpoint): Promise<Checkpoint> {
  return (await capture(optionsForDisk(keeper, known))).checkpoint;
}

/** Removes the user's own files and the extra folders that no longer travel. */
async function removeDroppedFiles(keeper: Keeper, earlier: Checkpoint, next: Checkpoint): Promise<void> {
  for (const name of Object.keys(earlier.manifest.files)) {
    if (name in next.manifest.files || belongsToSession(keeper.spec.agent, name)) continue;
    const path = await locate(keeper, name);
    if (path && !isWorkFile(keeper, earlier, path)) await removeFolder(path);
  }
  await clearDroppedFolders(keeper, earlier, next);
  await unlinkFromHome(keeper, earlier, next);
}

/**
 * Clears what an earlier handoff left, and returns the files that remain. Ignored ones, such as installed packages,
 * stay: they are why a sandbox is worth reusing.
 */
async function clearForReuse(keeper: Keeper, next: Checkpoint): Promise<Tree> {
  const { layout } = keeper;
  for (const home of agentHomes(keeper)) await emptyFolder(home);
  // The worktrees have gone home, and what git ignores in them would be in the way of the next worktree of that name.
  // If a release that doesn't return worktrees ran the last handoff, they stay, and come with the next return.
  if (await forgetWorkBegan(keeper))
    for (const path of await innerWorktrees(keeper)) await removeFolder(join(layout.repo, path));
  const earlierId = await readText(lastFillFile(keeper));
  const earlier = earlierId
    ? await keeper.received.readNear(earlierId, next).catch(logIgnored('read the last handoff’s checkpoint'))
    : undefined;
  await (earlier ? removeDroppedFiles(keeper, earlier, next) : emptyFolder(layout.home));
  const remaining =
    earlier && (earlier.manifest.repos[0].isPlainFolder || (await exists(join(layout.repo, '.git'))))
      ? await inspectRepo(optionsForDisk(keeper, earlier, next)).catch(logIgnored('read what the last handoff left'))
      : undefined;
  if (!remaining) await emptyFolder(layout.repo);
  // The git folder of a repo that comes again is cleared as that is restored, which keeps its history.
  const comesAgain = (path: string): boolean =>
    next.manifest.repos.some((repo) => repo.path === path && !repo.isPlainFolder && repo.worktreeOf === undefined);
  for (const { path } of remaining?.manifest.repos ?? [])
    if (!comesAgain(path)) await removeFolder(join(layout.repo, path, '.git'));
  if (next.manifest.repos[0].worktreeOf !== null) await removeFolder(mainGitFolder(keeper));
  return remaining?.work ?? new Map();
}

async function writeSideFiles(keeper: Keeper, checkpoint: Checkpoint, previous: Checkpoint | undefined): Promise<void> {
  // First, so that a file that was included from under a linked folder lands in that folder.
  await linkIntoHome(keeper, checkpoint);
  const changed: SideFile[] = [];
  for (const name of Object.keys(checkpoint.manifest.files)) {
    const path = await locate(keeper, name);
    if (!path || isWorkFile(keeper, checkpoint, path)) continue;
    // The same name leads to another file once the standby is for another session.
    if (!(sameSideFile(previous, checkpoint, name) && (await exists(path)))) changed.push({ name, path });
  }
  const isGrowing = ({ name }: SideFile): boolean => belongsToSession(keeper.spec.agent, name);
  for (const file of changed.filter(isGrowing)) await writeSideFile(keeper.store, checkpoint, file, previous);
  await writeWholeSideFiles(
    keeper.store,
    checkpoint,
    changed.filter((file) => !isGrowing(file)),
  );
}

/** Makes the sandbox hold a checkpoint that it has received, and reads it back to be sure. */
export async function fill(keeper: Keeper, next: ReceivedCheckpoint, last: ReceivedCheckpoint | null): Promise<void> {
  const { store, layout, received } = keeper;
  const [checkpoint, previous] = await Promise.all([received.read(next), last ? received.read(last) : undefined]);
  // After the first fill, only what the laptop changed is touched: the set-up command has made files of its own by then.
  const before = previous?.work ?? (await clearForReuse(keeper, checkpoint));
  if (previous) await removeDroppedFiles(keeper, previous, checkpoint);
  const isIncluded = HOME_PREFIX + USER_GIT_CONFIG in checkpoint.manifest.files;
  const userConfigFile = isIncluded ? undefined : join(layout.home, USER_GIT_CONFIG);
  const fillRepo = async (): Promise<void> => {
    const changes = diffTrees(before, checkpoint.work);
    await writeChanges(store, layout.repo, changes, { isEmpty: before.size === 0 });
    const paths = changes.map(({ path }) => path);
    const [work] = await Promise.all([
      entriesOnDisk(store, layout.repo, paths),
      restoreRepos(store, layout.repo, checkpoint, { previous, mainGitFolder: mainGitFolder(keeper), userConfigFile }),
    ]);
    requireAll(paths.filter((path) => !sameEntry(work.get(path), checkpoint.work.get(path))));
    for (const { folder } of movedSessions(keeper.spec)) await mkdir(join(layout.repo, folder), { recursive: true });
  };
  await fillRepo();
  await fillExtraFolders(keeper, checkpoint, previous);
  // Some side files are inside those folders, so they come last.
  await writeSideFiles(keeper, checkpoint, previous);
  await adoptSessions(keeper, checkpoint.manifest);
  await writeFile(lastFillFile(keeper), next.checkpoint);
  // What earlier handoffs left in the store is no longer built on.
  if (!previous) await collectGarbage(store, () => Promise.resolve({ checkpoints: [checkpoint], blobs: [] }));
}
