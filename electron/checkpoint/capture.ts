import type { Stats } from 'node:fs';
import { hasCode, LidhopError } from '../../shared/model/errors';
import { type LeftBehind, type Manifest, manifestOf } from '../../shared/model/manifest';
import { isWithin, joinPath } from '../../shared/model/repo-path';
import type { SideFile } from '../../shared/model/side-file';
import type { Limits } from '../../shared/model/spec';
import { MODE, type Tree } from '../../shared/model/tree';
import { formatBytes, plural } from '../../shared/text/quantities';
import { logIgnored } from '../system/debug-log';
import { STAGING_FOLDER } from './apply';
import { type Candidates, type LeaveRule, sortCandidates } from './candidates';
import { type Checkpoint, readTree, writeCheckpoint } from './checkpoint';
import { captureExtraFolders, type ExtraFolder } from './extra-folders';
import { filteredFiles } from './filters';
import type { RepoReading } from './read-repo';
import { readRepos, type RepoSearch } from './read-repos';
import { piecesIn, type SideFileStats, storeSideFiles } from './side-files';
import { borrowing, type Store, writeBlob } from './store';
import { storeFiles } from './work-files';

export interface CaptureOptions extends RepoSearch {
  root: string;
  store: Store;
  limits: Limits;
  leave?: LeaveRule;
  /** Paths that are captured even when git ignores them, so that a file which became ignored doesn't look deleted. */
  alsoTake?: Iterable<string>;
  /** Paths that are passed over, as if git ignored them, unless git tracks them. */
  alsoIgnore?: readonly string[];
  extraFolders?: readonly ExtraFolder[];
  sideFiles?: readonly SideFile[];
  /** An earlier checkpoint that the store holds, to save writing its pieces again. */
  earlier?: Checkpoint;
  /** The names of side files that are copied from `earlier` without being read again. */
  carried?: readonly string[];
  /** Finds more for `alsoTake`, once the repos have been read. */
  findMore?: (repos: readonly RepoReading[]) => Promise<string[]>;
  /** What a file that can't be read is recorded as holding, so that it doesn't look deleted or reverted. */
  lastReadable?: Tree;
  currentSession?: string;
  otherCurrentSessions?: Manifest['otherCurrentSessions'];
}

export interface Capture {
  checkpoint: Checkpoint;
  /**
   * The store, also reading the repos' objects. Until `ownCheckpoint` has run, the checkpoint is complete only in this
   * view.
   */
  store: Store;
  repos: RepoReading[];
  sizes: Map<string, number>;
  /** By the paths of `checkpoint.folders`. */
  folderSizes: Map<string, number>;
  sideReadings: SideFileStats;
}

const ATTEMPTS = 4;

function checkOneFormat(repos: RepoReading[], store: Store): void {
  const mismatch = repos.find((repo) => repo.format !== store.format);
  if (!mismatch) return;
  const message = `The repo at ${mismatch.state.path || '.'} uses ${mismatch.format} object names, and the rest ${store.format}.`;
  const ignoreFile = repos[0]?.state.isPlainFolder ? '.gitignore' : '.git/info/exclude';
  throw new LidhopError('unsupported_repo', message, `Add that folder to ${ignoreFile} so that it stays behind.`);
}

function checkLimit(amount: number, most: number, subject: string, setting: keyof Limits): void {
  if (amount <= most) return;
  const limit = setting === 'bytes' ? `${formatBytes(most)} ("megabytes")` : `${plural(most, 'file')} ("files")`;
  throw new LidhopError('too_large', `${subject} is over the limit of ${limit}.`);
}

export function checkBytes(bytes: number, limits: Limits, what: string): void {
  checkLimit(bytes, limits.bytes, `${what}, at ${formatBytes(bytes)},`, 'bytes');
}

export function checkFileCount(count: number, limits: Limits): void {
  checkLimit(count, limits.files, 'The number of files', 'files');
}

export function checkWorkSize(sizes: ReadonlyMap<string, number>, limits: Limits, what = 'The working tree'): void {
  checkFileCount(sizes.size, limits);
  checkBytes(
    [...sizes.values()].reduce((sum, size) => sum + size, 0),
    limits,
    what,
  );
}

/** Every path that git knows or would add, with its mode in the index if it has one. */
function listCandidates(repos: RepoReading[], alsoTake: Iterable<string>): Candidates {
  const paths: Candidates = new Map(Array.from(alsoTake, (path) => [path, undefined]));
  for (const { state, index, untracked } of repos) {
    for (const path of untracked) if (!path.endsWith('/')) paths.set(joinPath(state.path, path), undefined);
    for (const { path, mode } of index) paths.set(joinPath(state.path, path), mode);
  }
  for (const path of paths.keys()) if (isWithin(STAGING_FOLDER, path)) paths.delete(path);
  return paths;
}

