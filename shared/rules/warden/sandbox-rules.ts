// The sandbox starting, stopping and being used, whoever owns the session.
import { setRunning } from '../../model/cost';
import type { AgentKeys } from '../../model/credential';
import { messageOf } from '../../model/errors';
import type { Leftovers } from '../../model/leftovers';
import type { NetworkPolicy } from '../../model/network-policy';
import type { PlanTokens } from '../../model/payment';
import { type Occasion, sessionStatuses } from '../../model/sessions';
import type { ChangedFiles } from '../../model/tree';
import {
  asLost,
  cutOffAt,
  type Forward,
  isUp,
  type StopReason,
  type WardenState,
  withoutWarden,
} from '../../model/warden-state';
import { formatDuration, HOUR } from '../../text/quantities';
import { afterRestart } from '../ownership';
import { markRunOver } from './agent-rules';
import {
  addToTimeline,
  announce,
  type Draft,
  setOutcome,
  setQueue,
  setWorking,
  updateMemory,
  updateSession,
} from './draft';
import { endPatience, startPatience } from './question-rules';
import { cancelRetry, mayResumeAfterCrash, OUT_OF_MEMORY, planResumeAfterCrash } from './retries';
import { allSessions, INTERRUPTED, mayBeWoken, memoryOf, statusOf, waitsForAnswer } from './status';

const MOST_DENIALS = 50;
/** Long enough for a user who was notified at night to reply in the morning. */
const KEYS_FOR_REPLY_MS = 12 * HOUR;

const STOP_NOTES: Record<StopReason, string> = {
  deadline: 'Stopped at the deadline.',
  budget: 'Stopped: the budget is spent.',
  idle: 'Stopped after standing idle.',
  user: 'Stopped.',
  returned: 'Stopped: the session went home.',
};

export interface SavedCheckpoint {
  chain: string[];
  leftovers: Leftovers;
  changedFiles: ChangedFiles;
  planTokens?: PlanTokens;
}

function setMeter({ state, now }: Draft, isRunning: boolean): void {
  state.meter = setRunning(state.meter, isRunning, now);
}

/** A state that an earlier release saved has one session, and instructions without ids. */
function upgrade(draft: Draft): void {
  const { state } = draft;
  const { instruction: text, queue } = state;
  state.sessions = sessionStatuses(state);
  state.instruction = undefined;
  state.watched = false;
  if (text !== undefined) updateSession(draft, 0, { instruction: { id: 'unanswered', text, session: 0, tries: 1 } });
  if (state.instructions) return;
  setQueue(
    draft,
    queue.map((queued, place) => ({ id: `queued-${place + 1}`, text: queued, session: 0 })),
  );
  if (state.cutOff) updateSession(draft, 0, { wasCutOff: true });
}

function whyItStopped({ cutOff, stopReason }: WardenState): Occasion {
  if (cutOff) return 'host-restart';
  return stopReason === 'deadline' || stopReason === 'budget' ? stopReason : 'stop';
}

