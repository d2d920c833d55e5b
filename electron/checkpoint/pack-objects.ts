// Runs `git pack-objects` on a store: which objects go in, where history ends, and where the pack is written.
import { createHash } from 'node:crypto';
import { delimiter, join } from 'node:path';
import type { RepoState } from '../../shared/model/manifest';
import { exists, writePrivateFile } from '../system/files';
import { asLines, git } from './git/command';
import { borrowing, loosePath, objectSizes, type Store, withEnv } from './store';

type ShallowCommits = readonly { shallow: readonly string[] }[];

/** The commits whose parents these repos lack. */
export const shallowCommitsOf = (repos: ShallowCommits): string[] =>
  [...new Set(repos.flatMap((repo) => repo.shallow))].sort();

/** The store, with history ending where these repos' does. */
export async function withShallowFile(store: Store, repos: ShallowCommits): Promise<Store> {
  const boundary = asLines(shallowCommitsOf(repos));
  if (!boundary) return store;
  const file = join(store.cwd, `shallow-${createHash('sha256').update(boundary).digest('hex').slice(0, 16)}`);
  if (!(await exists(file))) await writePrivateFile(file, boundary);
  return withEnv(store, { GIT_SHALLOW_FILE: file });
}

/** A partial clone lacks objects by design. */
export const missingObjectFlags = (repos: readonly RepoState[]): string[] =>
  repos.some((repo) => repo.partial) ? ['--missing=allow-any'] : [];

/**
 * Input for `--revs` or `--stdin`. Those of `had` that the store lacks are left out, since git would fail on them. Except
 * in a thin pack, git leaves out the files of a commit only if that is a parent of a wanted one, or among `withFiles`.
 */
export async function revisionList(
  store: Store,
  wanted: readonly string[],
  had: readonly string[],
  withFiles: readonly string[] = [],
): Promise<string> {
  // Between two checkpoints of a standby, finding the earlier one as a loose object saves starting a process.
  const isKnownPresent = had.length === 0 || (had.length === 1 && (await exists(loosePath(store, had[0] ?? ''))));
  const known = isKnownPresent ? had : [...(await objectSizes(store, had)).keys()];
  const trees = withFiles.filter((oid) => known.includes(oid)).map((oid) => `${oid}^{tree}`);
  return asLines([...wanted, ...[...known, ...trees].map((name) => `^${name}`)]);
}

// --shallow makes git leave out, and delta against, what the other end's checkpoints hold, though they are not ancestors.
export const PACK_OBJECTS = ['pack-objects', '--revs', '--shallow', '--delta-base-offset', '-q'];

/** Returns the pack's name, which is empty if there was nothing to pack. */
export async function writePack(
  store: Store,
  repos: readonly RepoState[],
  input: string,
  objectFolder: string,
  window = 0,
): Promise<string> {
  const flags = [
    '--non-empty',
    `--window=${window}`,
    ...(window === 0 ? ['--compression=1'] : []),
    ...missingObjectFlags(repos),
  ];
  const place = await withShallowFile(store, repos);
  if (objectFolder === join(store.cwd, 'objects'))
    return git(place, [...PACK_OBJECTS, ...flags, join(objectFolder, 'pack', 'pack')], input);
  // git writes a pack in its own object folder and then renames it, which fails across disks. So git is given the
  // target as its object folder.
  const alternates = [
    place.env.GIT_ALTERNATE_OBJECT_DIRECTORIES,
    borrowing(store, [join(store.cwd, 'objects')]).env.GIT_ALTERNATE_OBJECT_DIRECTORIES,
  ];
  const writingThere = withEnv(place, {
    GIT_OBJECT_DIRECTORY: objectFolder,
    GIT_ALTERNATE_OBJECT_DIRECTORIES: alternates.filter(Boolean).join(delimiter),
  });
  return git(writingThere, [...PACK_OBJECTS, ...flags, join(objectFolder, 'pack', 'pack')], input);
}

/** Gives a working repo the objects that `wanted` needs, except those that `had` reaches. Returns as `writePack` does. */
export async function copyObjects(
  store: Store,
  repo: RepoState,
  objectFolder: string,
  wanted: readonly string[],
  had: readonly string[],
): Promise<string> {
  return wanted.length > 0
    ? writePack(store, [repo], await revisionList(store, wanted, had, repo.head ? [repo.head] : []), objectFolder)
    : '';
}