/** What stays behind is kept out of the index too. If it is committed, the other end gets it as HEAD has it. */
async function collectIndexes(repos: RepoReading[], left: Map<string, LeftBehind>, work: Tree): Promise<Tree> {
  const index: Tree = new Map();
  for (const [number, { place, state, index: entries }] of repos.entries()) {
    const staysBehind = (path: string): boolean => left.has(joinPath(state.path, path));
    const hidden = new Set(entries.map((entry) => entry.path).filter(staysBehind));
    for (const { stage, path, mode, oid } of entries)
      if (!hidden.has(path)) index.set(`${number}/${stage}/${path}`, { mode, oid });
    if (hidden.size === 0) continue;

    for (const flag of ['intentToAdd', 'skipWorktree', 'assumeUnchanged'] as const)
      state[flag] = state[flag].filter((path) => !hidden.has(path));
    const committed = state.head ? await readTree(place, state.head) : undefined;
    for (const path of hidden) {
      const entry = committed?.get(path);
      const note = left.get(joinPath(state.path, path));
      if (!entry || !note || entry.mode === MODE.submodule) continue;
      index.set(`${number}/0/${path}`, entry);
      work.set(note.path, entry);
      if (note.reason === 'env') note.reason = 'committed-env';
    }
  }
  return index;
}

async function captureOnce(options: CaptureOptions, trustCache: boolean): Promise<Capture> {
  const { root, limits, leave, alsoTake = [], alsoRepos, currentSession, otherCurrentSessions } = options;
  const repos = await readRepos(root, {
    read: options.read,
    alsoRepos,
    store: options.store,
    handedOff: options.earlier?.manifest.repos[0],
    mostFiles: limits.files,
  });
  checkOneFormat(repos, options.store);
  const store = borrowing(
    options.store,
    repos.map((repo) => repo.objectFolder),
  );
  const candidates = listCandidates(repos, [...alsoTake, ...((await options.findMore?.(repos)) ?? [])]);
  for (const path of options.alsoIgnore ?? []) if (candidates.get(path) === undefined) candidates.delete(path);
  checkFileCount(candidates.size, limits);

  const inspectedAt = Date.now();
  const unreadable = repos.flatMap((repo) => repo.unreadable.map((name) => joinPath(repo.state.path, name)));
  const { taken, left } = await sortCandidates(root, candidates, { unreadable, leave, isThorough: !trustCache });
  const sizes = new Map(Array.from(taken, ([path, info]) => [path, info.size]));
  checkWorkSize(sizes, limits);

  // In a partial clone a missing object is no error, so nothing would notice a cached id that gc has removed.
  const isPartial = repos.some((repo) => repo.state.partial);
  const [oids, side] = await Promise.all([
    storeFiles(store, root, taken, { trustCache: trustCache && !isPartial, inspectedAt }),
    storeSideFiles(store, options.sideFiles ?? [], trustCache ? options.earlier?.files : undefined),
  ]);
  const hasExecutableBit = repos[0]?.config.get('core.filemode') !== 'false';
  const modeOf = (path: string, info: Stats): string => {
    if (info.isSymbolicLink()) return MODE.symlink;
    const isExecutable = hasExecutableBit ? info.mode & 0o100 : candidates.get(path) === MODE.executable;
    return isExecutable ? MODE.executable : MODE.file;
  };
  const work: Tree = new Map(
    Array.from(taken, ([path, info]) => [path, { mode: modeOf(path, info), oid: oids.get(path) ?? '' }]),
  );
  const index = await collectIndexes(repos, left, work);
  for (const { path, reason } of left.values()) {
    const entry = reason === 'unreadable' ? options.lastReadable?.get(path) : undefined;
    if (entry) work.set(path, entry);
  }

  const state: Tree = new Map();
  for (const [number, repo] of repos.entries()) {
    repo.state.filtered = await filteredFiles(store, repo, work);
    for (const [name, bytes] of repo.stateFiles)
      state.set(`${number}/${name}`, { mode: MODE.file, oid: await writeBlob(store, bytes) });
  }

  for (const name of options.carried ?? []) {
    side.sizes[name] = options.earlier?.manifest.files[name] ?? 0;
    for (const [piece, entry] of piecesIn(options.earlier?.files, name)) side.files.set(piece, entry);
  }
  const extra = await captureExtraFolders(store, options.extraFolders ?? [], {
    mostFiles: limits.files,
    trustCache: trustCache && !isPartial,
    checkSize: (all) => checkWorkSize(all, limits, 'The extra folders’ content'),
  });
  const manifest = manifestOf({
    repos: repos.map((repo) => repo.state) as Manifest['repos'],
    leftBehind: [...left.values()],
    extraFolders: extra.listed.length > 0 ? extra.listed : undefined,
    files: side.sizes,
    currentSession,
    otherCurrentSessions: Object.keys(otherCurrentSessions ?? {}).length > 0 ? otherCurrentSessions : undefined,
  });
  const checkpoint = await writeCheckpoint(store, {
    manifest,
    work,
    index,
    state,
    files: side.files,
    folders: extra.files,
  });
  return { checkpoint, store, repos, sizes, folderSizes: extra.sizes, sideReadings: side.readings };
}

/** Takes a checkpoint without writing to the repo. An agent may be at work in it, so a vanished file is retried. */
export async function capture(options: CaptureOptions): Promise<Capture> {
  const alsoTake = [...(options.alsoTake ?? [])];
  for (let attempt = 1; ; attempt++) {
    try {
      return await captureOnce({ ...options, alsoTake }, attempt === 1);
    } catch (error) {
      if (attempt === ATTEMPTS || !hasCode(error, 'git_failed', 'ENOENT', 'EINVAL')) throw error;
      logIgnored('take a checkpoint, so it is tried again')(error);
    }
  }
}
