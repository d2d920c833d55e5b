import { createWriteStream, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { MODE, type TreeChange, type TreeEntry } from '../../shared/model/tree';
import { collect } from '../system/byte-reader';
import { falseIfRefused, permissionsOf, readLinkTarget, requireSafePaths, SMALL_FILE } from './apply';
import { onDisk } from './git/path-bytes';
import { readBlobs, type Store } from './store';

/**
 * `applyChanges` for an empty folder, several times faster: with nothing to lose, files are written straight to their
 * places. Returns the paths that this disk refused.
 */
export async function fillEmptyFolder(store: Store, root: string, changes: readonly TreeChange[]): Promise<string[]> {
  requireSafePaths(changes);
  const files = changes.filter((change): change is TreeChange & { to: TreeEntry } => change.to !== undefined);
  const refused: string[] = [];
  const attempt = (path: string, write: () => void): void => {
    try {
      write();
    } catch (error) {
      if (!falseIfRefused(error)) refused.push(path);
    }
  };
  const folders = new Set(['']);
  const links = new Map<string, Buffer>();
  const oids = files.map(({ to }) => to.oid);
  let position = 0;
  for await (const blob of readBlobs(store, oids)) {
    const { path, to } = files[position] as (typeof files)[number];
    position++;
    const folder = path.slice(0, Math.max(0, path.lastIndexOf('/')));
    if (!folders.has(folder)) attempt(path, () => mkdirSync(onDisk(root, folder), { recursive: true }));
    folders.add(folder);
    const mode = permissionsOf(to.mode);
    if (to.mode === MODE.symlink) links.set(path, await readLinkTarget(blob));
    else if (blob.size <= SMALL_FILE) {
      const bytes = await collect(blob);
      attempt(path, () => writeFileSync(onDisk(root, path), bytes, { flag: 'wx', mode }));
    } else {
      const isWritten = await pipeline(blob, createWriteStream(onDisk(root, path), { flags: 'wx', mode })).then(
        () => true,
        falseIfRefused,
      );
      // The rest of this file is still in the way of the next.
      if (!isWritten) return [...refused, path];
    }
  }
  // Last, and after every folder, so that nothing is written through one.
  for (const [path, target] of links) attempt(path, () => symlinkSync(target, onDisk(root, path)));
  return [...new Set(refused)];
}
