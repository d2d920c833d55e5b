// The agent's runs, and its queue of instructions.
import type * as z from 'zod';
import { hasCode, messageOf } from '../../model/errors';
import { CARRY_ON, withStartedSession } from '../../model/spec';
import { type AgentEvent, type AgentState, LONGEST_EVENT, type WardenState } from '../../model/warden-state';
import { type AgentExit, KEEPER_REPORTS } from '../../protocol/keeper-calls';
import { clip } from '../../text/plain-text';
import { addToTimeline, announce, type Draft, setOutcome, setWorking, updateRun } from './draft';
import {
  cancelRetry,
  crashedTooOften,
  mayResumeAfterCrash,
  OUT_OF_MEMORY,
  planResumeAfterCrash,
  planResumeAfterOutage,
} from './retries';
import { type AgentOutcome, currentRun, failureOf, type RunStatus } from './status';

const ENDINGS: Partial<Record<AgentState, string>> = { done: 'The agent finished.', waiting: 'The agent is waiting.' };

type Activity = z.infer<typeof KEEPER_REPORTS.activity.params>['activity'];

function outcomeOf(run: RunStatus, exit: AgentExit, wasOutOfMemory: boolean): AgentOutcome {
  if (exit.state !== 'done' && run.forcedOutcome) return run.forcedOutcome;
  if (wasOutOfMemory) return { agentState: 'failed', detail: OUT_OF_MEMORY };
  if (exit.state === 'failed' && !exit.hasCrashed && run.fault) return failureOf(run.fault.error);
  return { agentState: exit.state, detail: exit.detail };
}

function reportOutcome(draft: Draft, run: RunStatus, outcome: AgentOutcome): void {
  const hasFailed = outcome.agentState === 'failed';
  cancelRetry(draft);
  if (outcome.detail) draft.log.push({ kind: hasFailed ? 'error' : 'notice', text: outcome.detail });
  if (!run.forcedOutcome && !hasFailed && draft.state.queue.length > 0) {
    // The agent stays "working" between queued instructions, so that `lidhop wait` sees them through.
    draft.memory.latestRun = { ...run, isOver: true, postponedOutcome: outcome };
    return;
  }
  setOutcome(draft, outcome);
  if (outcome.agentState !== 'interrupted') addToTimeline(draft, ENDINGS[outcome.agentState] ?? 'The agent failed.');
}

/** An instruction that is sent again after it failed to start is in the queue already. */
function queueWith({ agentState, queue }: WardenState, prompt: string): string[] {
  return agentState === 'failed' && queue.at(-1) === prompt ? queue : [...queue, prompt];
}

function beginRun({ memory }: Draft, isInteractive: boolean, outOfMemoryKillsBefore: number): void {
  memory.latestRun = {
    number: (memory.latestRun?.number ?? 0) + 1,
    isInteractive,
    outOfMemoryKillsBefore,
    hasAskedModel: false,
    hasModelAnswered: false,
    isOver: false,
  };
}

