// Sends a checkpoint to a sandbox: what that lacks, and everything if that turns out not to be enough.
import { hasCode } from '../../../shared/model/errors';
import { historyTips, oldestCommit, type ShallowBoundary } from '../../../shared/model/manifest';
import { formatBytes } from '../../../shared/text/quantities';
import type { CheckpointSummary } from '../../checkpoint/checkpoint';
import { packCheckpoint } from '../../checkpoint/pack';
import { withShallowBoundary } from '../../checkpoint/shallow-boundary';
import type { Store } from '../../checkpoint/store';
import { countBytes } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import type { Bytes } from '../../system/run';
import type { Progress } from '../engine';
import { type CachedObjects, cacheHistory, type CacheTarget, cacheTree } from './host-cache';

export interface ProgressReporter {
  progress: Progress;
  /** How the step that was last announced is getting on. */
  detail?: Progress;
  signal?: AbortSignal;
}

/** Tells the user the sum of all the streams that it is given. */
export function byteCounter({ detail }: Pick<ProgressReporter, 'detail'>): (bytes: Bytes) => Bytes {
  let sum = 0;
  return (bytes) => {
    let counted = 0;
    return countBytes(bytes, (total) => {
      sum += total - counted;
      counted = total;
      detail?.(formatBytes(sum));
    });
  };
}

/** `isAgainstSince` is false when the pack is sent again without relying on `since`. */
export async function sendPack<T>(
  store: Store,
  checkpoint: CheckpointSummary,
  since: readonly CheckpointSummary[],
  reporter: Pick<ProgressReporter, 'detail'>,
  send: (input: Bytes, isAgainstSince: boolean) => Promise<T>,
): Promise<T> {
  const sendSince = (held: readonly CheckpointSummary[], commits: string[] = []): Promise<T> =>
    send(byteCounter(reporter)(packCheckpoint(store, checkpoint, held, commits)), held.length > 0);
  const orElse =
    (code: string, next: () => Promise<T>) =>
    (error: unknown): Promise<T> => {
      if (since.length === 0 || !hasCode(error, code)) throw error;
      return next();
    };
  // After a rebase and `git gc`, this end can no longer read what it sent before. Commits that it still has save the
  // most.
  const commits = historyTips(
    since.flatMap(({ manifest }) => manifest.repos.filter(({ shallow }) => shallow.length === 0)),
  );
  return sendSince(since)
    .catch(orElse('git_failed', () => sendSince([], commits)))
    .catch(orElse('bad_checkpoint', () => sendSince([])));
}

export interface CachedDelivery {
  input: Bytes;
  /** The host's cached packs that `input` builds on. */
  packs: string[];
  signal?: AbortSignal;
}

/**
 * Sends `checkpoint`, as far as `cut`, with the top repo's committed objects going by way of the host's cache. A
 * damaged cache, or a sandbox of a release that knows none, is sent everything.
 */
export async function sendThroughCache<T>(
  target: CacheTarget,
  checkpoint: CheckpointSummary,
  { cut, since }: { cut: ShallowBoundary; since: readonly CheckpointSummary[] },
  send: (delivery: CachedDelivery) => Promise<T>,
): Promise<T> {
  const { store, counted, signal } = target;
  const [top] = checkpoint.manifest.repos;
  const oldest = oldestCommit(cut, top.path);
  const sent = withShallowBoundary(checkpoint, cut);
  const attempt = new AbortController();
  const cancel = (): void => attempt.abort(signal?.reason);
  signal?.throwIfAborted();
  signal?.addEventListener('abort', cancel);
  const sendAfter = async ({ packs, commits, isShallow, uploaded }: CachedObjects): Promise<T> => {
    uploaded.catch((error: unknown) => attempt.abort(error));
    const input = counted(packCheckpoint(store, sent, since, commits, isShallow ? commits : []));
    return send({ input, packs, signal: attempt.signal });
  };
  try {
    const cancellable = { ...target, signal: attempt.signal };
    return await sendAfter(await (oldest ? cacheTree(cancellable, top, oldest) : cacheHistory(cancellable, top)));
  } catch (error) {
    if (!hasCode(error, 'bad_checkpoint')) throw error;
    logIgnored('send a checkpoint by way of the host’s cache')(error);
  } finally {
    signal?.removeEventListener('abort', cancel);
    attempt.abort();
  }
  return send({ input: counted(packCheckpoint(store, sent, since)), packs: [], signal });
}
