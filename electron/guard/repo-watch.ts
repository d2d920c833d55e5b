import { LidhopError } from '../../shared/model/errors';
import { joinPath } from '../../shared/model/repo-path';
import type { SideFile } from '../../shared/model/side-file';
import { SECOND } from '../../shared/text/quantities';
import type { Capture } from '../checkpoint/capture';
import type { GitConfig } from '../checkpoint/git/config';
import { ownGitDir } from '../checkpoint/git/queries';
import { readRepos } from '../checkpoint/read-repos';
import { Recapturer } from '../checkpoint/recapture';
import { TidySchedule, tidyStore } from '../checkpoint/store-size';
import { extraFoldersOf } from '../engine/extra-folders/choose';
import { listExtraFiles } from '../engine/extra-folders/survey';
import type { FileWatchers, PathWatcher } from '../engine/file-watchers';
import {
  captureContents,
  captureOptionsOf,
  type HandoffContents,
  isSessionFile,
  type SessionsToMove,
  sideFilesOf,
  sidePathsOf,
} from '../engine/handoff/contents';
import { SerialQueue } from '../system/async';
import type { Clock, Timer } from '../system/clock';
import { logIgnored } from '../system/debug-log';
import { relativeInside } from '../system/files';
import { DiskScan } from './disk-scan';
import { SecretFilter } from './secret-filter';

const CAPTURES_PER_TIDY = 50;
/** Tidying spares objects this new: another process may have begun a capture just after the pins were read. */
const FRESH_OBJECTS_MS = SECOND;
/** A large repo is scanned less often, so that scanning takes a small share of the time. */
const SCAN_PAUSE = { leastMs: 3 * SECOND, mostMs: 15 * SECOND, timesDuration: 30 };
/** A repo in which nothing has changed for this long is scanned as seldom as the largest. */
const AT_REST_MS = 15 * SECOND;
const MOST_ATTEMPTS = 4;
/** Files of git's own that a checkpoint doesn't hold. Any real change also touches a file that it does hold. */
const GIT_NOISE = /(?:^|\/)\.git\/(?:(?:.*\/)?(?:[^/]*\.lock|FETCH_HEAD|COMMIT_EDITMSG)$|logs\/)/;

/** On macOS an event names a file with its accents decomposed, as the disk has it, and git with them composed. */
export const asGitSpellsIt = (path: string, config: GitConfig | undefined): string =>
  config?.get('core.precomposeunicode') === 'true' ? path.normalize('NFC') : path;

export interface RepoWatchOptions {
  /** Files that look like secrets, and that the user has agreed may move. */
  approvedSecrets: readonly string[];
  clock: Clock;
  fileWatchers: FileWatchers;
  onChange(): void;
}

/** Knows what has changed in a repo and its session, and takes checkpoints of just that. */
export class RepoWatch {
  latest?: Capture;
  isStale = true;
  /** The paths that have changed since the latest capture. Undefined when any may have. */
  private changedPaths?: Set<string>;
  private hasGitChanged = false;
  private recapturer?: Recapturer;
  private sideFiles: SideFile[] = [];
  private readonly tidying = new TidySchedule(CAPTURES_PER_TIDY);
  private readonly disk: DiskScan;
  private readonly scanning = new SerialQueue();
  private scanTimer?: Timer;
  private scansRepeatedly = false;
  private changedAt = 0;
  private isAtRest = false;
  private readonly capturing = new SerialQueue();
  private readonly secrets: SecretFilter;
  private contents: HandoffContents;
  private readonly transcriptWatcher: PathWatcher;
  private stopWatching?: () => void;

