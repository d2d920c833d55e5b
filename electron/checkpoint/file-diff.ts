// Differences as the user is shown them.
import { readFile, readlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { FileChange } from '../../shared/model/tree';
import { MEGABYTE } from '../../shared/text/quantities';
import type { FileDiff } from '../../shared/view/review-views';
import { GitError, gitRecords, tryGit } from './git/command';
import { onDisk } from './git/path-bytes';
import { objectSizes, readBlob, type Store, withScratch } from './store';
import { fileInspector } from './work-files';

const LARGEST_SHOWN = 8 * MEGABYTE;
const AS_BINARY = ['-c', `core.bigFileThreshold=${LARGEST_SHOWN}`];

/** One version of a file. Null if there is no such file. */
export type Version = { size: number; read: () => Promise<Buffer> } | null;

/** `path` begins with its part, such as `work/`. */
export async function versionInCheckpoint(store: Store, checkpoint: string, path: string): Promise<Version> {
  const [record = ''] = await gitRecords(store, ['ls-tree', '-z', checkpoint, '--', path]);
  const [, type, oid = ''] = record.split(/[ \t]/);
  if (type !== 'blob') return null;
  return { size: (await objectSizes(store, [oid])).get(oid) ?? 0, read: () => readBlob(store, oid) };
}

export async function versionOnDisk(root: string, path: string): Promise<Version> {
  const info = await fileInspector(root)(path);
  const file = onDisk(root, path);
  if (info?.isSymbolicLink()) return { size: info.size, read: () => readlink(file, 'buffer') };
  return info?.isFile() ? { size: info.size, read: () => readFile(file) } : null;
}

export async function fileDiff(store: Store, before: Version, after: Version): Promise<FileDiff> {
  const sizes = { bytesBefore: before?.size ?? null, bytesAfter: after?.size ?? null };
  if (Math.max(before?.size ?? 0, after?.size ?? 0) > LARGEST_SHOWN) return { ...sizes, kind: 'too large', hunks: '' };
  return withScratch(store, async (folder) => {
    for (const [name, version] of Object.entries({ before, after }))
      await writeFile(join(folder, name), (await version?.read()) ?? '');
    const args = ['diff', '--no-index', '--no-color', '--no-ext-diff', '--no-textconv', '--', 'before', 'after'];
    const exit = await tryGit({ ...store, cwd: folder }, args);
    if (exit.code > 1) throw new GitError(args, exit);
    const patch = exit.stdout.toString();
    const start = patch.search(/^@@ /m);
    if (start >= 0) return { ...sizes, kind: 'text', hunks: patch.slice(start) };
    return { ...sizes, kind: /^Binary files/m.test(patch) ? 'binary' : 'text', hunks: '' };
  });
}

const CHANGES: Partial<Record<string, FileChange['change']>> = { A: 'added', D: 'deleted' };

/** The files that differ between two checkpoints, with their paths in them, and the lines that were added and removed. */
export async function diffSummary(
  store: Store,
  before: string,
  after: string,
): Promise<{ files: FileChange[]; addedLines: number; removedLines: number }> {
  const diff = (format: string): Promise<string[]> =>
    gitRecords(store, [
      ...AS_BINARY,
      'diff-tree',
      '-r',
      '-z',
      '--no-renames',
      format,
      before,
      after,
      '--',
      'work',
      'folders',
    ]);
  const [names, counts] = await Promise.all([diff('--name-status'), diff('--numstat')]);
  const files: FileChange[] = [];
  for (let at = 0; at < names.length; at += 2)
    files.push({ path: names[at + 1] ?? '', change: CHANGES[names[at] ?? ''] ?? 'modified' });
  // A binary file has dashes for its counts.
  const sum = (column: number): number =>
    counts.reduce((total, line) => total + (Number(line.split('\t')[column]) || 0), 0);
  return { files, addedLines: sum(0), removedLines: sum(1) };
}