export const AGENT_RULES = {
  agentStarting(draft: Draft, { prompt, outOfMemoryKills }: { prompt: string; outOfMemoryKills: number }): void {
    beginRun(draft, false, outOfMemoryKills);
    draft.memory.isInUseByUser = false;
    draft.memory.nextResume = undefined;
    draft.state.instruction = prompt;
  },

  agentStarted(draft: Draft, { sessionId }: { sessionId: string }): void {
    draft.state.spec = withStartedSession(draft.state.spec, sessionId);
    if (currentRun(draft)) setWorking(draft);
  },

  terminalUiStarting(draft: Draft, { outOfMemoryKills }: { outOfMemoryKills: number }): void {
    beginRun(draft, true, outOfMemoryKills);
  },

  /** Every queued instruction was part of its first prompt. */
  terminalUiStarted(draft: Draft, { hasPrompt }: { hasPrompt: boolean }): void {
    if (currentRun(draft)) {
      draft.state.interactive = true;
      if (hasPrompt) setWorking(draft);
    }
    draft.state.queue = [];
    announce(draft, 'Switched to the agent’s own terminal UI.');
  },

  agentDidNotStart(draft: Draft): void {
    updateRun(draft, { isOver: true });
  },

  /** Also calls off the next start of an agent that has ended early. */
  agentEnding(draft: Draft, { outcome }: { outcome: AgentOutcome }): void {
    if (draft.memory.nextResume) setOutcome(draft, outcome);
    cancelRetry(draft);
    updateRun(draft, { forcedOutcome: currentRun(draft)?.forcedOutcome ?? outcome });
  },

  /** The agent was ended and may not have reported that. */
  agentEnded({ state }: Draft): void {
    if (state.agentState === 'working') state.agentState = 'interrupted';
  },

  agentActivityChanged(draft: Draft, event: { run: number; activity: Activity }): void {
    const { activity } = event;
    const run = currentRun(draft);
    if (run?.number !== event.run || run.forcedOutcome) return;
    draft.memory.activeAt = draft.now;
    if (activity !== 'working') cancelRetry(draft);
    // After a fault the terminal UI shows the error and waits for the next prompt. That is not having finished.
    if (activity === 'idle' && run.fault) setOutcome(draft, failureOf(run.fault.error));
    else setOutcome(draft, { agentState: activity === 'idle' ? 'done' : activity, detail: null });
  },

  agentReported({ state, memory }: Draft, { kind, text }: AgentEvent): void {
    memory.hasChangedSinceCheckpoint = true;
    if (kind === 'tool' || kind === 'text') state.lastStep = clip(text.trim().split('\n')[0] ?? '', 200);
    if (kind === 'text') state.summary = clip(text, LONGEST_EVENT);
  },

  agentExited(draft: Draft, { exit, wasOutOfMemory }: { exit: AgentExit; wasOutOfMemory: boolean }): void {
    const run = currentRun(draft);
    if (run?.number !== exit.run) return;
    const outcome = outcomeOf(run, exit, wasOutOfMemory);
    updateRun(draft, { isOver: true });
    draft.memory.activeAt = draft.now;
    draft.state.interactive = false;

    // An agent that never reached the model did not start, and the step that started it reports that.
    const wasWorking = run.isInteractive ? draft.state.agentState === 'working' : run.hasAskedModel;
    const endedEarly = outcome.agentState === 'failed' && !run.forcedOutcome && wasWorking;
    if (endedEarly && exit.hasCrashed) {
      if (mayResumeAfterCrash(draft)) planResumeAfterCrash(draft, outcome.detail ?? '');
      else reportOutcome(draft, run, crashedTooOften(outcome));
    } else if (endedEarly && run.fault?.isPassing) planResumeAfterOutage(draft, run.fault.reason);
    else reportOutcome(draft, run, outcome);
  },

  /** The warden could not start the agent again after a crash, an outage or the host's restart. */
  resumeFailed(draft: Draft, { error, isKeeperRunning }: { error: unknown; isKeeperRunning: boolean }): void {
    const mayPass = hasCode(error, 'agent_did_not_start', 'sandbox_failed');
    if (mayPass && mayResumeAfterCrash(draft)) return planResumeAfterCrash(draft, messageOf(error));
    cancelRetry(draft);
    setOutcome(draft, mayPass ? crashedTooOften(failureOf(error)) : failureOf(error));
    if (!isKeeperRunning) draft.state.state = 'stopped';
    announce(draft, `The agent could not be resumed: ${messageOf(error)}`);
  },

  instructionQueued({ state }: Draft, { prompt }: { prompt: string }): void {
    state.queue = queueWith(state, prompt);
  },

  /** A stopped agent is resumed with no new instruction. One that it was cut off before taking in comes first. */
  unansweredInstructionsQueued({ state }: Draft): void {
    const { instruction, queue } = state;
    const unanswered = instruction === undefined || instruction === CARRY_ON ? queue : [instruction, ...queue];
    state.queue = unanswered.length > 0 ? unanswered : [CARRY_ON];
  },

  instructionTaken(draft: Draft): void {
    draft.state.queue = draft.state.queue.slice(1);
    draft.memory.crashes = 0;
    // A terminal UI that is running takes it at once, and queues it by itself if it is busy.
    if (currentRun(draft)) setWorking(draft);
  },

  /** The instruction goes back into the queue, unless it only said to carry on. */
  instructionFailed(draft: Draft, { prompt, error }: { prompt: string; error: unknown }): void {
    const { state } = draft;
    setOutcome(draft, failureOf(error));
    if (prompt !== CARRY_ON) state.queue = [prompt, ...state.queue];
    state.instruction = undefined;
    draft.log.push({ kind: 'error', text: `The agent did not get its instruction: ${messageOf(error)}` });
  },

  /** The queue has had its turn after a run. If nothing started, that run's outcome stands. */
  queueTried(draft: Draft, { outcome }: { outcome: AgentOutcome }): void {
    const isUnderWay = currentRun(draft) !== undefined || draft.memory.nextResume !== undefined;
    if (!isUnderWay && draft.state.agentState === 'working') setOutcome(draft, outcome);
  },
};
