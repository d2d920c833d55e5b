import { hasCode, LidhopError } from '../../shared/model/errors';
import { type Manifest, manifestOf } from '../../shared/model/manifest';
import { isWithin, joinPath } from '../../shared/model/repo-path';
import type { SideFile } from '../../shared/model/side-file';
import type { Limits } from '../../shared/model/spec';
import { MODE, type Tree } from '../../shared/model/tree';
import { formatBytes, plural } from '../../shared/text/quantities';
import { logIgnored } from '../system/debug-log';
import { STAGING_FOLDER } from './apply';
import { type Candidates, type LeaveRule, sortCandidates } from './candidates';
import { type Checkpoint, hasSameContents, writeCheckpoint } from './checkpoint';
import { captureExtraFolders, type ExtraFolder } from './extra-folders';
import { storeFiles } from './file-ids';
import { filteredFiles } from './filters';
import { collectIndexes, storeStateFiles } from './git-state';
import type { RepoReading } from './read-repo';
import { readRepos, type RepoSearch } from './read-repos';
import { piecesIn, type SideFileStats, storeSideFiles } from './side-files';
import { borrowing, type Store } from './store';

export interface CaptureOptions extends RepoSearch {
  root: string;
  store: Store;
  limits: Limits;
  /** The repos, if they have only just been read. */
  repos?: RepoReading[];
  leave?: LeaveRule;
  /** Paths that are captured even when git ignores them, so that a file which became ignored doesn't look deleted. */
  alsoTake?: Iterable<string>;
  /** Paths that are passed over, as if git ignored them, unless git tracks them. */
  alsoIgnore?: readonly string[];
  extraFolders?: readonly ExtraFolder[];
  sideFiles?: readonly SideFile[];
  /** An earlier checkpoint that the store holds, to save writing its pieces again. */
  earlier?: Checkpoint;
  /** A checkpoint in the store's own packs. It is the result if nothing has changed since. */
  owned?: Checkpoint;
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
  const paths: Candidates = new Map();
  for (const path of alsoTake) paths.set(path, undefined);
  for (const { state, index, untracked } of repos) {
    for (const path of untracked) if (!path.endsWith('/')) paths.set(joinPath(state.path, path), undefined);
    for (const { path, mode } of index) paths.set(joinPath(state.path, path), mode);
  }
  for (const path of paths.keys()) if (isWithin(STAGING_FOLDER, path)) paths.delete(path);
  return paths;
}

/** The side files that are read, and those that are carried over. */
export async function storeAllSideFiles(
  store: Store,
  { sideFiles = [], carried = [], earlier }: CaptureOptions,
  known: Tree | undefined,
  readings?: SideFileStats,
): ReturnType<typeof storeSideFiles> {
  const side = await storeSideFiles(store, sideFiles, known, readings);
  for (const name of carried) {
    side.sizes[name] = earlier?.manifest.files[name] ?? 0;
    for (const [piece, entry] of piecesIn(earlier?.files, name)) side.files.set(piece, entry);
  }
  return side;
}

export const currentSessionsOf = ({
  currentSession,
  otherCurrentSessions = {},
}: CaptureOptions): Pick<Manifest, 'currentSession' | 'otherCurrentSessions'> => ({
  currentSession,
  otherCurrentSessions: Object.keys(otherCurrentSessions).length > 0 ? otherCurrentSessions : undefined,
});

type Contents = Omit<Checkpoint, 'id'>;

async function readContents(
  options: CaptureOptions,
  trustCache: boolean,
): Promise<Omit<Capture, 'checkpoint'> & { contents: Contents }> {
  const { root, limits, leave, alsoTake = [], alsoRepos } = options;
  const search = { read: options.read, alsoRepos, store: options.store, handedOff: options.earlier?.manifest.repos[0] };
  const repos = (trustCache && options.repos) || (await readRepos(root, { ...search, mostFiles: limits.files }));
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
  const sizes = new Map<string, number>();
  for (const [path, { size }] of taken) sizes.set(path, size);
  checkWorkSize(sizes, limits);

  // In a partial clone a missing object is no error, so nothing would notice a cached id that gc has removed.
  const isPartial = repos.some((repo) => repo.state.partial);
  const [oids, side] = await Promise.all([
    storeFiles(store, root, taken, { trustCache: trustCache && !isPartial, inspectedAt }),
    storeAllSideFiles(store, options, trustCache ? options.earlier?.files : undefined),
  ]);
  const hasExecutableBit = repos[0]?.config.get('core.filemode') !== 'false';
  const work: Tree = new Map();
  for (const [path, { mode }] of taken) {
    const inIndex = candidates.get(path) === MODE.executable ? MODE.executable : MODE.file;
    work.set(path, { mode: hasExecutableBit || mode === MODE.symlink ? mode : inIndex, oid: oids.get(path) ?? '' });
  }
  const index = await collectIndexes(repos, left, work);
  for (const { path, reason } of left.values()) {
    const entry = reason === 'unreadable' ? options.lastReadable?.get(path) : undefined;
    if (entry) work.set(path, entry);
  }

  for (const repo of repos) repo.state.filtered = await filteredFiles(store, repo, work);
  const state = await storeStateFiles(store, repos);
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
    ...currentSessionsOf(options),
  });
  const contents = { manifest, work, index, state, files: side.files, folders: extra.files };
  return { contents, store, repos, sizes, folderSizes: extra.sizes, sideReadings: side.readings };
}

/** An agent may be at work in the repo, so a vanished file is retried. Only the first attempt trusts what is cached. */
async function withRetries<T>(attemptWith: (trustCache: boolean) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await attemptWith(attempt === 1);
    } catch (error) {
      if (attempt === ATTEMPTS || !hasCode(error, 'git_failed', 'ENOENT', 'EINVAL')) throw error;
      logIgnored('take a checkpoint, so it is tried again')(error);
    }
  }
}

/** Takes a checkpoint without writing to the repo. */
export function capture(options: CaptureOptions): Promise<Capture> {
  const alsoTake = [...(options.alsoTake ?? [])];
  return withRetries(async (trustCache) => {
    const { contents, ...reading } = await readContents({ ...options, alsoTake }, trustCache);
    const { owned } = options;
    const isUnchanged = owned && hasSameContents(owned, contents);
    return { ...reading, checkpoint: isUnchanged ? owned : await writeCheckpoint(reading.store, contents) };
  });
}

/** What a checkpoint would hold, for a comparison. The store may lack some of it. */
export function inspectRepo(options: CaptureOptions): Promise<Contents> {
  const alsoTake = [...(options.alsoTake ?? [])];
  return withRetries(async (trustCache) => (await readContents({ ...options, alsoTake }, trustCache)).contents);
}
