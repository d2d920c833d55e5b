import { collect, limitBytes } from '../system/byte-reader';
import { gitStream } from './git/command';
import type { Store } from './store';

/** More than anyone reads, and than a window draws at once. */
const LONGEST_DIFF = 300 * 1024;

class TooLong extends Error {}

/** One file's unified diff between two checkpoints. `path` begins with its part, such as `work/`. Null if it is too long to show. */
export async function fileDiff(store: Store, before: string, after: string, path: string): Promise<string | null> {
  const args = ['-c', 'core.bigFileThreshold=8m', 'diff-tree', '-r', '-p', '--no-renames', before, after, '--', path];
  try {
    return (await collect(limitBytes(gitStream(store, args), LONGEST_DIFF, () => new TooLong()))).toString();
  } catch (error) {
    if (error instanceof TooLong) return null;
    throw error;
  }
}
