import * as z from 'zod';
import { clip } from '../text/plain-text';

export const MODE = { file: '100644', executable: '100755', symlink: '120000', submodule: '160000' } as const;

export interface TreeEntry {
  mode: string;
  oid: string;
}

/** Files by path. Folders are implied. */
export type Tree = Map<string, TreeEntry>;

export interface TreeChange {
  path: string;
  from?: TreeEntry;
  to?: TreeEntry;
}

export interface FileChange {
  path: string;
  change: 'added' | 'modified' | 'deleted';
}

const MOST_NAMED_FILES = 20;
const LONGEST_NAMED_PATH = 300;

/** How many files differ between two trees, and the first of them. It comes from a sandbox, and is not trusted. */
export const changedFilesSchema = z.object({
  count: z.number().int().nonnegative(),
  paths: z.array(z.string().max(LONGEST_NAMED_PATH)).max(MOST_NAMED_FILES),
});
export type ChangedFiles = z.infer<typeof changedFilesSchema>;

export function sameEntry(a: TreeEntry | undefined, b: TreeEntry | undefined): boolean {
  return a?.oid === b?.oid && a?.mode === b?.mode;
}

export function diffTrees(before: Tree, after: Tree): TreeChange[] {
  const changes: TreeChange[] = [];
  if (before === after) return changes;
  let inBoth = 0;
  for (const [path, from] of before) {
    const to = after.get(path);
    if (to) inBoth++;
    if (!sameEntry(from, to)) changes.push({ path, from, to });
  }
  if (inBoth < after.size) for (const [path, to] of after) if (!before.has(path)) changes.push({ path, to });
  return changes.sort((a, b) => (a.path < b.path ? -1 : 1));
}

export function changedFilesBetween(before: Tree, after: Tree): ChangedFiles {
  const changes = diffTrees(before, after);
  const paths = changes.slice(0, MOST_NAMED_FILES).map(({ path }) => clip(path, LONGEST_NAMED_PATH));
  return { count: changes.length, paths };
}

export function describeChange({ path, from, to }: TreeChange): FileChange {
  if (!from) return { path, change: 'added' };
  return { path, change: to ? 'modified' : 'deleted' };
}

/** The entries under `folder`, with paths relative to it. */
export function subtree(tree: Tree, folder: string): Tree {
  const prefix = `${folder}/`;
  const entries: Tree = new Map();
  for (const [path, entry] of tree) if (path.startsWith(prefix)) entries.set(path.slice(prefix.length), entry);
  return entries;
}
