import { type FSWatcher, watch } from 'node:fs';
import { joinPath, parentsOf } from '../../../shared/model/repo-path';
import { SECOND } from '../../../shared/text/quantities';
import type { Capture, CaptureOptions } from '../../checkpoint/capture';
import { gitStampOf } from '../../checkpoint/git-stamp';
import { decodePath, onDisk } from '../../checkpoint/git/path-bytes';
import { Recapturer } from '../../checkpoint/recapture';
import { logIgnored } from '../../system/debug-log';

/** A smaller repo is read whole about as quickly. */
const LEAST_FILES = 2000;
/** The system has only so many watches for each user, and the agent's own tools need some. */
const MOST_FOLDERS = 5000;
/** More than a quick checkpoint takes, so no more need be remembered. */
const MOST_PATHS = 1000;
/** The events are only a hint, so the repo is read whole this often in any case. */
const WHOLE_EVERY_MS = 30 * SECOND;

function foldersOf({ checkpoint }: Capture): Set<string> {
  const folders = new Set(['']);
  for (const path of checkpoint.work.keys())
    if (!folders.has(path.slice(0, Math.max(0, path.lastIndexOf('/')))))
      for (const parent of parentsOf(path)) folders.add(parent);
  return folders;
}

/** In a large repo, takes the checkpoints between an agent's steps from the files that the system says have changed. */
export class QuickCheckpoints {
  private watchers = new Map<string, FSWatcher>();
  private changed = new Set<string>();
  private last?: { capture: Capture; recapturer?: Recapturer; wholeAt: number };
  private gitStamp = '';

  constructor(private readonly root: string) {}

  private takeChanges(): { paths: string[]; hasGitChanged: boolean } {
    const paths = [...this.changed];
    const stamp = this.last ? gitStampOf(this.last.capture.repos) : '';
    const hasGitChanged = stamp !== this.gitStamp;
    this.changed = new Set();
    this.gitStamp = stamp;
    return { paths, hasGitChanged };
  }

  /** Undefined when a whole capture is needed. */
  async capture(options: CaptureOptions): Promise<Capture | undefined> {
    const { last } = this;
    if (!last || performance.now() - last.wholeAt > WHOLE_EVERY_MS) return undefined;
    const { paths, hasGitChanged } = this.takeChanges();
    this.last = undefined;
    const recapturer = last.recapturer ?? (await Recapturer.after(last.capture, true));
    const own = paths.filter((path) => path !== '.git' && !options.alsoIgnore?.includes(path));
    const capture = await recapturer.capture(options, { paths: own, hasGitChanged });
    this.last = capture && { ...last, capture, recapturer };
    return capture;
  }

  /** Runs a whole capture, which the next quick one builds on. */
  async afterWhole(captureWhole: () => Promise<Capture>): Promise<Capture> {
    this.takeChanges();
    this.last = undefined;
    const capture = await captureWhole();
    const folders =
      capture.checkpoint.work.size >= LEAST_FILES && !capture.checkpoint.manifest.extraFolders
        ? foldersOf(capture)
        : [];
    if (this.watchOnly(new Set(folders))) this.last = { capture, wholeAt: performance.now() };
    return capture;
  }

  /** Returns whether all are watched. A folder may have been replaced by another, so each watch is made again. */
  private watchOnly(folders: ReadonlySet<string>): boolean {
    const earlier = this.watchers;
    this.watchers = new Map();
    try {
      if (folders.size === 0 || folders.size > MOST_FOLDERS) return false;
      for (const folder of folders) {
        const onEvent = (_: string, name: Buffer | null): void => {
          if (name && this.changed.size < MOST_PATHS) this.changed.add(joinPath(folder, decodePath(name)));
        };
        const watcher = watch(onDisk(this.root, folder), { encoding: 'buffer', persistent: false }, onEvent);
        this.watchers.set(folder, watcher.on('error', logIgnored('watch a folder')));
      }
      return true;
    } catch (error) {
      logIgnored('watch the repo, so each checkpoint reads all of it')(error);
      return this.watchOnly(new Set());
    } finally {
      for (const watcher of earlier.values()) watcher.close();
    }
  }
}