export const SANDBOX_RULES = {
  wardenStarted(draft: Draft, { program, isWiped }: { program: string; isWiped: boolean }): void {
    const wasInUse = draft.state.state === 'running' || draft.state.state === 'paused';
    const saved = withoutWarden(draft.state);
    draft.state = { ...(isWiped ? asLost(saved) : saved), program };
    upgrade(draft);
    if (wasInUse && draft.state.detail) announce(draft, draft.state.detail, undefined, 'outage');
  },

  /** After a crash, running time is known up to the last of these. */
  heartbeat({ state, now }: Draft): void {
    state.updatedAt = now;
  },

  announced(draft: Draft, { text }: { text: string }): void {
    announce(draft, text);
  },

  keysReceived({ memory }: Draft, { keys }: { keys: AgentKeys }): void {
    memory.keys = { ...memory.keys, ...keys };
  },

  processesStarted(draft: Draft, { sizeEnforced }: { sizeEnforced: boolean }): void {
    draft.state.sizeEnforced = sizeEnforced;
    setMeter(draft, true);
  },

  processesEnding(draft: Draft): void {
    draft.state.ownership = afterRestart(draft.state.ownership);
    for (const session of allSessions(draft)) markRunOver(draft, session);
  },

  processesEnded(draft: Draft): void {
    setMeter(draft, false);
  },

  /** The processes ended without being asked to. The agents that were working are started again. */
  crashed(draft: Draft, { wasOutOfMemory }: { wasOutOfMemory: boolean }): void {
    const { state } = draft;
    if (!isUp(state)) return;
    const detail = wasOutOfMemory ? OUT_OF_MEMORY : 'The sandbox was killed. Its files are kept.';
    for (const session of allSessions(draft)) {
      if (statusOf(draft, session).agentState !== 'working') continue;
      const { latestRun, nextDelivery } = memoryOf(draft, session);
      if (state.state === 'running' && nextDelivery) continue;
      if (state.state === 'running' && !latestRun?.forcedOutcome && mayResumeAfterCrash(draft, session)) {
        planResumeAfterCrash(draft, session, detail);
        continue;
      }
      cancelRetry(draft, session);
      updateMemory(draft, session, { nextDelivery: undefined });
      setOutcome(draft, session, { ...INTERRUPTED, detail });
    }
    if (state.agentState === 'working') return;
    state.state = 'stopped';
    state.pausedAt = null;
    state.detail = detail;
    announce(draft, detail, undefined, 'outage');
  },

  filesLost(draft: Draft): void {
    draft.state = asLost(draft.state);
    draft.memory.sessions = {};
  },

  paused(draft: Draft): void {
    if (draft.state.state !== 'running') return;
    draft.state.state = 'paused';
    draft.state.pausedAt = draft.now;
    setMeter(draft, false);
    announce(draft, 'Paused.');
  },

  /** The pause counts towards neither the deadline, nor the idle stop, nor a question's patience. */
  unpaused(draft: Draft): void {
    const { state, memory, now } = draft;
    if (state.state !== 'paused') return;
    const pausedMs = now - (state.pausedAt ?? now);
    memory.activeAt += pausedMs;
    if (state.deadline !== null) state.deadline += pausedMs;
    for (const [session, { answerBy }] of sessionStatuses(state).entries())
      if (answerBy !== undefined) updateSession(draft, session, { answerBy: answerBy + pausedMs });
    state.state = 'running';
    state.pausedAt = null;
    setMeter(draft, true);
  },

  stopped(draft: Draft, { reason }: { reason: StopReason }): void {
    if (reason !== 'idle') endPatience(draft);
    const leftMs = (draft.state.deadline ?? 0) - draft.now;
    draft.state.extendedLeftMs = leftMs > draft.state.spec.deadlineMs ? leftMs : undefined;
    draft.state.watched = false;
    draft.memory.isInUseByUser = false;
    draft.state.state = 'stopped';
    draft.state.stopReason = reason;
    draft.memory.keysUntil = draft.memory.hasNotifications ? draft.now + KEYS_FOR_REPLY_MS : 0;
    if (!mayBeWoken(draft, draft.now)) draft.memory.keys = {};
    announce(draft, STOP_NOTES[reason]);
  },

  /** The user has stopped a sandbox that had stopped by itself, so its keys are no longer kept. */
  stopConfirmed(draft: Draft): void {
    if (mayBeWoken(draft, draft.now) || waitsForAnswer(draft)) draft.state.stopReason = 'user';
    draft.memory.keys = {};
  },

  notificationsToggled({ memory }: Draft, { isOn }: { isOn: boolean }): void {
    memory.hasNotifications = isOn;
  },

  restarted(draft: Draft, { deadline }: { deadline: number }): void {
    draft.memory.activeAt = draft.now;
    const occasion = whyItStopped(draft.state);
    for (const [session, { untold, answerBy }] of sessionStatuses(draft.state).entries()) {
      updateSession(draft, session, { untold: untold ?? occasion, wasCutOff: undefined });
      // Whoever has started the sandbox gets the time to answer.
      if ((answerBy ?? 0) <= draft.now) startPatience(draft, session);
    }
    draft.state = { ...draft.state, state: 'running', stopReason: null, detail: null, deadline, cutOff: undefined };
    announce(draft, `Started again, for up to ${formatDuration(deadline - draft.now)}.`);
  },

  /** The state stays "running", which the next warden takes to mean that the host restarted. */
  hostShuttingDown(draft: Draft): void {
    const { state, now } = draft;
    state.cutOff ??= cutOffAt(state, now);
    for (const [session, { agentState }] of sessionStatuses(state).entries())
      if (agentState === 'working') updateSession(draft, session, { wasCutOff: true });
  },

  /** The agents that the host's restart cut off are no longer to be resumed by themselves. */
  cutOffCleared(draft: Draft): void {
    draft.state.cutOff = undefined;
    for (const session of allSessions(draft)) updateSession(draft, session, { wasCutOff: undefined });
  },

  resumedAfterHostRestart(draft: Draft, { sessions }: { sessions: number[] }): void {
    for (const session of sessions) {
      updateMemory(draft, session, { nextResume: { at: draft.now } });
      setWorking(draft, session);
    }
    draft.state.restartedAt = draft.now;
    announce(draft, 'Resumed after the host restarted.', undefined, 'outage');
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
    // What is still denied on an open network is recorded again when it is next tried.
    if (network.mode === 'open' && state.spec.network.mode !== 'open') state.denied = [];
    state.spec = { ...state.spec, network };
  },

  redirectTried({ state }: Draft, { plainTcp }: { plainTcp: boolean }): void {
    state.plainTcp = plainTcp;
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

  filesMayHaveChanged({ memory }: Draft): void {
    memory.hasChangedSinceCheckpoint = true;
  },

  checkpointStarted({ memory }: Draft): void {
    memory.hasChangedSinceCheckpoint = false;
  },

  checkpointSaved(draft: Draft, event: SavedCheckpoint & { startedAt: number }): void {
    const { chain: checkpoints, startedAt: checkpointAt, leftovers, changedFiles, planTokens } = event;
    const found = { leftovers, changedFiles, planTokens };
    draft.state = { ...draft.state, ...found, checkpoints, checkpointAt, checkpointError: null };
  },

  checkpointFailed({ state }: Draft, { error }: { error: unknown }): void {
    state.checkpointError = messageOf(error).slice(0, 1000);
  },
};
