// What the preview of a handoff says about its extra folders, and what the guard watches of them.
import { join } from 'node:path';
import { treePathOf } from '../../../shared/model/repo-path';
import { MODE } from '../../../shared/model/tree';
import { STAYS_BEHIND_REASONS } from '../../../shared/rules/file-kinds';
import { formatBytes, plural } from '../../../shared/text/quantities';
import type { Capture } from '../../checkpoint/capture';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { extraFolderPaths, filesOfFolder } from '../../checkpoint/extra-folders';
import { listFolderFiles } from '../../checkpoint/folder-listing';
import type { Store } from '../../checkpoint/store';
import { ignoredPaths } from '../../checkpoint/survey';

export interface FolderSurvey {
  extraFolders: { path: string; files: number; bytes: number }[];
  /** By their absolute paths. */
  staysBehind: { path: string; reason: string }[];
}

/** The contents' ids of the extra folders' regular files, by their absolute paths. */
export function extraFilesOf(checkpoint: Checkpoint): Map<string, string> {
  return new Map(
    extraFolderPaths(checkpoint).flatMap((folder) =>
      [...filesOfFolder(checkpoint, folder)]
        .filter(([, { mode }]) => mode !== MODE.symlink)
        .map(([name, { oid }]) => [join(folder, name), oid] as const),
    ),
  );
}

/** The absolute paths that a capture of these folders would look at now. */
export async function listExtraFiles(store: Store, folders: readonly string[], mostFiles: number): Promise<string[]> {
  const paths: string[] = [];
  for (const folder of folders)
    for (const name of (await listFolderFiles(store, folder, { mostFiles })).candidates.keys())
      paths.push(join(folder, name));
  return paths;
}

export const describeExtraFolder = ({ path, files, bytes }: FolderSurvey['extraFolders'][number]): string =>
  `The folder ${path} moves too (${plural(files, 'file')}, ${formatBytes(bytes)}), and the agent’s changes there come home.`;

export async function surveyExtraFolders({ checkpoint, store, folderSizes }: Capture): Promise<FolderSurvey> {
  const survey: FolderSurvey = { extraFolders: [], staysBehind: [] };
  for (const { path, leftBehind } of checkpoint.manifest.extraFolders ?? []) {
    const names = [...filesOfFolder(checkpoint, path).keys()];
    const bytes = names.reduce((sum, name) => sum + (folderSizes.get(`${treePathOf(path)}/${name}`) ?? 0), 0);
    survey.extraFolders.push({ path, files: names.length, bytes });
    const { parts } = await listFolderFiles(store, path, { mostFiles: Infinity });
    const ignored = (await Promise.all(parts.map(ignoredPaths))).flat();
    for (const { path: name, reason } of [
      ...leftBehind,
      ...ignored.map((one) => ({ path: one, reason: 'ignored' as const })),
    ])
      // The hints in brackets name flags that are for the repo's files.
      survey.staysBehind.push({ path: join(path, name), reason: STAYS_BEHIND_REASONS[reason].replace(/ \(--.*/, '') });
  }
  return survey;
}
