// Changes to extra folders, as a return and an undo both make them.
import { constants } from 'node:fs';
import { access } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import { describeChange, type FileChange, type Tree } from '../../../shared/model/tree';
import { applyChanges } from '../../checkpoint/apply';
import { sortCandidates, type SortedFiles } from '../../checkpoint/candidates';
import { storeFolderFiles } from '../../checkpoint/extra-folders';
import { packBlobs } from '../../checkpoint/pack';
import type { Store } from '../../checkpoint/store';
import { whilePinned } from '../../checkpoint/store-size';
import type { FolderStep, HistoryEntry } from '../../store/history-format';
import { logIgnored } from '../../system/debug-log';
import { lstatIfExists, realPathOrSame } from '../../system/files';
import { reverseFiles } from './undo-plan';

/** An extra folder's file is shown by its path from the repo, such as `../lib/a.ts`. */
export const pathFromRepo = (root: string, folder: string, path: string): string =>
  relative(root, join(folder, path)).split(sep).join('/');

export const describeFolderSteps = (root: string, steps: readonly FolderStep[] = []): FileChange[] =>
  steps.flatMap(({ path: folder, changes }) =>
    changes.map((change) => describeChange({ ...change, path: pathFromRepo(root, folder, change.path) })),
  );

/** The files that a return or an undo changed, as the user is shown them. */
export const describeEntryFiles = (root: string, { changes, folders }: HistoryEntry): FileChange[] => [
  ...changes.map(describeChange),
  ...describeFolderSteps(root, folders),
];

/** Whether the folder is still where it was sent from. It was sent by its real path, so no symlink leads to it. */
export async function canChangeFolder(folder: string): Promise<boolean> {
  const check = async (): Promise<boolean> => {
    if (!(await lstatIfExists(folder))?.isDirectory() || (await realPathOrSame(folder)) !== folder) return false;
    await access(folder, constants.W_OK);
    return true;
  };
  return (await check().catch(logIgnored(`look at ${folder}`))) ?? false;
}

/** Which of these paths hold a file that can be saved, and which hold something else. */
export const inspectPaths = (folder: string, paths: readonly string[]): Promise<SortedFiles> =>
  sortCandidates(folder, new Map(paths.map((path) => [path, undefined])), { unreadable: [], isThorough: true });

/** Saves what these paths hold now. `unsaved` has those that can't be saved, and so must not be overwritten. */
export function saveFolderFiles(
  store: Store,
  folder: string,
  paths: readonly string[],
): Promise<{ files: Tree; unsaved: string[] }> {
  return whilePinned(store, async () => {
    const { taken, left } = await inspectPaths(folder, paths);
    const files = await storeFolderFiles(store, folder, taken, { trustCache: false, inspectedAt: 0 });
    await packBlobs(
      store,
      Array.from(files.values(), ({ oid }) => oid),
    );
    return { files, unsaved: [...left.keys()] };
  });
}

/** Returns the steps as far as they were carried out, and the rest. */
export async function applyFolderSteps(
  store: Store,
  steps: readonly FolderStep[],
): Promise<{ done: FolderStep[]; skipped: FolderStep[] }> {
  const done: FolderStep[] = [];
  const skipped: FolderStep[] = [];
  for (const { path, changes } of steps) {
    const left = new Set(
      (await canChangeFolder(path)) ? await applyChanges(store, path, changes) : changes.map((change) => change.path),
    );
    done.push({ path, changes: changes.filter((change) => !left.has(change.path)) });
    skipped.push({ path, changes: changes.filter((change) => left.has(change.path)) });
  }
  return { done, skipped };
}

/** `reverseFiles` for the extra folders. The `edited` paths are from the repo. */
export async function reverseFolders(
  store: Store,
  root: string,
  entries: readonly HistoryEntry[],
): Promise<{ steps: FolderStep[]; edited: string[] }> {
  const all = entries.flatMap(({ folders = [] }) => folders);
  const steps: FolderStep[] = [];
  const edited: string[] = [];
  for (const folder of new Set(all.map(({ path }) => path))) {
    const own = all.filter(({ path }) => path === folder);
    const paths = own.flatMap(({ changes }) => changes.map(({ path }) => path));
    const isThere = await canChangeFolder(folder);
    const { files } = await saveFolderFiles(store, folder, isThere ? paths : []);
    const reversal = reverseFiles(own, files);
    steps.push({ path: folder, changes: reversal.changes });
    if (isThere) edited.push(...reversal.edited.map((path) => pathFromRepo(root, folder, path)));
  }
  return { steps, edited };
}
