// A sandbox becoming a standby, taking the session, and giving it back.
import { type Meter, NEW_METER } from '../../model/cost';
import type { AgentKeys } from '../../model/credential';
import { LidhopError } from '../../model/errors';
import type { Occasion } from '../../model/sessions';
import { movedSessions, type SessionSpec, type Spec, withSessions } from '../../model/spec';
import { TAKEOVER_NOTES, type TakeoverCause } from '../../model/timeline';
import { newWardenState, type Rehearsal, type WardenState } from '../../model/warden-state';
import type { ReceivedCheckpoint } from '../../protocol/calls';
import { afterStall, go, release, renew, type Renewal, settle } from '../ownership';
import { addToTimeline, announce, type Draft, resetSessions, setQueue, updateSession } from './draft';
import { endPatience, openQuestion } from './question-rules';
import { type AgentOutcome, failureOf, isGuarded, statusOf } from './status';

export const isAutomatic = (cause: TakeoverCause): boolean => cause === 'sleep' || cause === 'silence';

const OCCASIONS: Record<TakeoverCause, Occasion> = {
  command: 'moved',
  recovery: 'recovered',
  sleep: 'slept',
  silence: 'slept',
};

const NOT_STARTED: AgentOutcome = { agentState: 'none', detail: null };

export const HANDOFF_RULES = {
  /** A new or returned sandbox begins afresh. Its last rehearsal may still hold, so that is kept. */
  prepared(draft: Draft, { spec, meter }: { spec: Spec; meter: Meter }): void {
    const { state, now } = draft;
    if (state.ownership.owner === 'sandbox') return;
    draft.state = {
      ...state,
      ...newWardenState(spec, now, release(state.ownership)),
      meter: { ...meter, startedAt: meter.startedAt || now },
      // The laptop may not have heard of a failed takeover yet.
      failedTakeover: spec.automatic ? state.failedTakeover : undefined,
      instructionIds: undefined,
      answers: undefined,
      cutOff: undefined,
      task: undefined,
      extendedLeftMs: undefined,
      restartedAt: undefined,
      hasForeignItems: undefined,
      leftovers: undefined,
      changedFiles: undefined,
      planTokens: undefined,
      pushes: undefined,
      returnedCheckpoint: undefined,
      standbyRevision: (state.standbyRevision ?? 0) + 1,
    };
    resetSessions(draft, NOT_STARTED);
    draft.memory.keys = {};
    addToTimeline(draft, 'Created.');
  },

  /** A handoff by command takes over the guard's running standby, with its base, its set-up and its rehearsal. */
  standbyAdopted(draft: Draft, { spec, meter, keys }: { spec: Spec; meter: Meter; keys: AgentKeys }): void {
    const { state, now } = draft;
    if (state.ownership.owner === 'sandbox' || state.state !== 'standby') return;
    state.spec = spec;
    state.ownership = release(state.ownership);
    state.createdAt = now;
    state.meter = { ...meter, startedAt: meter.startedAt || now };
    state.standbyRevision = (state.standbyRevision ?? 0) + 1;
    resetSessions(draft, NOT_STARTED);
    draft.memory.keys = keys;
    draft.memory.activeAt = now;
  },

  /** The guard names the sessions that its standby is now for. */
  standbyUpdated(draft: Draft, { session, isOff }: { session: SessionSpec; isOff: boolean }): void {
    const { state, now } = draft;
    // Each stretch of standing by is metered by itself, so that last week's don't use up tonight's budget.
    if (isOff) state.meter = { ...NEW_METER, startedAt: now };
    state.spec = withSessions(state.spec, session);
    resetSessions(draft, { agentState: state.agentState, detail: state.detail });
    if (session.setup === null) state.setup = null;
  },

  standbyRevised({ state }: Draft): void {
    state.standbyRevision = (state.standbyRevision ?? 0) + 1;
  },

  standbyReady(draft: Draft, { keys }: { keys: AgentKeys }): void {
    draft.memory.keys = keys;
    draft.memory.activeAt = draft.now;
    if (draft.state.state !== 'stopped') return;
    draft.state = { ...draft.state, state: 'standby', stopReason: null };
    resetSessions(draft, NOT_STARTED);
  },

  checkpointApplied({ state, memory, now }: Draft, { checkpoint, cut }: ReceivedCheckpoint): void {
    memory.activeAt = now;
    state.base = checkpoint;
    state.cut = cut;
    state.checkpointAt = now;
  },

  /** The files are now between two checkpoints, and no agent may start on those. */
  checkpointHalfApplied({ state }: Draft): void {
    state.base = null;
  },

  historyArrived(draft: Draft): void {
    draft.state.cut = {};
    announce(draft, 'The repo’s whole history has arrived.');
  },

  setupStarted({ state }: Draft): void {
    state.setup = null;
  },

  setupEnded(draft: Draft, { setup }: { setup: NonNullable<WardenState['setup']> }): void {
    draft.memory.activeAt = draft.now;
    draft.state.setup = setup;
    if (setup.ok) return announce(draft, 'Set-up finished.');
    addToTimeline(draft, 'Set-up failed.');
    draft.log.push({ kind: 'error', text: `Set-up failed:\n${setup.output}` });
  },

  /** `missing` are those of the spec's programs that the agents' commands would not find. */
  programsChecked({ state }: Draft, { missing }: { missing: string[] }): void {
    state.missingPrograms = missing;
  },

  rehearsalStarted({ state }: Draft): void {
    state.rehearsal = undefined;
  },

  rehearsalPassed(draft: Draft, { result }: { result: Omit<Rehearsal, 'at'> }): void {
    draft.state.rehearsal = { ...result, at: draft.now };
    addToTimeline(draft, 'Rehearsed.');
  },

  rehearsalFailed({ memory, now }: Draft, { fingerprint, error }: { fingerprint: string; error: LidhopError }): void {
    memory.failedRehearsal = { fingerprint, at: now, error };
  },

  /** A gap between two of these means that the warden was frozen. Only the wall clock shows a host's suspend. */
  stillAlive({ state, memory, now }: Draft): void {
    state.ownership = afterStall(state.ownership, now - memory.aliveAt);
    memory.aliveAt = now;
  },

  /** Changes nothing when the renewal is refused. */
  leaseRenewed(draft: Draft, { renewal, isKeeperRunning }: { renewal: Renewal; isKeeperRunning: boolean }): void {
    const { state, memory } = draft;
    if (!isGuarded(state)) return;
    const arms = renewal.arms && isKeeperRunning && state.state === 'standby' && state.base !== null;
    const ownership = renew(state.ownership, { ...renewal, arms }, draft.monotonic);
    if (!ownership) return;
    state.ownership = ownership;
    if (arms) memory.activeAt = draft.now;
  },

  ownershipSettled({ state }: Draft): void {
    state.ownership = settle(state.ownership);
  },

  /** Changes nothing unless the sandbox is a standby, and "go" still counts in this epoch. */
  tookOver(draft: Draft, { epoch, cause }: { epoch: number; cause: TakeoverCause }): void {
    const { state, now } = draft;
    const ownership = go(state.ownership, epoch);
    if (!ownership || state.state !== 'standby') return;
    const deadline = now + state.spec.deadlineMs;
    draft.state = { ...state, ownership, state: 'running', deadline, failedTakeover: undefined };
    resetSessions(draft, NOT_STARTED);
    if (isAutomatic(cause)) announce(draft, TAKEOVER_NOTES[cause], undefined, 'moved');
    else addToTimeline(draft, TAKEOVER_NOTES[cause], 'moved');
    for (const [session, { question }] of movedSessions(state.spec).entries()) {
      updateSession(draft, session, { untold: OCCASIONS[cause] });
      if (question) openQuestion(draft, session, question, null);
    }
    draft.memory.activeAt = now;
  },

  /** An agent did not start, so every session is the laptop's again. */
  takeoverFailed(draft: Draft, { cause, error }: { cause: TakeoverCause; error: unknown }): void {
    const outcome = failureOf(error);
    const detail = outcome.detail ?? '';
    if (isAutomatic(cause)) announce(draft, `The takeover failed: ${detail}`);
    draft.state = {
      ...draft.state,
      ownership: release(draft.state.ownership),
      state: 'stopped',
      deadline: null,
      checkpoints: [],
      lastStep: null,
      rehearsal: undefined,
      failedTakeover: isAutomatic(cause) ? { at: draft.now, detail } : undefined,
    };
    resetSessions(draft, outcome);
  },

  /** Of `sessions`, which were working as a return began, some may have finished or asked a question since. */
  endedForReturn(draft: Draft, { sessions }: { sessions: number[] }): void {
    for (const session of sessions)
      if (statusOf(draft, session).agentState === 'interrupted') updateSession(draft, session, { endedByReturn: true });
  },

  sessionReleased(draft: Draft, { computer }: { computer: Spec['computer'] }): void {
    const { state } = draft;
    if (state.ownership.owner !== 'sandbox') return;
    state.ownership = release(state.ownership);
    state.returnedTo = computer;
    setQueue(draft, []);
    endPatience(draft);
    addToTimeline(draft, `Brought back to ${computer.name}.`);
  },

  returnFinished({ state, memory, now }: Draft, { checkpoint, keep }: { checkpoint: string; keep: boolean }): void {
    memory.activeAt = now;
    memory.isInUseByUser = keep;
    if (!keep && state.state === 'stopped') state.stopReason = 'returned';
    if (state.returnedTo) state.returnedCheckpoint = checkpoint;
  },

  keysForgotten({ memory }: Draft): void {
    memory.keys = {};
    memory.keysUntil = 0;
  },
};
