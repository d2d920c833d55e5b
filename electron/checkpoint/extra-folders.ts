// The other folders that an agent works in, such as those of `--add-dir`. A checkpoint holds their files, and no git state.
import type { Manifest } from '../../shared/model/manifest';
import { treePathOf } from '../../shared/model/repo-path';
import { subtree, type Tree } from '../../shared/model/tree';
import { type LeaveRule, sortCandidates, type SortedFiles } from './candidates';
import type { Checkpoint } from './checkpoint';
import { type FileInfo, storeFiles } from './file-ids';
import { type FolderListing, listFolderFiles } from './folder-listing';
import { blobId, type Store } from './store';

export interface ExtraFolder {
  /** Its path on the laptop. */
  path: string;
  leave?: LeaveRule;
  /** Only in a sandbox. */
  inSandbox?: {
    root: string;
    /** The files that it was given. They are taken even where git ignores them, and so are `alsoTake`. */
    given: Tree;
    alsoTake: readonly string[];
    alsoIgnore: readonly string[];
  };
}

export const extraFolderPaths = (checkpoint: Checkpoint | undefined): string[] =>
  checkpoint?.manifest.extraFolders?.map(({ path }) => path) ?? [];

/** One extra folder's files, by their paths inside it. */
export const filesOfFolder = (checkpoint: Checkpoint | undefined, path: string): Tree =>
  subtree(checkpoint?.folders ?? (new Map() as Tree), treePathOf(path));

/** What would be taken of a folder. This reads no file's contents. */
export async function inspectExtraFolder(
  store: Store,
  { path, leave, inSandbox }: ExtraFolder,
  { mostFiles, isThorough }: { mostFiles: number; isThorough: boolean },
): Promise<SortedFiles & Pick<FolderListing, 'parts'>> {
  const root = inSandbox?.root ?? path;
  const isSandbox = inSandbox !== undefined;
  const { candidates, unreadable, parts } = await listFolderFiles(store, root, { mostFiles, isSandbox });
  if (inSandbox && parts.length > 0) {
    for (const name of [...inSandbox.given.keys(), ...inSandbox.alsoTake]) candidates.set(name, undefined);
    for (const name of inSandbox.alsoIgnore) candidates.delete(name);
  }
  return { ...(await sortCandidates(root, candidates, { unreadable, leave, isThorough })), parts };
}

/** Puts files that lie outside the repo in the store. */
export async function storeFolderFiles(
  store: Store,
  root: string,
  files: ReadonlyMap<string, FileInfo>,
  cache: { trustCache: boolean; inspectedAt: number },
): Promise<Tree> {
  const cacheName = `file-ids.v2.${blobId(store.format, Buffer.from(root))}.json`;
  const oids = await storeFiles(store, root, files, { ...cache, cacheName });
  return new Map(Array.from(files, ([name, info]) => [name, { mode: info.mode, oid: oids.get(name) ?? '' }]));
}

interface FolderCaptureOptions {
  mostFiles: number;
  trustCache: boolean;
  /** Throws if the files found so far are too much, before they are stored. */
  checkSize: (sizes: ReadonlyMap<string, number>) => void;
}

export async function captureExtraFolders(
  store: Store,
  folders: readonly ExtraFolder[],
  { mostFiles, trustCache, checkSize }: FolderCaptureOptions,
): Promise<{ files: Tree; sizes: Map<string, number>; listed: NonNullable<Manifest['extraFolders']> }> {
  const files: Tree = new Map();
  const sizes = new Map<string, number>();
  const listed = [];
  for (const folder of folders) {
    const { path, inSandbox } = folder;
    const inTree = (name: string): string => `${treePathOf(path)}/${name}`;
    const inspectedAt = Date.now();
    const { taken, left } = await inspectExtraFolder(store, folder, { mostFiles, isThorough: !trustCache });
    for (const [name, { size }] of taken) sizes.set(inTree(name), size);
    checkSize(sizes);
    const stored = await storeFolderFiles(store, inSandbox?.root ?? path, taken, { trustCache, inspectedAt });
    for (const [name, entry] of stored) files.set(inTree(name), entry);
    // A file that can't be read must not look deleted.
    for (const [name, entry] of inSandbox?.given ?? [])
      if (left.get(name)?.reason === 'unreadable') files.set(inTree(name), entry);
    listed.push({ path, leftBehind: [...left.values()] });
  }
  return { files, sizes, listed };
}
