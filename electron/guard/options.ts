import type { SleepTrouble } from '../../shared/rules/protection';
import type { Notice } from '../../shared/view/notice';
import type { FileWatchers } from '../engine/file-watchers';

export interface GuardOptions {
  /** Overrides the user's setting. */
  leaseMs?: number;
  fileWatchers: FileWatchers;
  sleepTrouble(): SleepTrouble;
  /** As `PowerAdapter.isInDarkWake`. */
  isInDarkWake(): boolean;
  /** Called whenever a session's protection may have changed. */
  onChange(): void;
  onNotice(notice: Notice): void;
  /** The computer has slept, whether or not the system said so. */
  onWake?(): void;
}
