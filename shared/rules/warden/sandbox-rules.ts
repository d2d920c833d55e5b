// The sandbox starting, stopping and being used, whoever owns the session.
import { setRunning } from '../../model/cost';
import type { ModelKey } from '../../model/credential';
import { messageOf } from '../../model/errors';
import type { Leftovers } from '../../model/leftovers';
import type { NetworkPolicy } from '../../model/network-policy';
import { asLost, cutOffAt, type Forward, isUp, type StopReason, withoutWarden } from '../../model/warden-state';
import { formatDuration } from '../../text/quantities';
import { afterRestart } from '../ownership';
import { addToTimeline, announce, type Draft, updateRun } from './draft';
import { cancelRetry, mayResumeAfterCrash, OUT_OF_MEMORY, planResumeAfterCrash } from './retries';

const MOST_DENIALS = 50;

const STOP_NOTES: Record<StopReason, string> = {
  deadline: 'Stopped at the deadline.',
  budget: 'Stopped: the budget is spent.',
  idle: 'Stopped after standing idle.',
  user: 'Stopped.',
  returned: 'Stopped: the session went home.',
};

function setMeter({ state, now }: Draft, isRunning: boolean): void {
  state.meter = setRunning(state.meter, isRunning, now);
}

export const SANDBOX_RULES = {
  wardenStarted(draft: Draft, { program, isWiped }: { program: string; isWiped: boolean }): void {
    const saved = withoutWarden(draft.state);
    draft.state = { ...(isWiped ? asLost(saved) : saved), program };
  },

  /** After a crash, running time is known up to the last of these. */
  heartbeat({ state, now }: Draft): void {
    state.updatedAt = now;
  },

  announced(draft: Draft, { text }: { text: string }): void {
    announce(draft, text);
  },

  keyReceived({ memory }: Draft, { key }: { key: ModelKey }): void {
    memory.key = key;
  },

  processesStarted(draft: Draft, { sizeEnforced }: { sizeEnforced: boolean }): void {
    draft.state.sizeEnforced = sizeEnforced;
    setMeter(draft, true);
  },

  processesEnding(draft: Draft): void {
    draft.state.ownership = afterRestart(draft.state.ownership);
    draft.state.interactive = false;
    updateRun(draft, { isOver: true });
  },

  processesEnded(draft: Draft): void {
    setMeter(draft, false);
  },

  /** The processes ended without being asked to. An agent that was working is started again. */
  crashed(draft: Draft, event: { wasOutOfMemory: boolean; wasAgentEnding: boolean }): void {
    const { state } = draft;
    if (!isUp(state)) return;
    const detail = event.wasOutOfMemory ? OUT_OF_MEMORY : 'The sandbox was killed. Its files are kept.';
    const wasWorking = state.agentState === 'working';
    if (state.state === 'running' && wasWorking && !event.wasAgentEnding && mayResumeAfterCrash(draft))
      return planResumeAfterCrash(draft, detail);
    cancelRetry(draft);
    state.state = 'stopped';
    state.pausedAt = null;
    state.detail = detail;
    if (wasWorking) state.agentState = 'interrupted';
    announce(draft, detail);
  },

  filesLost(draft: Draft): void {
    draft.state = asLost(draft.state);
  },

  paused(draft: Draft): void {
    if (draft.state.state !== 'running') return;
    draft.state.state = 'paused';
    draft.state.pausedAt = draft.now;
    setMeter(draft, false);
    announce(draft, 'Paused.');
  },

  /** The pause counts towards neither the deadline nor the idle stop. */
  unpaused(draft: Draft): void {
    const { state, memory, now } = draft;
    if (state.state !== 'paused') return;
    const pausedMs = now - (state.pausedAt ?? now);
    memory.activeAt += pausedMs;
    if (state.deadline !== null) state.deadline += pausedMs;
    state.state = 'running';
    state.pausedAt = null;
    setMeter(draft, true);
  },

  stopped(draft: Draft, { reason }: { reason: StopReason }): void {
    draft.memory.key = undefined;
    draft.memory.isInUseByUser = false;
    draft.state.state = 'stopped';
    draft.state.stopReason = reason;
    announce(draft, STOP_NOTES[reason]);
  },

  restarted(draft: Draft, { deadline }: { deadline: number }): void {
    draft.memory.activeAt = draft.now;
    draft.state = { ...draft.state, state: 'running', stopReason: null, detail: null, deadline, cutOff: undefined };
    addToTimeline(draft, 'Started again.');
  },

  /** The state stays "running", which the next warden takes to mean that the host restarted. */
  hostShuttingDown({ state, now }: Draft): void {
    state.cutOff ??= cutOffAt(state, now);
  },

  /** An agent that the host's restart cut off is no longer to be resumed by itself. */
  cutOffCleared({ state }: Draft): void {
    state.cutOff = undefined;
  },

  resumedAfterHostRestart(draft: Draft): void {
    draft.state.agentState = 'working';
    draft.state.restartedAt = draft.now;
    announce(draft, 'Resumed after the host restarted.');
  },

  deadlineExtended(draft: Draft, { byMs }: { byMs: number }): void {
    if (draft.state.deadline === null) return;
    draft.state.deadline += byMs;
    addToTimeline(draft, `Extended by ${formatDuration(byMs)}.`);
  },

  budgetChanged({ state }: Draft, { budgetUsd }: { budgetUsd: number | null }): void {
    state.spec = { ...state.spec, budgetUsd };
  },

  vmExpiryChanged({ state, now }: Draft, { inMs }: { inMs: number }): void {
    state.expiresAt = now + inMs;
  },

  networkChanged({ state }: Draft, { network }: { network: NetworkPolicy }): void {
    state.spec = { ...state.spec, network };
  },

  forwardsOpened({ state }: Draft, { forwards }: { forwards: Forward[] }): void {
    state.forwards = forwards;
  },

  connectionDenied({ state, now }: Draft, { host, port }: { host: string; port: number }): void {
    const earlier = state.denied.find((denial) => denial.host === host && denial.port === port);
    const others = state.denied.filter((denial) => denial !== earlier);
    state.denied = [...others, { host, port, count: (earlier?.count ?? 0) + 1, at: now }].slice(-MOST_DENIALS);
  },

  keeperUseStarted({ memory }: Draft): void {
    memory.keeperUses++;
  },

  keeperUseEnded({ memory }: Draft): void {
    memory.keeperUses--;
  },

  /** Puts off the idle stop. */
  wasActive({ memory, now }: Draft): void {
    memory.activeAt = now;
  },

  terminalOpened({ memory, now }: Draft): void {
    memory.activeAt = now;
    memory.isInUseByUser = true;
  },

  userTyped({ memory, now }: Draft): void {
    memory.activeAt = now;
    memory.hasChangedSinceCheckpoint = true;
  },

  filesMayHaveChanged({ memory }: Draft): void {
    memory.hasChangedSinceCheckpoint = true;
  },

  checkpointStarted({ memory }: Draft): void {
    memory.hasChangedSinceCheckpoint = false;
  },

  checkpointSaved(draft: Draft, event: { chain: string[]; leftovers: Leftovers; startedAt: number }): void {
    const { chain, leftovers, startedAt } = event;
    draft.state = { ...draft.state, checkpoints: chain, leftovers, checkpointAt: startedAt, checkpointError: null };
  },

  checkpointFailed({ state }: Draft, { error }: { error: unknown }): void {
    state.checkpointError = messageOf(error).slice(0, 1000);
  },
};
