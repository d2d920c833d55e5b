import type { SideFile } from '../../../shared/model/side-file';
import { diffTrees } from '../../../shared/model/tree';
import { isEnvFile } from '../../../shared/rules/file-kinds';
import { type Capture, capture, type CaptureOptions } from '../../checkpoint/capture';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { indexAt, repoIn } from '../../checkpoint/move-head';
import type { Store } from '../../checkpoint/store';
import { whilePinned } from '../../checkpoint/store-size';
import type { HistoryEntry } from '../../store/history-format';
import type { Settings } from '../../store/settings';

export interface Sides {
  root: string;
  store: Store;
  settings: Settings;
  base: Checkpoint;
  remote: Checkpoint;
  /** Another computer handed it off, so this clone never had the base's uncommitted work. */
  isForeign: boolean;
  /** The earlier returns of this handoff that are in effect, and the checkpoint of the last one that was finished. */
  earlier: readonly HistoryEntry[];
  applied?: Checkpoint;
}

/** Something that the user is asked about. Its words may hold an age, so `key` is what tells two of them apart. */
export interface Warning {
  key: string;
  text: string;
}

/** The laptop as it is now, leaving out what a handoff would and what this one did. What `entries` wrote is always taken. */
export function captureLocal(
  { root, store, settings, base }: Pick<Sides, 'root' | 'store' | 'settings' | 'base'>,
  sideFiles: SideFile[],
  entries: readonly HistoryEntry[],
): Promise<Capture> {
  const left = new Map(
    base.manifest.leftBehind.map(({ path, reason }) => [path, reason === 'committed-env' ? 'env' : reason]),
  );
  const named = new Set(entries.flatMap(({ changes }) => changes.map(({ path }) => path)));
  const options: CaptureOptions = {
    root,
    store,
    limits: settings.limits,
    sideFiles,
    earlier: base,
    alsoTake: [...base.work.keys(), ...named],
    alsoRepos: [...base.manifest.repos, ...entries.flatMap(({ repos }) => repos)].map(({ path }) => path),
    leave({ path, tracked, size }) {
      if (named.has(path)) return null;
      if (left.has(path) || base.work.has(path)) return left.get(path) ?? null;
      return isEnvFile(path) ? 'env' : !tracked && size > settings.untrackedFileBytes ? 'large' : null;
    },
  };
  return whilePinned(
    store,
    () => capture(options),
    ({ checkpoint }) => checkpoint.id,
  );
}

export function gitStateChanged(base: Checkpoint, local: Checkpoint, path: string): boolean {
  const [was, is] = [repoIn(base, path), repoIn(local, path)];
  return (
    was?.head !== is?.head ||
    was?.branch !== is?.branch ||
    diffTrees(indexAt(base, path), indexAt(local, path)).length > 0
  );
}
