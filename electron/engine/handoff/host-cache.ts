// Sends a repo's committed objects by way of its host's cache: only what that lacks, and from where an upload was cut off.
import { createHash, randomBytes } from 'node:crypto';
import type { CachedPack, ListedPack } from '../../../shared/model/cached-pack';
import type { RepoState } from '../../../shared/model/manifest';
import { commitsBeyond, historyStages, makeCachedPack, usablePackTest } from '../../checkpoint/cached-packs';
import type { Store } from '../../checkpoint/store';
import type { HostCaller } from '../../hosts';
import { deferred, noop } from '../../system/async';
import { ByteReader } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import type { Bytes } from '../../system/run';
import type { CallOptions } from '../../wire/peer';

/** Past this many packs, what is new goes to the sandbox alone. */
const LONGEST_CHAIN = 12;

export interface CacheTarget extends Pick<CallOptions, 'signal' | 'mostInFlight'> {
  call: HostCaller;
  /** The sandbox that the packs are for. */
  id: string;
  store: Store;
  /** Counts what is sent, for the user. */
  counted: (bytes: Bytes) => Bytes;
}

/** What a sandbox has once it is given `packs`. */
export interface CachedObjects {
  packs: string[];
  commits: string[];
  /** The commits come without their parents. */
  isShallow: boolean;
  /** The last pack may still be on its way. */
  uploaded: Promise<void>;
}

/** The rest of a pack, if the part that the host has is how the pack begins now. After `git gc` it may not be. */
async function restOf(bytes: Bytes, partial: ListedPack): Promise<Bytes | undefined> {
  const reader = new ByteReader(bytes);
  const hash = createHash('sha256');
  const readBeginning = async (): Promise<string> => {
    for await (const chunk of reader.take(partial.bytes)) hash.update(chunk);
    return hash.digest('hex');
  };
  const isSame = (await readBeginning().catch(logIgnored('go on with a pack'))) === partial.hashSoFar;
  async function* rest(): AsyncGenerator<Buffer> {
    try {
      yield* reader.remaining();
    } finally {
      await reader.close();
    }
  }
  if (isSame) return rest();
  await reader.close();
  return undefined;
}

/** Returns once the host has begun to take the pack. */
async function startUpload(
  { call, id, store, counted, signal, mostInFlight }: CacheTarget,
  { kind, commits, after }: Omit<CachedPack, 'name'>,
  had: readonly string[],
  partial?: ListedPack,
): Promise<{ name: string; uploaded: Promise<void> }> {
  const make = (): Bytes => makeCachedPack(store, { kind, commits }, had);
  const rest = partial && (await restOf(make(), partial));
  const name = rest ? partial.name : randomBytes(16).toString('hex');
  const from = rest ? { offset: partial.bytes } : { offset: 0, replaces: partial?.name };
  const begun = deferred();
  const output = async (bytes: Bytes): Promise<void> => {
    for await (const chunk of bytes) if (chunk.length > 0) begun.resolve();
  };
  const options = { input: counted(rest ?? make()), output, signal, mostInFlight };
  const uploaded = call('cachePack', { id, pack: { name, kind, commits, after }, ...from }, options).then(noop);
  await Promise.race([begun.promise, uploaded]);
  return { name, uploaded };
}

/** HEAD's files, or those of another commit of the repo that the host has. `repo` has all its refs and history. */
export async function cacheTree(target: CacheTarget, repo: RepoState, head: string): Promise<CachedObjects> {
  const listed = await target.call('cachedPacks', { id: target.id, kind: 'tree' });
  const isUsable = await usablePackTest(target.store, repo, listed);
  const isOfHead = ({ commits }: ListedPack): boolean => commits[0] === head;
  const whole = listed.filter(({ hashSoFar }) => hashSoFar === undefined);
  for (const pack of [...whole.filter(isOfHead), ...whole])
    if (await isUsable(pack))
      return { packs: [pack.name], commits: pack.commits, isShallow: true, uploaded: Promise.resolve() };
  const { name, uploaded } = await startUpload(
    target,
    { kind: 'tree', commits: [head], after: null },
    [],
    listed.find(isOfHead),
  );
  return { packs: [name], commits: [head], isShallow: true, uploaded };
}

/** Of the chains of packs that follow `after` and that the repo may use, the one that saves the most. */
async function largestChain(
  listed: readonly ListedPack[],
  isUsable: (pack: ListedPack) => Promise<boolean>,
  after: string | null = null,
): Promise<ListedPack[]> {
  const bytesOf = (chain: readonly ListedPack[]): number => chain.reduce((sum, { bytes }) => sum + bytes, 0);
  let largest: ListedPack[] = [];
  for (const pack of listed.filter((candidate) => candidate.after === after)) {
    if (!(await isUsable(pack))) continue;
    const chain = [pack, ...(pack.hashSoFar === undefined ? await largestChain(listed, isUsable, pack.name) : [])];
    if (bytesOf(chain) >= bytesOf(largest)) largest = chain;
  }
  return largest;
}

/** The history of the repo's refs. That of a shallow or partial clone is not cached, since it is not all there. */
export async function cacheHistory(target: CacheTarget, repo: RepoState): Promise<CachedObjects> {
  const { call, id, store } = target;
  const cached: CachedObjects = { packs: [], commits: [], isShallow: false, uploaded: Promise.resolve() };
  if (repo.shallow.length > 0 || repo.partial || !repo.head) return cached;
  const add = async (commits: string[], listed?: ListedPack): Promise<void> => {
    const pack = { kind: 'history' as const, commits, after: cached.packs.at(-1) ?? null };
    const upload =
      listed && listed.hashSoFar === undefined ? undefined : await startUpload(target, pack, cached.commits, listed);
    await upload?.uploaded;
    cached.packs.push(upload?.name ?? listed?.name ?? '');
    cached.commits.push(...commits);
  };
  const listed = await call('cachedPacks', { id, kind: 'history' });
  for (const pack of await largestChain(listed, await usablePackTest(store, repo, listed)))
    await add(pack.commits, pack);
  for (const tips of await historyStages(store, repo)) {
    const commits = cached.packs.length < LONGEST_CHAIN ? await commitsBeyond(store, tips, cached.commits) : [];
    if (commits.length > 0) await add(commits);
  }
  return cached;
}