  private constructor(
    contents: HandoffContents,
    private readonly options: RepoWatchOptions,
  ) {
    const { selection, repo } = contents;
    this.disk = new DiskScan(repo.root, options.clock);
    this.secrets = new SecretFilter(repo.root, [...options.approvedSecrets, ...selection.alsoTake]);
    this.transcriptWatcher = options.fileWatchers.watchPaths(() => this.markChanged([]));
    const leave: typeof selection.leave = (file) => selection.leave(file) ?? this.secrets.reasonFor(file.path);
    this.contents = { ...contents, selection: { ...selection, leave } };
  }

  static async start(contents: HandoffContents, options: RepoWatchOptions): Promise<RepoWatch> {
    const { selection } = contents;
    const { root } = contents.repo;
    const watch = new RepoWatch(contents, options);
    const gitFolder = await ownGitDir(root);
    const isTaken = (folder: string): boolean => selection.alsoTake.some((path) => path.startsWith(folder));
    const skipped = selection.ignored.filter((path) => !isTaken(path)).map((path) => path.replace(/\/$/, ''));
    const folders = relativeInside(root, gitFolder) === null ? [root, gitFolder] : [root];
    watch.stopWatching = await options.fileWatchers.watchTrees(folders, ['.git/objects', ...skipped], (paths) => {
      const changed = paths
        ?.map((path) => relativeInside(root, path) ?? `.git/${relativeInside(gitFolder, path) ?? ''}`)
        .filter((path) => !GIT_NOISE.test(path))
        .map((path) => asGitSpellsIt(path, watch.latest?.repos[0]?.config));
      if (changed?.length !== 0) watch.markChanged(changed);
    });
    return watch;
  }

  /** The files of the agents' set-up that stay behind for looking like secrets. */
  get withheldSetupFiles(): string[] {
    return this.contents.setupFilter?.withheld ?? [];
  }

  /** An empty list means that only the session has changed, and undefined that anything may have. */
  private markChanged(paths: string[] | undefined): void {
    const gitFolders = this.latest?.repos.map(({ state }) => joinPath(state.path, '.git/')) ?? [];
    for (const path of paths ?? []) {
      if (gitFolders.some((folder) => path.startsWith(folder))) this.hasGitChanged = true;
      else this.changedPaths?.add(path);
    }
    if (!paths) this.changedPaths = undefined;
    this.isStale = true;
    this.changedAt = this.options.clock.monotonic();
    if (this.isAtRest && this.scansRepeatedly) this.scanAfter(SCAN_PAUSE.leastMs);
    this.options.onChange();
  }

  /** Scans the disk for what the file watcher has missed. Another soon follows one that `isRoutine`, so it may do less. */
  scan(isRoutine = false): Promise<void> {
    return this.scanning
      .run(async () => {
        const { contents } = this;
        const repos = this.latest?.repos ?? (await readRepos(contents.repo.root, { store: contents.store }));
        const sessionPaths = await sidePathsOf(contents);
        const extraPaths = await listExtraFiles(
          contents.store,
          extraFoldersOf(contents.sessions),
          contents.settings.limits.files,
        );
        const result = await this.disk.scan(repos, contents.selection.alsoTake, sessionPaths, extraPaths, isRoutine);
        this.hasGitChanged ||= result.hasGitChanged;
        if (result.needsWholeCapture) this.markChanged(undefined);
        else if (result.paths.length > 0 || result.hasSessionChanged || result.hasGitChanged)
          this.markChanged(result.paths);
      })
      .catch((error: unknown) => {
        logIgnored(`scan ${this.contents.repo.root}`)(error);
        this.forgetChanges();
      });
  }

  /** While an agent works, the disk is scanned every few seconds. Otherwise nothing depends on the standby's files. */
  setScanning(isOn: boolean): void {
    if (isOn === this.scansRepeatedly) return;
    this.scansRepeatedly = isOn;
    this.scanTimer?.cancel();
    if (isOn) this.scanAfter(SCAN_PAUSE.leastMs);
  }

