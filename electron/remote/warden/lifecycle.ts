import type { ModelKey } from '../../../shared/model/credential';
import { LidhopError, messageOf } from '../../../shared/model/errors';
import { CARRY_ON } from '../../../shared/model/spec';
import { isUp, type StopReason } from '../../../shared/model/warden-state';
import { formatDuration, SECOND } from '../../../shared/text/quantities';
import { finishesWithin } from '../../system/async';
import { endAgent, requireBudget, startQueued } from './agent';
import { briefing } from './briefing';
import { takeCheckpoint } from './checkpoints';
import { applyNetwork } from './network';
import { powerOff, powerOn, requireNotLost, setMeter } from './power';
import type { Warden } from './warden';

// Everything here runs as one of the warden's steps.

const THAW_MS = 15 * SECOND;
const MOST_QUEUED = 100;

const STOP_NOTES: Record<StopReason, string> = {
  deadline: 'Stopped at the deadline.',
  budget: 'Stopped: the budget is spent.',
  idle: 'Stopped after standing idle.',
  user: 'Stopped.',
  returned: 'Stopped: the session went home.',
};

export async function thaw(warden: Warden): Promise<void> {
  const { state, deadline, pausedAt } = warden.state;
  if (state !== 'paused') return;
  await warden.box?.thaw();
  const pausedMs = Date.now() - (pausedAt ?? Date.now());
  warden.activeAt += pausedMs;
  warden.record.update({ state: 'running', pausedAt: null, deadline: deadline === null ? null : deadline + pausedMs });
  setMeter(warden, true);
  await applyNetwork(warden);
}

/** An agent that a restart cut off is no longer to be resumed by itself. */
export function callOffResume({ record }: Warden): void {
  if (record.state.cutOff) record.update({ cutOff: undefined });
}

/** Ends the agent cleanly, and stores what it leaves. */
export async function finishWork(warden: Warden): Promise<void> {
  await finishesWithin(thaw(warden), THAW_MS);
  await endAgent(warden, { agentState: 'interrupted', detail: null });
  // A sandbox that has just crashed may have files that are newer than its last checkpoint.
  if (warden.state.state === 'running')
    await powerOn(warden).catch((error: unknown) => warden.record.update({ checkpointError: messageOf(error) }));
  await takeCheckpoint(warden);
  if (warden.state.agentState === 'working') warden.record.update({ agentState: 'interrupted' });
}

export async function stop(warden: Warden, stopReason: StopReason): Promise<void> {
  callOffResume(warden);
  if (!isUp(warden.state)) return;
  await finishWork(warden);
  await powerOff(warden);
  [warden.key, warden.isUserThere] = [undefined, false];
  warden.record.update({ state: 'stopped', stopReason });
  warden.note(STOP_NOTES[stopReason]);
}

/** A VM is billed while it stands idle, so there the laptop asks for this as soon as it sees the agent finish. */
export async function stopIfFinished(warden: Warden): Promise<void> {
  const isInUse = warden.run !== undefined || warden.isAgentBusy || warden.users > 0 || warden.isUserThere;
  if (warden.state.state === 'running' && !isInUse) await stop(warden, 'idle');
}

export async function pause(warden: Warden): Promise<void> {
  await requireNotLost(warden);
  const { state } = warden.state;
  if (state === 'paused') return;
  if (state !== 'running')
    throw new LidhopError('wrong_state', `Only a running sandbox can be paused, and this one is ${state}.`);
  await takeCheckpoint(warden);
  // Queued behind any checkpoint, which would otherwise hang until the sandbox thaws.
  await warden.checkpointing.run(async () => {
    await warden.box?.freeze();
    warden.record.update({ state: 'paused', pausedAt: Date.now() });
  });
  setMeter(warden, false);
  warden.note('Paused.');
}

export function requireSession(warden: Warden): void {
  if (warden.state.ownership.owner === 'sandbox') return;
  const { returnedTo } = warden.state;
  const message = returnedTo
    ? `The session has gone home to ${returnedTo.name}.`
    : 'The session is still on the laptop.';
  throw new LidhopError('wrong_state', message, 'Hand it off with `lidhop handoff`.');
}

/** Starts a stopped sandbox with a new deadline. Returns what its agent should be told of that. */
export async function restart(warden: Warden, forMs = warden.state.spec.deadlineMs): Promise<string> {
  const { layout } = await powerOn(warden);
  const deadline = Date.now() + forMs;
  const told = briefing({ ...warden.state, deadline }, 'resumed', layout.repo, Date.now());
  warden.activeAt = Date.now();
  warden.record.update({ state: 'running', stopReason: null, detail: null, deadline, cutOff: undefined });
  warden.mark('Started again.');
  return told;
}

/** The queue, after any instruction that the agent was cut off before it had taken in. */
function unanswered({ state: { instruction, queue } }: Warden): string[] {
  return instruction === undefined || instruction === CARRY_ON ? queue : [instruction, ...queue];
}

/** An instruction that is sent again after it failed to start is in the queue already. */
function queueWith({ state: { agentState, queue } }: Warden, prompt: string): string[] {
  return agentState === 'failed' && queue.at(-1) === prompt ? queue : [...queue, prompt];
}

/** `restart`, and the agent too, with `prompt` or what was queued. */
async function restartAgent(warden: Warden, key: ModelKey, prompt?: string): Promise<void> {
  const told = await restart(warden);
  const instructions = prompt === undefined ? unanswered(warden) : queueWith(warden, prompt);
  warden.key = key;
  warden.record.update({ queue: instructions.length > 0 ? instructions : [CARRY_ON] });
  await startQueued(warden, told);
}

export async function resume(warden: Warden, key: ModelKey | null): Promise<void> {
  await requireNotLost(warden);
  if (warden.state.state === 'paused') {
    await thaw(warden);
    warden.note('Resumed.');
    return startQueued(warden);
  }
  requireSession(warden);
  const { state, agentState, queue } = warden.state;
  if (state === 'running' && agentState !== 'failed' && agentState !== 'interrupted') return;
  requireBudget(warden);
  if (!key) throw new LidhopError('no_key', 'Starting the agent again needs its API key.');
  if (state === 'stopped') return restartAgent(warden, key);
  warden.key = key;
  await (queue.length > 0 ? startQueued(warden) : send(warden, CARRY_ON, key));
}

export async function send(warden: Warden, prompt: string, key: ModelKey): Promise<void> {
  await requireNotLost(warden);
  requireSession(warden);
  requireBudget(warden);
  if (warden.limitReached()) await stop(warden, 'deadline');
  if (warden.state.state === 'stopped') return restartAgent(warden, key, prompt);
  if (warden.state.queue.length >= MOST_QUEUED)
    throw new LidhopError('wrong_state', `${MOST_QUEUED} instructions are queued already.`);
  warden.key = key;
  warden.record.update({ queue: queueWith(warden, prompt) });
  await warden.record.save();
  await startQueued(warden);
}

export function extend(warden: Warden, byMs: number | undefined, budgetUsd: number | null | undefined): void {
  const { spec, deadline, state } = warden.state;
  if (byMs !== undefined) {
    if (!isUp(warden.state) || deadline === null) {
      throw new LidhopError(
        'wrong_state',
        `A sandbox that is ${state} has no deadline to extend.`,
        '`lidhop resume` starts a new one.',
      );
    }
    warden.record.update({ deadline: deadline + byMs });
    warden.mark(`Extended by ${formatDuration(byMs)}.`);
  }
  if (budgetUsd !== undefined) warden.record.update({ spec: { ...spec, budgetUsd } });
}
