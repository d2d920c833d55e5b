import { LidhopError } from '../../shared/model/errors';
import type { SideFile } from '../../shared/model/side-file';
import { SECOND } from '../../shared/text/quantities';
import { SESSION_PREFIX } from '../agents/definition';
import type { Capture } from '../checkpoint/capture';
import { git } from '../checkpoint/git/command';
import type { Config } from '../checkpoint/git/config';
import { readRepos } from '../checkpoint/read-repos';
import { Recapturer } from '../checkpoint/recapture';
import { TidySchedule, tidyStore } from '../checkpoint/store-size';
import { captureContents, captureOptionsOf, type HandoffContents, sideFilesOf } from '../engine/handoff/contents';
import { ignore, SerialQueue } from '../system/async';
import { relativeInside } from '../system/files';
import { PathWatch, watchTrees } from '../system/folder-watch';
import { DiskScan } from './disk-scan';
import { SecretFilter } from './secret-filter';

const CAPTURES_PER_TIDY = 50;
/** Another process may have begun a capture just after the pins were read. */
const FRESH_OBJECTS_MS = SECOND;
/** A large repo is scanned less often, so that scanning takes a small share of the time. */
const SCAN_REST = { leastMs: 3 * SECOND, mostMs: 15 * SECOND, timesDuration: 30 };
const MOST_ATTEMPTS = 4;
/** Files of git's own that a checkpoint doesn't hold. Any real change also touches one that it does. */
const GIT_NOISE = /(?:^|\/)\.git\/(?:(?:.*\/)?(?:[^/]*\.lock|FETCH_HEAD|COMMIT_EDITMSG)$|logs\/)/;

/** On macOS an event names a file with its accents decomposed, as the disk has it, and git with them composed. */
export const asGitSpellsIt = (path: string, config: Config | undefined): string =>
  config?.get('core.precomposeunicode') === 'true' ? path.normalize('NFC') : path;

/** Knows what has changed in a repo and its session, and takes checkpoints of just that. */
export class RepoWatch {
  latest?: Capture;
  isStale = true;
  /** Undefined when it is not known which. */
  private changedPaths?: Set<string>;
  private recapturer?: Recapturer;
  private sideFiles: SideFile[] = [];
  private readonly tidying = new TidySchedule(CAPTURES_PER_TIDY);
  private readonly disk: DiskScan;
  private readonly scanning = new SerialQueue();
  private scanTimer?: NodeJS.Timeout;
  private scansRepeatedly = false;
  private readonly capturing = new SerialQueue();
  private readonly secrets: SecretFilter;
  private readonly cargo: HandoffContents;
  private readonly sessionWatch = new PathWatch(() => this.note([]));
  private stopWatching?: () => void;

  private constructor(
    cargo: HandoffContents,
    seenSecrets: readonly string[],
    private readonly onChange: () => void,
  ) {
    const { selection, repo } = cargo;
    this.disk = new DiskScan(repo.root);
    this.secrets = new SecretFilter(repo.root, [...seenSecrets, ...selection.alsoTake]);
    const leave: typeof selection.leave = (file) => selection.leave(file) ?? this.secrets.reasonFor(file.path);
    this.cargo = { ...cargo, selection: { ...selection, leave } };
  }

  static async start(cargo: HandoffContents, seenSecrets: readonly string[], onChange: () => void): Promise<RepoWatch> {
    const {
      repo: { root },
      selection,
    } = cargo;
    const watch = new RepoWatch(cargo, seenSecrets, onChange);
    const gitFolder = await git({ cwd: root }, ['rev-parse', '--absolute-git-dir']);
    const isTaken = (folder: string): boolean => selection.alsoTake.some((path) => path.startsWith(folder));
    const skipped = selection.ignored.filter((path) => !isTaken(path)).map((path) => path.replace(/\/$/, ''));
    const folders = relativeInside(root, gitFolder) === null ? [root, gitFolder] : [root];
    watch.stopWatching = await watchTrees(folders, ['.git/objects', ...skipped], (paths) => {
      const news = paths
        ?.map((path) => relativeInside(root, path) ?? `.git/${relativeInside(gitFolder, path) ?? ''}`)
        .filter((path) => !GIT_NOISE.test(path))
        .map((path) => asGitSpellsIt(path, watch.latest?.repos[0]?.config));
      if (news?.length !== 0) watch.note(news);
    });
    return watch;
  }