  private scanAfter(pauseMs: number, isAtRest = false): void {
    const { clock } = this.options;
    this.isAtRest = isAtRest;
    this.scanTimer?.cancel();
    const timer = clock.after(pauseMs, () => {
      const began = clock.monotonic();
      this.isAtRest = false;
      void this.scan(true).then(() => {
        if (!this.scansRepeatedly || this.scanTimer !== timer) return;
        const nextMs = Math.max((clock.monotonic() - began) * SCAN_PAUSE.timesDuration, SCAN_PAUSE.leastMs);
        if (nextMs >= SCAN_PAUSE.mostMs) this.scanAfter(SCAN_PAUSE.mostMs);
        else if (began - this.changedAt > AT_REST_MS) this.scanAfter(SCAN_PAUSE.mostMs, true);
        else this.scanAfter(nextMs);
      });
    });
    this.scanTimer = timer;
  }

  /** Makes the next capture read the whole repo, and report whatever is wrong with it. */
  forgetChanges(): void {
    this.markChanged(undefined);
  }

  close(): void {
    this.setScanning(false);
    this.stopWatching?.();
    this.transcriptWatcher.watchOnly([]);
  }

  /** A hurried capture, as at sleep, doesn't search for files that the session has gained. */
  capture(isHurried = false): Promise<Capture> {
    return this.capturing.run(async () => {
      if (this.latest && !this.isStale) return this.latest;
      // What a scan compares with must be older than the first capture.
      if (!this.latest) await this.scan();
      const { changedPaths, hasGitChanged, recapturer } = this;
      this.isStale = false;
      this.hasGitChanged = false;
      this.changedPaths = new Set();
      this.recapturer = undefined;
      try {
        if (!isHurried) await this.findSideFiles();
        if (this.latest && hasGitChanged) this.disk.acceptGitState(this.latest.repos);
        const incremental =
          changedPaths &&
          (await recapturer
            ?.capture(captureOptionsOf(this.contents, this.sideFiles), { paths: [...changedPaths], hasGitChanged })
            .catch(logIgnored('capture only the changed files')));
        if (incremental && (await this.secrets.approves(incremental))) {
          this.recapturer = recapturer;
          this.latest = incremental;
          return incremental;
        }
        if (this.latest) this.disk.acceptGitState(this.latest.repos);
        const whole = await this.captureWhole();
        if (!isHurried) this.recapturer = await Recapturer.after(whole);
        this.latest = whole;
        return whole;
      } catch (error) {
        this.isStale = true;
        throw error;
      }
    });
  }

  /** Every capture that begins after this has these sessions' files, even a hurried one. */
  setSessions(sessions: SessionsToMove): Promise<void> {
    return this.capturing.run(async () => {
      await this.findSideFiles({ ...this.contents, sessions });
      this.contents = { ...this.contents, sessions };
      this.markChanged([]);
    });
  }

  private async findSideFiles(contents = this.contents): Promise<void> {
    this.sideFiles = await sideFilesOf(contents);
    // Only files of rows grow while the agent works. The scan finds a change in any other.
    this.transcriptWatcher.watchOnly(
      this.sideFiles.flatMap(({ name, path }) => (isSessionFile(name) && name.endsWith('.jsonl') ? path : [])),
    );
  }

  private async captureWhole(): Promise<Capture> {
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      const capture = await captureContents(this.contents, this.sideFiles, { earlier: this.latest?.checkpoint });
      if (await this.secrets.approves(capture)) return capture;
    }
    throw new LidhopError(
      'busy',
      'Files that look like secrets keep appearing in the repo.',
      'Add them to .gitignore.',
    );
  }

  /** Now and then drops the checkpoints before `sentId`, which the standby has. */
  async tidy(sentId: string): Promise<void> {
    if (!this.latest || !this.tidying.isDueAfter(this.latest)) return;
    await this.capturing.run(async () => {
      if (this.latest) await tidyStore(this.latest.store, [sentId, this.latest.checkpoint.id], FRESH_OBJECTS_MS);
    });
  }
}
