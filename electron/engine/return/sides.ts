import type { SideFile } from '../../../shared/model/side-file';
import { diffTrees } from '../../../shared/model/tree';
import { isEnvFile } from '../../../shared/rules/file-kinds';
import type { StepsTaken } from '../../../shared/rules/repeated-steps';
import type { Side } from '../../../shared/rules/return-plan';
import { type Capture, capture, type CaptureOptions } from '../../checkpoint/capture';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { indexAt, repoIn } from '../../checkpoint/move-head';
import type { Store } from '../../checkpoint/store';
import { whilePinned } from '../../checkpoint/store-size';
import type { HistoryEntry } from '../../store/history-format';
import type { Settings } from '../../store/settings';

/** What a return compares with the laptop's repo: `base` was handed off, and `remote` is how the sandbox left it. */
export interface ReturnSides {
  root: string;
  store: Store;
  settings: Settings;
  base: Checkpoint;
  remote: Checkpoint;
  /** The sandbox's checkpoints between the two. The store may no longer have them all. */
  checkpoints?: readonly string[];
  /** Reads both ends' steps from the conversations, given the laptop's. */
  stepsIn?: (local: Capture) => Promise<StepsTaken>;
  /** Another computer handed the repo off, so this clone never had the base's uncommitted work. */
  isForeign: boolean;
  /** The earlier returns of this handoff that are in effect, and the checkpoint of the last one that was finished. */
  earlier: readonly HistoryEntry[];
  applied?: Checkpoint;
  /** The extra folders that this computer recorded as sent. No other folder is changed. */
  sentFolders: readonly string[];
  /** The user's choices for single files, by their paths from the repo. */
  picks?: ReadonlyMap<string, Side>;
  /** Where whatever can't be put in its place is kept. */
  asideFolder: string;
}

/** Something that the user is asked to confirm. The text may hold an age, so `key` is what tells two warnings apart. */
export interface ReturnWarning {
  key: string;
  text: string;
}

/**
 * Captures the laptop's repo, without what this handoff left behind or a new one would. Files that `entries` wrote are
 * always taken.
 */
export function captureLocal(
  { root, store, settings, base }: Pick<ReturnSides, 'root' | 'store' | 'settings' | 'base'>,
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
      if (isEnvFile(path)) return 'env';
      return !tracked && size > settings.untrackedFileBytes ? 'large' : null;
    },
  };
  return whilePinned(
    store,
    () => capture(options),
    ({ checkpoint }) => checkpoint.id,
  );
}

export function gitStateChanged(base: Checkpoint, local: Checkpoint, path: string): boolean {
  const was = repoIn(base, path);
  const is = repoIn(local, path);
  return (
    was?.head !== is?.head ||
    was?.branch !== is?.branch ||
    diffTrees(indexAt(base, path), indexAt(local, path)).length > 0
  );
}
