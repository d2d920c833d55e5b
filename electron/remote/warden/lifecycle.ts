// What the user can do with a sandbox that has the session: stop, pause, resume, instruct and extend it.
import type { ModelKey } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { CARRY_ON } from '../../../shared/model/spec';
import { isUp, type StopReason } from '../../../shared/model/warden-state';
import { isWatched } from '../../../shared/rules/presence';
import { INTERRUPTED, isAgentBusy } from '../../../shared/rules/warden/status';
import { SECOND } from '../../../shared/text/quantities';
import { finishesWithin } from '../../system/async';
import { logDebug } from '../../system/debug-log';
import { endAgent, startQueued } from './agent';
import { briefing } from './briefing';
import { takeCheckpoint } from './checkpoints';
import { applyNetwork } from './network';
import { requireBudget, requireKey, requireNotLost, requireSession } from './preconditions';
import { startProcesses, stopProcesses } from './start-stop';
import type { LockedWarden } from './warden';

const UNPAUSE_MS = 15 * SECOND;
const MOST_QUEUED = 100;

async function unpause(warden: LockedWarden): Promise<void> {
  if (warden.state.state !== 'paused') return;
  await warden.sandbox?.thaw();
  warden.apply({ type: 'unpaused' });
  await applyNetwork(warden);
}

/** Ends the agent cleanly, and stores what it leaves. */
export async function finishWork(warden: LockedWarden): Promise<void> {
  if (!(await finishesWithin(unpause(warden), UNPAUSE_MS, warden.clock)))
    logDebug('The paused sandbox did not resume in time to end its agent cleanly.');
  await endAgent(warden, INTERRUPTED);
  // A sandbox that has just crashed may have files that are newer than its last checkpoint.
  if (warden.state.state === 'running')
    await startProcesses(warden).catch((error: unknown) => warden.apply({ type: 'checkpointFailed', error }));
  await takeCheckpoint(warden);
  warden.apply({ type: 'agentEnded' });
}

export async function stop(warden: LockedWarden, reason: StopReason): Promise<void> {
  warden.apply({ type: 'cutOffCleared' });
  if (!isUp(warden.state)) return;
  await finishWork(warden);
  await stopProcesses(warden);
  warden.apply({ type: 'stopped', reason });
}

/** A VM is billed while it stands idle, so there the laptop asks for this as soon as it sees the agent finish. */
export async function stopIfFinished(warden: LockedWarden): Promise<void> {
  const { state, memory } = warden;
  const isInUse = isAgentBusy(warden) || isWatched(state) || memory.keeperUses > 0 || memory.isInUseByUser;
  if (state.state === 'running' && !isInUse) await stop(warden, 'idle');
}

export async function stopForHostShutdown(warden: LockedWarden): Promise<void> {
  // First, since the host may not wait for the agent to end.
  warden.apply({ type: 'hostShuttingDown' });
  await finishWork(warden);
  if (warden.state.agentState !== 'interrupted') warden.apply({ type: 'cutOffCleared' });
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

/** Starts a stopped sandbox with a new deadline. Returns what its agent should be told of that. */
export async function restart(warden: LockedWarden, forMs = warden.state.spec.deadlineMs): Promise<string> {
  const { layout } = await startProcesses(warden);
  const now = warden.clock.now();
  const deadline = now + forMs;
  // Written before the state forgets why the sandbox had stopped.
  const text = briefing({ ...warden.state, deadline }, 'resumed', layout.repo, now);
  warden.apply({ type: 'restarted', deadline });
  return text;
}

/** Starts a stopped sandbox and its agent, with `prompt` or else with what was queued. */
async function restartWithAgent(warden: LockedWarden, key: ModelKey, prompt?: string): Promise<void> {
  const text = await restart(warden);
  warden.apply({ type: 'keyReceived', key });
  if (prompt === undefined) warden.apply({ type: 'unansweredInstructionsQueued' });
  else warden.apply({ type: 'instructionQueued', prompt });
  await startQueued(warden, text);
}

export async function resume(warden: LockedWarden, givenKey: ModelKey | null): Promise<void> {
  await requireNotLost(warden);
  if (warden.state.state === 'paused') {
    await unpause(warden);
    warden.apply({ type: 'announced', text: 'Resumed.' });
    return startQueued(warden);
  }
  requireSession(warden);
  const { state, agentState, queue } = warden.state;
  if (state === 'running' && agentState !== 'failed' && agentState !== 'interrupted') return;
  requireBudget(warden);
  const key = requireKey(givenKey);
  if (state === 'stopped') return restartWithAgent(warden, key);
  warden.apply({ type: 'keyReceived', key });
  await (queue.length > 0 ? startQueued(warden) : send(warden, CARRY_ON, key));
}

export async function send(warden: LockedWarden, prompt: string, key: ModelKey): Promise<void> {
  await requireNotLost(warden);
  requireSession(warden);
  requireBudget(warden);
  if (warden.limitReached) await stop(warden, 'deadline');
  if (warden.state.state === 'stopped') return restartWithAgent(warden, key, prompt);
  if (warden.state.queue.length >= MOST_QUEUED)
    throw new LidhopError('wrong_state', `${MOST_QUEUED} instructions are queued already.`);
  warden.apply({ type: 'keyReceived', key });
  warden.apply({ type: 'instructionQueued', prompt });
  await warden.store.save();
  await startQueued(warden);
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
