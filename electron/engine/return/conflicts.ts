// The conflicts that a return left, until the user has dealt with them.
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Conflicts } from '../../../shared/model/sandbox-record';
import { MEGABYTE } from '../../../shared/text/quantities';
import { CONFLICT_MARK } from '../../checkpoint/merge-text';
import { readRecord, recordEvent } from '../../store/records';
import { withRepoLock } from '../../store/repos';
import { mapLimited } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { lstatIfExists } from '../../system/files';
import type { Engine } from '../engine';

const LARGEST_READ = 8 * MEGABYTE;

async function isOpen(file: string, since: number): Promise<boolean> {
  const info = await lstatIfExists(file);
  // A file that is not there may be one that only the laptop deleted, so its absence decides nothing.
  if (!info || info.mtimeMs <= since) return true;
  return info.isFile() && info.size <= LARGEST_READ && (await readFile(file)).includes(CONFLICT_MARK);
}

/** A conflict counts as resolved once its file has been saved again, with no marks in it. */
export async function openConflicts(root: string | undefined, conflicts: Conflicts | undefined): Promise<string[]> {
  if (root === undefined || !conflicts) return [];
  const areOpen = await mapLimited(conflicts.paths, (path) =>
    isOpen(resolve(root, path), conflicts.at).catch(logIgnored('look at a file with a conflict')),
  );
  return conflicts.paths.filter((_, position) => areOpen[position] !== false);
}

export async function markConflictsResolved({ home }: Engine, id: string): Promise<void> {
  const record = await readRecord(home, id);
  if (record?.repo)
    await withRepoLock(home, record.repo.root, () => recordEvent(home, record, { type: 'conflicts resolved' }));
}
