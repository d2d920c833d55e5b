// Sorts the files that a capture may take into those that it takes and those that stay behind.
import { accessSync, constants, type Stats } from 'node:fs';
import { hasCode } from '../../shared/model/errors';
import type { LeftBehind } from '../../shared/model/manifest';
import { baseName, isSafePath } from '../../shared/model/repo-path';
import { forEachInTurns } from '../system/async';
import { type FileInfo, fileInfoOf } from './file-ids';
import { onDisk } from './git/path-bytes';
import { aliasesAmong, fileInspectorSync } from './work-files';

export interface CandidateFile {
  path: string;
  tracked: boolean;
  size: number;
}

/** Why a path stays behind, or null if it travels. */
export type LeaveRule = (candidate: CandidateFile) => LeftBehind['reason'] | null;

/** Paths, each with its mode in git's index if it has one. */
export type Candidates = Map<string, string | undefined>;

export interface SortedFiles {
  taken: Map<string, FileInfo>;
  left: Map<string, LeftBehind>;
}

/**
 * Like `fileInspector`, but tells unreadable files. Unless `isThorough`, a world-readable file is assumed to be
 * readable.
 */
function readableInspector(root: string, isThorough: boolean): (path: string) => Stats | 'unreadable' | undefined {
  const inspect = fileInspectorSync(root);
  return (path) => {
    try {
      const info = inspect(path);
      if (info?.isFile() && (isThorough || (info.mode & 0o444) !== 0o444))
        accessSync(onDisk(root, path), constants.R_OK);
      return info;
    } catch (error) {
      if (hasCode(error, 'EACCES', 'EPERM')) return 'unreadable';
      throw error;
    }
  };
}

/** Why a file can't be in any checkpoint, whatever the user chose. */
function reasonToLeave(path: string, info: Stats | undefined): LeftBehind['reason'] | null {
  if (!info) return null;
  if (!info.isFile() && !info.isSymbolicLink()) return 'special-file';
  const isLinkedModules = info.isSymbolicLink() && baseName(path).toLowerCase() === '.gitmodules';
  return isSafePath(path) && !isLinkedModules ? null : 'unsafe-name';
}

/** `unreadable` has the folders that git could not look into. */
export async function sortCandidates(
  root: string,
  candidates: Candidates,
  { unreadable, leave, isThorough }: { unreadable: readonly string[]; leave?: LeaveRule; isThorough: boolean },
): Promise<SortedFiles> {
  const inspect = readableInspector(root, isThorough);
  const taken = new Map<string, FileInfo>();
  const left = new Map<string, LeftBehind>(unreadable.map((path) => [path, { path, reason: 'unreadable' }]));
  await forEachInTurns([...candidates.keys()].sort(), (path) => {
    const info = inspect(path);
    const tracked = candidates.get(path) !== undefined;
    if (info === 'unreadable') return void left.set(path, { path, reason: info });
    if (info?.isDirectory() || (!info && !tracked)) return;
    const reason = reasonToLeave(path, info) ?? leave?.({ path, tracked, size: info?.size ?? 0 });
    if (reason) left.set(path, { path, reason });
    else if (info) taken.set(path, fileInfoOf(info));
  });
  for (const alias of await aliasesAmong(root, taken.keys())) taken.delete(alias);
  return { taken, left };
}
