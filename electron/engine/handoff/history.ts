import { join } from 'node:path';
import type { ShallowBoundary } from '../../../shared/model/manifest';
import type { WardenState } from '../../../shared/model/warden-state';
import { MEGABYTE } from '../../../shared/text/quantities';
import { type CheckpointSummary, readSummary } from '../../checkpoint/checkpoint';
import { ownCheckpoint } from '../../checkpoint/pack';
import { borrowingFromRepo } from '../../checkpoint/read-repos';
import { boundaryAtHeads, withShallowBoundary } from '../../checkpoint/shallow-boundary';
import type { Store } from '../../checkpoint/store';
import type { HostCaller, SandboxHandle } from '../../hosts';
import { cacheState } from '../../store/cached-state';
import { storeOf } from '../../store/repos';
import { withLock } from '../../system/lock';
import type { Engine } from '../engine';
import { findSandbox } from '../sandboxes/find';
import { byteCounter, type ProgressReporter, sendThroughCache } from './send-pack';

/**
 * A smaller history goes with the tree: that takes under a second, and saves the agent from working in a shallow repo.
 */
const SMALL_HISTORY = 2 * MEGABYTE;
/** About what a home link holds in flight, so that leases and key presses don't queue behind the history. */
export const BACKGROUND_IN_FLIGHT = 160 * 1024;

export const isWorthCaching = (historyBytes: number): boolean => historyBytes >= SMALL_HISTORY;

export const isShallow = (cut: ShallowBoundary): boolean => Object.keys(cut).length > 0;

/** Empty if the whole history is sent at once. `hasHistory` means that a reused sandbox has nearly all of it already. */
export const shallowBoundaryFor = (
  checkpoint: CheckpointSummary,
  historyBytes: number,
  hasHistory: boolean,
): ShallowBoundary => (hasHistory || historyBytes < SMALL_HISTORY ? {} : boundaryAtHeads(checkpoint));

export function sendHistoryOf(
  call: HostCaller,
  id: string,
  store: Store,
  checkpoint: CheckpointSummary,
  cut: ShallowBoundary,
  reporter: Omit<ProgressReporter, 'progress'>,
): Promise<WardenState> {
  const target = {
    call,
    id,
    store,
    signal: reporter.signal,
    mostInFlight: BACKGROUND_IN_FLIGHT,
    counted: byteCounter(reporter),
  };
  const since = [withShallowBoundary(checkpoint, cut)];
  return sendThroughCache(target, checkpoint, { cut: {}, since }, ({ packs, ...options }) =>
    call('history', { id, checkpoint: checkpoint.id, packs }, { ...options, mostInFlight: BACKGROUND_IN_FLIGHT }),
  );
}

/** Sends the history that a sandbox still lacks, if it lacks any and no other process is sending it. */
export async function sendHistory(
  engine: Engine,
  { call, record }: SandboxHandle,
  state: WardenState,
  reporter: Omit<ProgressReporter, 'progress'> = {},
): Promise<WardenState> {
  const { id, repo } = record;
  const { base, cut } = state;
  if (!repo || !base || !isShallow(cut) || record.phase !== 'away' || state.state !== 'running') return state;
  const send = async (): Promise<WardenState> => {
    const store = await storeOf(engine.home, repo);
    const checkpoint = await readSummary(store, base);
    // A first handoff doesn't wait for the store's own copy of the history.
    await ownCheckpoint(await borrowingFromRepo(store, repo.root), checkpoint);
    return cacheState(engine.home, await sendHistoryOf(call, id, store, checkpoint, cut, reporter));
  };
  return withLock(join(engine.home, 'locks', `history-${id}`), 'The history is being sent already.', send, 0);
}

/** Sends the history that a handoff has just left out. */
export async function finishHistory(
  engine: Engine,
  id: string,
  cwd: string,
  reporter: Omit<ProgressReporter, 'progress'>,
): Promise<void> {
  const sandbox = await findSandbox(engine, { id, cwd });
  await sendHistory(engine, sandbox, await sandbox.call('status', { id }), reporter);
}
