import { lstatSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { hasCode } from '../../shared/model/errors';
import { joinPath } from '../../shared/model/repo-path';
import { encodePath, onDisk } from '../checkpoint/git/path-bytes';
import { OPERATION_FILES } from '../checkpoint/operation';
import { listUntracked, type RepoReading } from '../checkpoint/read-repo';
import { SETTLED_MS, signatureOf } from '../checkpoint/work-files';
import type { Clock } from '../system/clock';
import { logIgnored } from '../system/debug-log';

/** `lstatSync` is several times cheaper than the thread pool, but blocks. This many calls take a few milliseconds. */
const FILES_PER_TURN = 1000;

/** A path that is gone has no signature. */
type Signatures = Map<string, string>;

export interface ScanResult {
  /** The repo's files that are new, changed or gone. */
  paths: string[];
  /** git's state, its ignore rules or an extra folder have changed, so that only a whole capture will do. */
  needsWholeCapture: boolean;
  hasSessionChanged: boolean;
}

/** A file that changed after `settledBefore` gets another signature once it is older, and so is read once more. */
async function signaturesOf(
  paths: Iterable<string>,
  locate: (path: string) => Buffer | string,
  settledBefore: number,
): Promise<Signatures> {
  const signatures: Signatures = new Map();
  let count = 0;
  for (const path of paths) {
    count++;
    if (count % FILES_PER_TURN === 0) await yieldToOthers();
    try {
      const info = lstatSync(locate(path), { throwIfNoEntry: false });
      // A folder's time changes with files that git ignores. A fresh file may change again within one tick of the clock.
      if (info)
        signatures.set(path, info.isDirectory() ? 'folder' : `${signatureOf(info)} ${info.ctimeMs < settledBefore}`);
    } catch (error) {
      // The path counts as changed, and the capture that follows reports it.
      signatures.set(path, String(error));
    }
  }
  return signatures;
}

const changedBetween = (before: Signatures, after: Signatures): string[] => [
  ...[...after.keys()].filter((path) => before.get(path) !== after.get(path)),
  ...[...before.keys()].filter((path) => !after.has(path)),
];

async function filesUnder(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch((error: unknown) => {
    if (!hasCode(error, 'ENOENT', 'ENOTDIR')) logIgnored(`list ${folder}`)(error);
    return [];
  });
  const files: string[] = [];
  for (const entry of entries)
    files.push(...(entry.isDirectory() ? await filesUnder(join(folder, entry.name)) : [join(folder, entry.name)]));
  return files;
}

async function gitStateFiles({ gitFolder, commonFolder, place, state }: RepoReading): Promise<string[]> {
  // A plain folder has no git state until somebody runs `git init` in it.
  if (state.isPlainFolder) return [join(place.cwd, '.git', 'HEAD')];
  const refs = await Promise.all(
    ['refs/heads', 'refs/tags', 'reftable'].map((name) => filesUnder(join(commonFolder, name))),
  );
  return [
    ...['index', 'HEAD', 'info/sparse-checkout', ...OPERATION_FILES].map((name) => join(gitFolder, name)),
    ...['packed-refs', 'config', 'shallow', 'info/exclude', 'info/attributes'].map((name) => join(commonFolder, name)),
    ...refs.flat(),
  ];
}

const gitStateSignatures = async (repos: readonly RepoReading[]): Promise<Signatures> =>
  // git replaces these files whole, so a change always shows.
  signaturesOf((await Promise.all(repos.map(gitStateFiles))).flat(), String, Infinity);

/**
 * Finds what has changed since its last scan by reading the disk, which covers whatever a file watcher misses: new and moved
 * folders, ones that are no longer ignored, and events that the system dropped.
 */
export class DiskScan {
  private last?: { files: Signatures; git: Signatures; session: Signatures; extra: Signatures; untracked: Set<string> };

  constructor(
    private readonly root: string,
    private readonly clock: Clock,
  ) {}

  private fileSignatures(paths: Iterable<string>, locate: (path: string) => Buffer | string): Promise<Signatures> {
    return signaturesOf(paths, locate, this.clock.now() - SETTLED_MS);
  }

  /** Call this just before a whole capture, so that the next scan doesn't ask for another one because of the same change. */
  async acceptGitState(repos: readonly RepoReading[]): Promise<void> {
    const git = await gitStateSignatures(repos);
    if (this.last) this.last.git = git;
  }

  /** `repos` are as they were last read, and `alsoTake` is what is taken though git ignores it. */
  async scan(
    repos: readonly RepoReading[],
    alsoTake: readonly string[],
    sessionPaths: readonly string[],
    extraFolderPaths: readonly string[] = [],
  ): Promise<ScanResult> {
    const inRepo = (path: string): Buffer => onDisk(this.root, path);
    const listings = await Promise.all(
      repos.map(async ({ place, state }) => {
        const { untracked, unreadable } = await listUntracked(place);
        return [...untracked, ...unreadable].map((path) => joinPath(state.path, path.replace(/\/$/, '')));
      }),
    );
    const untracked = new Set(listings.flat());
    const tracked = repos.flatMap(({ state, index }) => index.map(({ path }) => joinPath(state.path, path)));
    const now = {
      untracked,
      files: await this.fileSignatures([...tracked, ...untracked, ...alsoTake], inRepo),
      git: await gitStateSignatures(repos),
      extra: await this.fileSignatures(extraFolderPaths, encodePath),
      session: await this.fileSignatures(sessionPaths, String),
    };
    const before = this.last;
    this.last = now;
    if (!before) return { paths: [], needsWholeCapture: true, hasSessionChanged: false };
    const paths = changedBetween(before.files, now.files);
    const unlisted = paths.filter((path) => before.untracked.has(path) && !now.files.has(path));
    const isAnyNowIgnored = (await this.fileSignatures(unlisted, inRepo)).size > 0;
    return {
      paths,
      needsWholeCapture:
        isAnyNowIgnored ||
        changedBetween(before.git, now.git).length > 0 ||
        changedBetween(before.extra, now.extra).length > 0,
      hasSessionChanged: changedBetween(before.session, now.session).length > 0,
    };
  }
}
