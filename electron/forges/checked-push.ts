// Passes a sandbox's push on to the forge, if all of it is allowed.
import { createReadStream, createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { LidhopError, messageOf } from '../../shared/model/errors';
import type { ObjectFormat } from '../../shared/model/manifest';
import { BRANCH_PREFIX, mayPushBranch } from '../../shared/model/push';
import { plainLine } from '../../shared/text/plain-text';
import { formatBytes, MEGABYTE } from '../../shared/text/quantities';
import { ByteReader, collect, limitBytes } from '../system/byte-reader';
import type { Bytes } from '../system/run';
import { readParents } from './pack-commits';
import {
  encodePushRequest,
  encodeRefusals,
  type PushRequest,
  readPushReport,
  readPushRequest,
  type RefUpdate,
} from './push-request';
import type { RemoteRepo } from './remote-repo';

const MOST_COMMITS_ASKED = 256;
const LONGEST_REPORT = 4 * MEGABYTE;

export interface PushLimits {
  branches: string[];
  format: ObjectFormat;
  mostBytes: number;
  /** Holds the pack while it is checked. */
  packFile: string;
}

export interface PushResult {
  /** For the sandbox's git. */
  answer: Buffer;
  pushed: { branch: string; commit: string }[];
  refused: { what: string; reason: string }[];
}

const shortName = (ref: string): string => (ref.startsWith(BRANCH_PREFIX) ? ref.slice(BRANCH_PREFIX.length) : ref);

function whyNotAllowed({ ref, to }: RefUpdate, { capabilities }: PushRequest, limits: PushLimits): string | undefined {
  if (!ref.startsWith(BRANCH_PREFIX) || !mayPushBranch(limits, shortName(ref)))
    return `only branches that match ${limits.branches.join(', ')} may be pushed`;
  if (to === null) return 'branches may not be deleted';
  return capabilities.includes('push-options') ? 'push options are not allowed' : undefined;
}

/** Follows the parents in the pack, and asks the forge about the history of the commits that it has already. */
async function descendsFrom(repo: RemoteRepo, parents: Map<string, string[]>, to: string, from: string) {
  const history = new Set([to]);
  for (const commit of history) for (const parent of parents.get(commit) ?? []) history.add(parent);
  if (history.has(from)) return true;
  const outside = [...history].filter((commit) => !parents.has(commit)).slice(0, MOST_COMMITS_ASKED);
  return outside.length > 0 && repo.isAncestor(from, outside);
}

/** A push doesn't say that it is forced. The forge moves a ref only from `from`, so it is enough that `to` descends from that. */
async function findForced(repo: RemoteRepo, updates: RefUpdate[], limits: PushLimits): Promise<Map<string, string>> {
  const current = await repo.currentRefs(updates.map(({ ref }) => ref));
  const reasons = new Map<string, string>();
  let parents: Map<string, string[]> | undefined;
  for (const { ref, from, to } of updates) {
    if (from !== (current.get(ref) ?? null)) reasons.set(ref, 'the branch has changed on the forge; fetch first');
    else if (from !== null && to !== null) {
      parents ??= await readParents(limits.packFile, limits.format);
      if (!(await descendsFrom(repo, parents, to, from)))
        reasons.set(ref, 'force is not allowed; add commits on top of the pushed ones, or push a new branch');
    }
  }
  return reasons;
}

function refuse(request: PushRequest, reasons: ReadonlyMap<string, string>): PushResult {
  const shown = request.updates.map(({ ref }): [string, string] => [
    ref,
    `Lidhop: ${plainLine(reasons.get(ref) ?? 'another ref of this push was refused')}`,
  ]);
  const refused = Array.from(reasons, ([ref, reason]) => ({ what: shortName(ref), reason }));
  return { answer: encodeRefusals(request, new Map(shown)), pushed: [], refused };
}

async function forward(repo: RemoteRepo, request: PushRequest, packBytes: number, limits: PushLimits) {
  const start = encodePushRequest(request, limits.format);
  async function* body(): AsyncGenerator<Buffer> {
    yield start;
    yield* createReadStream(limits.packFile) as AsyncIterable<Buffer>;
  }
  const answering = await repo.call('git-receive-pack', body(), { 'content-length': start.length + packBytes });
  const answer = await collect(
    limitBytes(answering, LONGEST_REPORT, () => new Error('The forge’s answer is too long.')),
  );
  const report = await readPushReport(request, answer);
  const result: PushResult = { answer, pushed: [], refused: [] };
  for (const { ref, to } of request.updates) {
    const reason = report.get(ref);
    if (reason === null && to) result.pushed.push({ branch: shortName(ref), commit: to });
    else result.refused.push({ what: shortName(ref), reason: `the forge said: ${reason ?? 'nothing'}` });
  }
  return result;
}

async function checkAndForward(repo: RemoteRepo, reader: ByteReader, limits: PushLimits): Promise<PushResult> {
  const request = await readPushRequest(reader, limits.format);
  const { updates } = request;
  // Before a large push, git tries the connection with an empty one.
  if (updates.length === 0) return { answer: Buffer.alloc(0), pushed: [], refused: [] };
  const forbidden = new Map<string, string>();
  for (const update of updates) {
    const reason = whyNotAllowed(update, request, limits);
    if (reason) forbidden.set(update.ref, reason);
  }
  if (forbidden.size > 0) return refuse(request, forbidden);

  const tooLarge = (): Error =>
    new LidhopError('too_large', `a push may have at most ${formatBytes(limits.mostBytes)}`);
  try {
    const pack = createWriteStream(limits.packFile, { mode: 0o600 });
    await pipeline(limitBytes(reader.remaining(), limits.mostBytes, tooLarge), pack);
    const forced = await findForced(repo, updates, limits);
    return forced.size > 0 ? refuse(request, forced) : await forward(repo, request, pack.bytesWritten, limits);
  } catch (error) {
    // git shows the reason in a report, and nothing of an HTTP error's text.
    return refuse(request, new Map(updates.map(({ ref }) => [ref, messageOf(error)])));
  } finally {
    await rm(limits.packFile, { force: true });
  }
}

/** If one ref is refused, nothing of the push reaches the forge. It may leave the end of `body` unread. */
export function checkedPush(repo: RemoteRepo, body: Bytes, limits: PushLimits): Promise<PushResult> {
  const reader = new ByteReader(body);
  return checkAndForward(repo, reader, limits).finally(() => reader.close());
}
