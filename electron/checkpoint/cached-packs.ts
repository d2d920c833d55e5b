// The packs of committed objects that a host caches: which of them a repo may use, and making and storing one.
import { Readable, type Transform } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { constants, createBrotliCompress, createBrotliDecompress } from 'node:zlib';
import { type CachedPack, type ListedPack, MOST_COMMITS_PER_PACK } from '../../shared/model/cached-pack';
import { LidhopError } from '../../shared/model/errors';
import { historyTips, type RepoState } from '../../shared/model/manifest';
import type { Limits } from '../../shared/model/spec';
import { MEGABYTE } from '../../shared/text/quantities';
import { noop } from '../system/async';
import type { Bytes } from '../system/run';
import { asLines, git, gitLines, gitOrNull, gitStream } from './git/command';
import { checkingArrival, storePack } from './pack';
import { PACK_OBJECTS, withShallowFile } from './pack-objects';
import { objectSizes, type Store } from './store';

/** The history before these last commits is a pack by itself, which still serves after they have been amended or rebased. */
const RECENT_COMMITS = 20;
/** This quality takes in about 40 MB a second on one core. */
const BROTLI = {
  params: { [constants.BROTLI_PARAM_QUALITY]: 5, [constants.BROTLI_PARAM_LGWIN]: 22 },
  chunkSize: 64 * 1024,
  // It works ahead, or the link would idle while files that compress well are read.
  readableHighWaterMark: 2 * MEGABYTE,
};

const excluding = (commits: readonly string[]): string[] => commits.map((oid) => `^${oid}`);

/** Whether the repo's own history has these commits, which the store is known to hold. */
async function reaches(store: Store, repo: RepoState, commits: readonly string[]): Promise<boolean> {
  const tips = historyTips([repo]);
  if (commits.every((oid) => tips.includes(oid))) return true;
  const input = asLines([...commits, ...excluding(tips)]);
  return (await git(await withShallowFile(store, [repo]), ['rev-list', '--max-count=1', '--stdin'], input)) === '';
}

/**
 * Returns a test of whether a sandbox of this repo may be given a pack. It may only if all of the pack is in the history
 * that travels anyway. So it never sees another repo's objects, nor a commit that the user has since dropped.
 */
export async function usablePackTest(
  store: Store,
  repo: RepoState,
  packs: readonly ListedPack[],
): Promise<(pack: ListedPack) => Promise<boolean>> {
  const known = await objectSizes(store, [...new Set(packs.flatMap(({ commits }) => commits))]);
  return async ({ commits }) => commits.every((oid) => known.has(oid)) && reaches(store, repo, commits);
}

/** The tips whose history is packed in turn: the settled past, the present branch, and the other refs. */
export async function historyStages(store: Store, repo: RepoState): Promise<string[][]> {
  const past = repo.head && (await gitOrNull(store, ['rev-parse', '-q', '--verify', `${repo.head}~${RECENT_COMMITS}`]));
  return [past ? [past] : [], repo.head ? [repo.head] : [], historyTips([repo])];
}

/** The commits that `tips` name, without those in the history of `had`. */
export async function commitsBeyond(store: Store, tips: readonly string[], had: readonly string[]): Promise<string[]> {
  if (tips.length === 0) return [];
  const commits = await gitLines(store, ['rev-list', '--no-walk', '--stdin'], asLines(tips));
  const beyond =
    had.length > 0 && new Set(await gitLines(store, ['rev-list', '--stdin'], asLines([...tips, ...excluding(had)])));
  return commits.filter((oid) => !beyond || beyond.has(oid)).slice(0, MOST_COMMITS_PER_PACK);
}

async function* transformed(bytes: Bytes, transform: Transform): AsyncGenerator<Buffer> {
  // A failure at either end destroys `transform`, and is thrown as that is read.
  pipeline(Readable.from(bytes, { objectMode: false }), transform).catch(noop);
  yield* transform as AsyncIterable<Buffer>;
}

/** `had` are the commits of the packs that it comes after. From the same store, the bytes are the same each time. */
export async function* makeCachedPack(
  store: Store,
  { kind, commits }: Pick<CachedPack, 'kind' | 'commits'>,
  had: readonly string[],
): AsyncGenerator<Buffer> {
  const args = [...PACK_OBJECTS, '--stdout', '--threads=1'];
  if (kind === 'history') {
    yield* gitStream(store, [...args, '--thin'], asLines([...commits, ...excluding(had)]));
    return;
  }
  // git compresses each file by itself. Compressed together, they are a quarter to two thirds smaller.
  const plain = [...args, '--window=0', '--compression=0', '--no-reuse-object'];
  const place = await withShallowFile(store, [{ shallow: commits }]);
  yield* transformed(gitStream(place, plain, asLines(commits)), createBrotliCompress(BROTLI));
}

export function receiveCachedPack(store: Store, kind: CachedPack['kind'], bytes: Bytes, limits: Limits): Promise<void> {
  return checkingArrival(async () => {
    const pack = kind === 'tree' ? transformed(bytes, createBrotliDecompress({ chunkSize: 256 * 1024 })) : bytes;
    await storePack(store, pack, limits, false).catch((error: unknown) => {
      // Only zlib's errors have a number and no system call.
      throw error instanceof Error && 'errno' in error && !('syscall' in error)
        ? new LidhopError('bad_checkpoint', `A cached pack is damaged: ${error.message}`)
        : error;
    });
  });
}
