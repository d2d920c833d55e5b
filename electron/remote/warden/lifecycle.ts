// What the user can do with a sandbox that has the session: stop, pause, resume and extend it.
import { keysByAgent, type SentKeys } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { CARRY_ON } from '../../../shared/model/spec';
import { isUp, nextDeadlineMs, type StopReason } from '../../../shared/model/warden-state';
import { isWatched } from '../../../shared/rules/presence';
import {
  allSessions,
  cutOffSessions,
  INTERRUPTED,
  isFreeForInstruction,
  mayStopAsIdle,
  queueOf,
  statusOf,
} from '../../../shared/rules/warden/status';
import { SECOND } from '../../../shared/text/quantities';
import { finishesWithin } from '../../system/async';
import { logDebug } from '../../system/debug-log';
import { endAgents } from './agent';
import { takeCheckpoint } from './checkpoints';
import { deliverNext, forEachSession } from './delivery';
import { applyNetwork } from './network';
import { requireBudget, requireKeyFor, requireNotLost, requireSession } from './preconditions';
import { isShellInUse, saveShellOutput } from './shell';
import { startProcesses, stopProcesses } from './start-stop';
import type { LockedWarden, Warden } from './warden';

const UNPAUSE_MS = 15 * SECOND;

export function receiveKeys(warden: Warden, sent: SentKeys): void {
  warden.apply({ type: 'keysReceived', keys: keysByAgent(warden.state.spec.agent, sent) });
}

async function unpause(warden: LockedWarden): Promise<void> {
  if (warden.state.state !== 'paused') return;
  await warden.sandbox?.thaw();
  warden.apply({ type: 'unpaused' });
  await applyNetwork(warden);
}

/** Ends the agents cleanly, and stores what they leave. */
export async function finishWork(warden: LockedWarden): Promise<void> {
  if (!(await finishesWithin(unpause(warden), UNPAUSE_MS, warden.clock)))
    logDebug('The paused sandbox did not resume in time to end its agent cleanly.');
  await Promise.all([endAgents(warden, INTERRUPTED), saveShellOutput(warden)]);
  // A sandbox that has just crashed may have files that are newer than its last checkpoint.
  if (warden.state.state === 'running')
    await startProcesses(warden).catch((error: unknown) => warden.apply({ type: 'checkpointFailed', error }));
  await takeCheckpoint(warden);
}

export async function stop(warden: LockedWarden, reason: StopReason): Promise<void> {
  warden.apply({ type: 'cutOffCleared' });
  if (reason !== 'idle') warden.apply({ type: 'patienceEnded' });
  if (!isUp(warden.state)) {
    if (reason === 'user') warden.apply({ type: 'stopConfirmed' });
    return;
  }
  await finishWork(warden);
  await stopProcesses(warden);
  warden.apply({ type: 'stopped', reason });
}

/** A VM is billed while it stands idle, so there the laptop asks for this as soon as it sees the agent finish. */
export async function stopIfFinished(warden: LockedWarden): Promise<void> {
  const { state, memory } = warden;
  const isInUse = !mayStopAsIdle(warden) || isWatched(state) || memory.isInUseByUser;
  if (state.state === 'running' && !isInUse && !(await isShellInUse(warden))) await stop(warden, 'idle');
}

export async function stopForHostShutdown(warden: LockedWarden): Promise<void> {
  // First, since the host may not wait for the agent to end.
  warden.apply({ type: 'hostShuttingDown' });
  await finishWork(warden);
  if (cutOffSessions(warden).length === 0) warden.apply({ type: 'cutOffCleared' });
  await stopProcesses(warden);
}

export async function pause(warden: LockedWarden): Promise<void> {
  await requireNotLost(warden);
  const { state } = warden.state;
  if (state === 'paused') return;
  if (state !== 'running')
    throw new LidhopError('wrong_state', `Only a running sandbox can be paused, and this one is ${state}.`);
  await takeCheckpoint(warden);
  // A checkpoint that began meanwhile would hang until the sandbox is resumed, so this waits for it.
  await warden.checkpointQueue.run(async () => {
    await warden.sandbox?.freeze();
    warden.apply({ type: 'paused' });
  });
}

/** Starts a stopped sandbox with a new deadline, and none of its agents. */
export async function restart(warden: LockedWarden, forMs = nextDeadlineMs(warden.state)): Promise<void> {
  await startProcesses(warden);
  warden.apply({ type: 'restarted', deadline: warden.clock.now() + forMs });
}

/** As `restart`, and has the agents that the host's restart cut off carry on. `except` is about to be told otherwise. */
export async function wake(
  warden: LockedWarden,
  { forMs, except }: { forMs?: number; except?: number },
): Promise<void> {
  const sessions = cutOffSessions(warden).filter((session) => session !== except);
  await restart(warden, forMs);
  if (sessions.length > 0) warden.apply({ type: 'resumedAfterHostRestart', sessions });
}

/** For a call that gives a session's agent something to do. */
export async function requireAbleToWork(warden: LockedWarden, session: number, keys: SentKeys): Promise<void> {
  await requireNotLost(warden);
  requireSession(warden);
  requireBudget(warden);
  if (warden.limitReached) await stop(warden, 'deadline');
  receiveKeys(warden, keys);
  requireKeyFor(warden, session);
}

function sessionsToResume(warden: Warden): number[] {
  const free = allSessions(warden).filter((session) => isFreeForInstruction(warden, session));
  const unfinished = free.filter(
    (session) =>
      !['done', 'working'].includes(statusOf(warden, session).agentState) || queueOf(warden, session).length > 0,
  );
  const isAllDone = warden.state.state === 'stopped' && warden.state.agentState === 'done';
  return unfinished.length === 0 && isAllDone ? [0] : unfinished;
}

/** Has every session that has not finished go on, with what is queued for it if anything is. A question stays open. */
export async function resume(warden: LockedWarden, keys: SentKeys): Promise<void> {
  await requireNotLost(warden);
  if (warden.state.state === 'paused') {
    await unpause(warden);
    warden.apply({ type: 'announced', text: 'Resumed.' });
    return forEachSession(allSessions(warden), (session) => deliverNext(warden, session));
  }
  requireSession(warden);
  const sessions = sessionsToResume(warden);
  if (warden.state.state === 'running' && sessions.length === 0) return;
  requireBudget(warden);
  receiveKeys(warden, keys);
  for (const session of sessions) requireKeyFor(warden, session);
  if (warden.state.state === 'stopped') await restart(warden);
  await forEachSession(sessions, (session) => {
    warden.apply({ type: 'unansweredInstructionQueued', session });
    return deliverNext(warden, session, CARRY_ON);
  });
}

export function extend(warden: LockedWarden, byMs: number | undefined, budgetUsd: number | null | undefined): void {
  const { deadline, state } = warden.state;
  if (byMs !== undefined) {
    if (!isUp(warden.state) || deadline === null) {
      throw new LidhopError(
        'wrong_state',
        `A sandbox that is ${state} has no deadline to extend.`,
        '`lidhop resume` starts a new one.',
      );
    }
    warden.apply({ type: 'deadlineExtended', byMs });
  }
  if (budgetUsd !== undefined) warden.apply({ type: 'budgetChanged', budgetUsd });
}
