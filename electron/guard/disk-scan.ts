import { lstatSync, type Stats } from 'node:fs';
import { joinPath } from '../../shared/model/repo-path';
import { SETTLED_MS } from '../checkpoint/file-ids';
import { gitStampOf } from '../checkpoint/git-stamp';
import { encodePath, onDisk } from '../checkpoint/git/path-bytes';
import type { RepoReading } from '../checkpoint/read-repo';
import { forEachInTurns } from '../system/async';
import type { Clock } from '../system/clock';
import { UntrackedFiles } from './untracked-files';

/** A path that is gone has no signature. */
type Signatures = Map<string, string>;

export interface ScanResult {
  /** The repo's files that are new, changed or gone. */
  paths: string[];
  hasGitChanged: boolean;
  /** git's ignore rules or an extra folder have changed, so that only a whole capture will do. */
  needsWholeCapture: boolean;
  hasSessionChanged: boolean;
}

/** A folder's time changes with files that git ignores. A fresh file may change again within one tick of the clock. */
const signatureOf = (info: Stats, settledBefore: number): string =>
  info.isDirectory()
    ? 'folder'
    : [info.size, info.mtimeMs, info.ctimeMs, info.ino, info.ctimeMs < settledBefore].join();

const changedBetween = (before: Signatures, after: Signatures): string[] => [
  ...[...after.keys()].filter((path) => before.get(path) !== after.get(path)),
  ...[...before.keys()].filter((path) => !after.has(path)),
];

/**
 * Finds what has changed since its last scan by reading the disk, which covers whatever a file watcher misses: new and moved
 * folders, ones that are no longer ignored, and events that the system dropped.
 */
export class DiskScan {
  private last?: { files: Signatures; git: string; session: Signatures; extra: Signatures; untracked: Set<string> };
  private readonly untracked: UntrackedFiles;

  constructor(
    private readonly root: string,
    private readonly clock: Clock,
  ) {
    this.untracked = new UntrackedFiles(root, clock);
  }

  /** A file that has only just changed gets another signature once it is older, and so is read once more. */
  private async signaturesOf(paths: Iterable<string>, locate: (path: string) => Buffer | string): Promise<Signatures> {
    const settledBefore = this.clock.now() - SETTLED_MS;
    const signatures: Signatures = new Map();
    await forEachInTurns(paths, (path) => {
      try {
        const info = lstatSync(locate(path), { throwIfNoEntry: false });
        if (info) signatures.set(path, signatureOf(info, settledBefore));
      } catch (error) {
        // The path counts as changed, and the capture that follows reports it.
        signatures.set(path, String(error));
      }
    });
    return signatures;
  }

  /** Call this just before git's state is read, so that the next scan doesn't report the same change again. */
  acceptGitState(repos: readonly RepoReading[]): void {
    if (this.last) this.last.git = gitStampOf(repos);
  }

  /** `repos` are as they were last read, and `alsoTake` is what is taken though git ignores it. */
  async scan(
    repos: readonly RepoReading[],
    alsoTake: readonly string[],
    sessionPaths: readonly string[],
    extraFolderPaths: readonly string[],
    isRoutine: boolean,
  ): Promise<ScanResult> {
    const inRepo = (path: string): Buffer => onDisk(this.root, path);
    const git = gitStampOf(repos);
    const untracked = await this.untracked.list(repos, git, isRoutine);
    const tracked = repos.flatMap(({ state, index }) => index.map(({ path }) => joinPath(state.path, path)));
    const now = {
      untracked,
      git,
      files: await this.signaturesOf([...tracked, ...untracked, ...alsoTake], inRepo),
      extra: await this.signaturesOf(extraFolderPaths, encodePath),
      session: await this.signaturesOf(sessionPaths, String),
    };
    const before = this.last;
    this.last = now;
    if (!before) return { paths: [], hasGitChanged: true, needsWholeCapture: true, hasSessionChanged: false };
    const paths = changedBetween(before.files, now.files);
    const unlisted = paths.filter((path) => before.untracked.has(path) && !now.files.has(path));
    const isAnyNowIgnored = (await this.signaturesOf(unlisted, inRepo)).size > 0;
    return {
      paths,
      hasGitChanged: before.git !== git,
      needsWholeCapture: isAnyNowIgnored || changedBetween(before.extra, now.extra).length > 0,
      hasSessionChanged: changedBetween(before.session, now.session).length > 0,
    };
  }
}
