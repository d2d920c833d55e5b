import { LidhopError } from '../../../shared/errors';
import { SESSION_PREFIX } from '../../agents/adapter';
import type { Capture } from '../../git/capture';
import { git } from '../../git/command';
import { Recapturer } from '../../git/recapture';
import type { SideFile } from '../../git/side-files';
import { tidyStore } from '../../git/store';
import { ignore, Serial } from '../../system/async';
import { relativeInside } from '../../system/files';
import { PathWatch, watchTrees } from '../../system/folder-watch';
import { captureCargo, captureOptionsOf, type Cargo, sideFilesOf } from '../handoff/cargo';
import { SecretFilter } from './secret-filter';

/** This often the store is tidied and the whole repo is read, in case the watch has missed something. */
const CAPTURES_PER_ROUND = 50;
const MOST_ATTEMPTS = 4;
/** Files of git's own that a checkpoint doesn't hold. Any real change also touches one that it does. */
const GIT_NOISE = /(?:^|\/)\.git\/(?:(?:.*\/)?(?:[^/]*\.lock|FETCH_HEAD|COMMIT_EDITMSG)$|logs\/)/;

/** Knows what has changed in a repo and its session, and takes checkpoints of just that. */
export class RepoWatch {
  latest?: Capture;
  isStale = true;
  /** Undefined when it is not known which. */
  private changedPaths?: Set<string>;
  private recapturer?: Recapturer;
  private sideFiles: SideFile[] = [];
  private captures = 0;
  private readonly capturing = new Serial();
  private readonly secrets: SecretFilter;
  private readonly cargo: Cargo;
  private readonly sessionWatch = new PathWatch(() => this.note([]));
  private stopWatching?: () => void;

  private constructor(
    cargo: Cargo,
    seenSecrets: readonly string[],
    private readonly onChange: () => void,
  ) {
    const { selection, repo } = cargo;
    this.secrets = new SecretFilter(repo.root, [...seenSecrets, ...selection.alsoTake]);
    const leave: typeof selection.leave = (file) => selection.leave(file) ?? this.secrets.reasonFor(file.path);
    this.cargo = { ...cargo, selection: { ...selection, leave } };
  }

  static async start(cargo: Cargo, seenSecrets: readonly string[], onChange: () => void): Promise<RepoWatch> {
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
        .filter((path) => !GIT_NOISE.test(path));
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

  close(): void {
    this.stopWatching?.();
    this.sessionWatch.keep([]);
  }

  /** In a hurry, as at sleep, it doesn't look for files that the session has gained. */
  capture(isHurried = false): Promise<Capture> {
    return this.capturing.run(async () => {
      if (this.latest && !this.isStale) return this.latest;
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
      const capture = await captureCargo(this.cargo, this.sideFiles, this.latest?.checkpoint);
      if (await this.secrets.approves(capture)) return capture;
    }
    throw new LidhopError(
      'busy',
      'Files that look like secrets keep appearing in the repo.',
      'Add them to .gitignore.',
    );
  }

  /** Now and then drops the checkpoints before `kept`. Not the very latest objects: a command may be about to use those. */
  async tidy(kept: string): Promise<void> {
    if (++this.captures % CAPTURES_PER_ROUND !== 0) return;
    await this.capturing.run(async () => {
      this.recapturer = undefined;
      if (this.latest) await tidyStore(this.latest.store, [kept, this.latest.checkpoint.id], '20.seconds.ago');
    });
  }
}
