import { isEnvFile } from '../../../shared/file-kinds';
import { diffTrees } from '../../../shared/tree';
import { type Capture, capture } from '../../git/capture';
import { type Checkpoint } from '../../git/checkpoint';
import { indexAt, repoIn } from '../../git/move-head';
import type { SideFile } from '../../git/side-files';
import { type Store } from '../../git/store';
import type { Settings } from '../store/settings';

export interface Sides {
  root: string;
  store: Store;
  settings: Settings;
  base: Checkpoint;
  remote: Checkpoint;
  /** Another computer handed it off, so this clone never had the base's uncommitted work. */
  isForeign: boolean;
}

/** The laptop as it is now, leaving out what a handoff would and what this one did. */
export function captureLocal(
  { root, store, settings, base }: Omit<Sides, 'remote' | 'isForeign'>,
  sideFiles: SideFile[] = [],
  also: Iterable<string> = [],
): Promise<Capture> {
  const left = new Map(
    base.manifest.leftBehind.map(({ path, reason }) => [path, reason === 'committed-env' ? 'env' : reason]),
  );
  const named = new Set(also);
  return capture({
    root,
    store,
    limits: settings.limits,
    sideFiles,
    earlier: base,
    alsoTake: [...base.work.keys(), ...named],
    leave({ path, tracked, size }) {
      if (named.has(path)) return null;
      if (left.has(path) || base.work.has(path)) return left.get(path) ?? null;
      return isEnvFile(path) ? 'env' : !tracked && size > settings.untrackedFileBytes ? 'large' : null;
    },
  });
}

export function gitStateChanged(base: Checkpoint, local: Checkpoint, path: string): boolean {
  const [was, is] = [repoIn(base, path), repoIn(local, path)];
  return (
    was?.head !== is?.head ||
    was?.branch !== is?.branch ||
    diffTrees(indexAt(base, path), indexAt(local, path)).length > 0
  );
}
