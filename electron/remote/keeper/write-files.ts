import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import type { Tree, TreeChange } from '../../../shared/model/tree';
import { listSome } from '../../../shared/text/quantities';
import { applyChanges } from '../../checkpoint/apply';
import { fillEmptyFolder } from '../../checkpoint/fill-empty';
import type { Store } from '../../checkpoint/store';
import { entriesOnDisk } from '../../checkpoint/work-files';
import { listFolder } from '../../system/files';
import { removeFolder } from '../../system/remove-folder';

export async function emptyFolder(folder: string): Promise<void> {
  for (const name of await listFolder(folder)) await removeFolder(join(folder, name));
}

export function requireAll(missed: readonly string[]): void {
  if (missed.length === 0) return;
  const hint =
    'Names that differ only in case or accents can’t both exist on some disks. Rename one, or use another host.';
  throw new LidhopError(
    'bad_checkpoint',
    `These did not arrive exactly as they are on the laptop: ${listSome(missed)}.`,
    hint,
  );
}

/** Makes the laptop's changes, whatever the files hold now: the set-up command may have changed them since. */
export async function writeChanges(
  store: Store,
  root: string,
  changes: readonly TreeChange[],
  { isEmpty }: { isEmpty: boolean },
): Promise<void> {
  if (isEmpty && (await listFolder(root)).length === 0) return requireAll(await fillEmptyFolder(store, root, changes));
  const paths = changes.map(({ path }) => path);
  const actual: Tree = isEmpty ? new Map<never, never>() : await entriesOnDisk(store, root, paths);
  requireAll(
    await applyChanges(
      store,
      root,
      changes.map((change) => ({ ...change, from: actual.get(change.path) })),
    ),
  );
}