  private note(paths: string[] | undefined): void {
    for (const path of paths ?? []) this.changedPaths?.add(path);
    if (!paths) this.changedPaths = undefined;
    this.isStale = true;
    this.onChange();
  }

  /** Looks at the disk for what the watcher has missed. */
  scan(): Promise<void> {
    return this.scanning
      .run(async () => {
        const { repos } = this.latest ?? { repos: await readRepos(this.cargo.repo.root) };
        const sessionPaths = (await sideFilesOf(this.cargo)).map(({ path }) => path);
        const { paths, needsWholeCapture, hasSessionChanged } = await this.disk.scan(
          repos,
          this.cargo.selection.alsoTake,
          sessionPaths,
        );
        if (needsWholeCapture) this.note(undefined);
        else if (paths.length > 0 || hasSessionChanged) this.note(paths);
      })
      .catch(() => this.forgetChanges());
  }

  /** While an agent works, the disk is scanned every few seconds. Otherwise nothing depends on the standby's files. */
  setScanning(isOn: boolean): void {
    if (isOn === this.scansRepeatedly) return;
    this.scansRepeatedly = isOn;
    clearTimeout(this.scanTimer);
    if (isOn) this.scanAfter(SCAN_REST.leastMs);
  }

  private scanAfter(restMs: number): void {
    const timer = setTimeout(() => {
      const began = performance.now();
      void this.scan().then(() => {
        const next = (performance.now() - began) * SCAN_REST.timesDuration;
        if (this.scansRepeatedly && this.scanTimer === timer)
          this.scanAfter(Math.min(Math.max(next, SCAN_REST.leastMs), SCAN_REST.mostMs));
      });
    }, restMs);
    this.scanTimer = timer;
  }

  /** The next capture reads the whole repo, and reports whatever is wrong with it. */
  forgetChanges(): void {
    this.note(undefined);
  }

  close(): void {
    this.setScanning(false);
    this.stopWatching?.();
    this.sessionWatch.keep([]);
  }

  /** In a hurry, as at sleep, it doesn't look for files that the session has gained. */
  capture(isHurried = false): Promise<Capture> {
    return this.capturing.run(async () => {
      if (this.latest && !this.isStale) return this.latest;
      // What a scan compares with must be older than the first capture.
      if (!this.latest) await this.scan();
      const { changedPaths, recapturer } = this;
      [this.isStale, this.changedPaths, this.recapturer] = [false, new Set(), undefined];
      try {
        if (!isHurried) await this.findSideFiles();
        const quick =
          changedPaths &&
          (await recapturer?.capture(captureOptionsOf(this.cargo, this.sideFiles), [...changedPaths]).catch(ignore));
        if (quick && (await this.secrets.approves(quick))) {
          this.recapturer = recapturer;
          return (this.latest = quick);
        }
        if (this.latest) await this.disk.acceptGitState(this.latest.repos);
        const whole = await this.captureWhole();
        if (!isHurried) this.recapturer = await Recapturer.after(whole);
        return (this.latest = whole);
      } catch (error) {
        this.isStale = true;
        throw error;
      }
    });
  }

  private async findSideFiles(): Promise<void> {
    this.sideFiles = await sideFilesOf(this.cargo);
    this.sessionWatch.keep(
      this.sideFiles.flatMap(({ name, path }) =>
        name.startsWith(SESSION_PREFIX) && name.endsWith('.jsonl') ? path : [],
      ),
    );
  }

  private async captureWhole(): Promise<Capture> {
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      const capture = await captureContents(this.cargo, this.sideFiles, this.latest?.checkpoint);
      if (await this.secrets.approves(capture)) return capture;
    }
    throw new LidhopError(
      'busy',
      'Files that look like secrets keep appearing in the repo.',
      'Add them to .gitignore.',
    );
  }

  /** Now and then drops the checkpoints before `kept`. */
  async tidy(kept: string): Promise<void> {
    if (!this.latest || !this.tidying.isDueAfter(this.latest)) return;
    await this.capturing.run(async () => {
      if (this.latest) await tidyStore(this.latest.store, [kept, this.latest.checkpoint.id], FRESH_OBJECTS_MS);
    });
  }
}
