import { hasCode, isOutOfReach, LidhopError, messageOf, reportOf } from '../../../shared/model/errors';
import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import { asLost, leftInSandbox, type WardenState } from '../../../shared/model/warden-state';
import { isAway } from '../../../shared/rules/sandbox-record';
import { formatDuration, formatMoment } from '../../../shared/text/quantities';
import type { SandboxHandle } from '../../hosts';
import { cacheState, readCachedState } from '../../store/cached-state';
import { thisComputer } from '../../store/computer';
import { type PulledCheckpoint, readPulled, savePulled } from '../../store/pulled';
import { markStepReached } from '../../system/steps';
import type { Engine, Progress } from '../engine';
import { handleOf } from '../sandboxes/find';
import { refreshHost } from '../sandboxes/list';
import { pull } from '../sandboxes/pull';
import type { ReturnWarning } from './sides';

export interface FetchedWork extends PulledCheckpoint {
  state: WardenState;
  /**
   * Whether the warden must be told that the laptop has taken the session back. False where there is no warden to tell.
   */
  needsRelease: boolean;
  /** The user is shown the notices, and asked to confirm the warnings. */
  notices: string[];
  warnings: ReturnWarning[];
}

const ageOf = ({ at }: PulledCheckpoint, now: number): string =>
  `${formatDuration(now - at)} old (${formatMoment(at)})`;

export function lossWarning(last: PulledCheckpoint, now: number): string {
  return `The sandbox was lost. Its last checkpoint is ${ageOf(last, now)}. Later work, installed packages, running processes, and ignored and temporary files did not survive.`;
}

/**
 * The newest checkpoint that the laptop has or can still get: the warden's copy, one pulled earlier, or what was handed
 * off.
 */
export async function lastCheckpoint(
  engine: Engine,
  sandbox: SandboxHandle,
  state: WardenState,
  isReachable = true,
): Promise<PulledCheckpoint> {
  const { id, base } = sandbox.record;
  // Only a copy that is gone or damaged is given up. After any other failure it is still there to be had.
  const unlessGone = (error: unknown): void => {
    if (!hasCode(error, 'bad_checkpoint', 'sandbox_lost')) throw error;
  };
  if (isReachable) await pull(engine, sandbox, state, true).catch(unlessGone);
  const pulled = await readPulled(engine.home, id);
  if (pulled) return pulled;
  const last = base && { checkpoint: base, at: state.createdAt };
  if (!last)
    throw new LidhopError(
      'sandbox_lost',
      `Nothing of ${id} is left that this computer can read.`,
      'Try from the computer that handed it off.',
    );
  await savePulled(engine.home, id, last);
  return last;
}

async function requireCachedState(engine: Engine, id: string): Promise<WardenState> {
  const cached = await readCachedState(engine.home, id);
  if (!cached) throw new LidhopError('no_sandbox', `Nothing is known of ${id}.`);
  return cached.state;
}

export interface FetchOptions {
  /** Leaves the agent working. */
  dryRun: boolean;
  offline: boolean;
  progress: Progress;
}

/** Ends the sandbox's agent and fetches its last checkpoint. */
export async function fetchWork(
  engine: Engine,
  sandbox: SandboxHandle,
  { dryRun, offline, progress }: FetchOptions,
): Promise<FetchedWork> {
  const { id } = sandbox.record;
  if (offline) {
    const state = await requireCachedState(engine, id);
    const last = await lastCheckpoint(engine, sandbox, state, false);
    const text = `This is the last checkpoint that reached this computer, ${ageOf(last, engine.clock.now())}. The sandbox may have done more, and its agent is not ended.`;
    return { ...last, state, needsRelease: false, notices: [], warnings: [{ key: 'offline', text }] };
  }

  let state: WardenState;
  try {
    progress(dryRun ? 'Taking a checkpoint' : 'Ending the agent in the sandbox');
    state = await (dryRun
      ? sandbox.call('checkpoint', { id, afresh: false }, { mayWake: true })
      : sandbox.call('endAgent', { id }));
  } catch (error) {
    if (isOutOfReach(error)) {
      throw new LidhopError(
        reportOf(error).code,
        messageOf(error),
        'The work there is safe; try again later. If the host is gone for good, `lidhop back --offline` takes the last checkpoint that reached this computer.',
      );
    }
    if (!hasCode(error, 'sandbox_lost')) throw error;
    await refreshHost(engine, sandbox.host);
    state = asLost(await requireCachedState(engine, id));
  }
  markStepReached('return', 'agent ended');
  await cacheState(engine.home, state);
  progress('Fetching the work');
  if (state.state === 'lost' || state.base === null) {
    const last = await lastCheckpoint(engine, sandbox, state);
    return { ...last, state, needsRelease: false, notices: [lossWarning(last, engine.clock.now())], warnings: [] };
  }

  state = await pull(engine, sandbox, state, true);
  const last = await lastCheckpoint(engine, sandbox, state, false);
  const { returnedTo, checkpointError } = state;
  const warnings = [
    checkpointError !== null && {
      key: 'not saved',
      text: `The sandbox’s last state could not be saved (${checkpointError}). This checkpoint is ${ageOf(last, engine.clock.now())}; newer files stay in the sandbox.`,
    },
    returnedTo !== null &&
      returnedTo.id !== (await thisComputer(engine.home)).id && {
        key: `returned to ${returnedTo.id}`,
        text: `${returnedTo.name} has brought this work back already. Taking it here too makes two copies of the session.`,
      },
  ];
  return { ...last, state, needsRelease: true, notices: [], warnings: warnings.filter((warning) => warning !== false) };
}

/** Whether a sandbox whose work was fetched once may have more. */
function mayHaveMore(state: WardenState, taken: string): boolean {
  const isStillOwned = state.ownership.owner === 'sandbox' && state.state !== 'lost';
  return isStillOwned || leftInSandbox(state, taken).length > 0;
}

/**
 * `fetchWork`, unless everything was fetched before. With `needsNoHost`, the earlier fetch also serves if the host is
 * unreachable.
 */
export async function fetchOrRecall(
  engine: Engine,
  record: SandboxRecord,
  { needsNoHost, ...options }: FetchOptions & { needsNoHost: boolean },
): Promise<FetchedWork> {
  const state = (await readCachedState(engine.home, record.id))?.state;
  const fetch = async (): Promise<FetchedWork> => fetchWork(engine, await handleOf(engine, record), options);
  if (isAway(record) || !record.result || !state) return fetch();
  const { checkpoint, at } = record.result;
  const recalled = { checkpoint, at, state, needsRelease: false, notices: [], warnings: [] };
  if (!mayHaveMore(state, checkpoint)) return recalled;
  return fetch().catch((error: unknown) => {
    if (!needsNoHost || !(isOutOfReach(error) || hasCode(error, 'unknown_host'))) throw error;
    return recalled;
  });
}
