// The runs of each session's agent: their start, what they report, and their end.
import { hasCode, messageOf } from '../../model/errors';
import { isOnPlan } from '../../model/payment';
import { withStartedSession } from '../../model/spec';
import { type AgentEvent, LONGEST_EVENT } from '../../model/warden-state';
import type { AgentActivity, AgentExit } from '../../protocol/keeper-calls';
import { clip } from '../../text/plain-text';
import {
  announce,
  type Draft,
  type OfSession,
  setOutcome,
  setWorking,
  updateMemory,
  updateRun,
  updateSession,
} from './draft';
import { recordPlanFault } from './plan-rules';
import { noteDecision, openQuestion } from './question-rules';
import { cancelRetry, crashedTooOften, mayResumeAfterCrash, OUT_OF_MEMORY, planResumeAfterCrash } from './retries';
import { type AgentOutcome, currentRun, failureOf, INTERRUPTED, isAtWork, memoryOf, queueOf, statusOf } from './status';
import { endTurn, planDelivery, reportOutcome } from './turn-end';

/** Brings the session's state into line with what its run has last reported. */
export function followActivity(draft: Draft, session: number): void {
  const run = currentRun(draft, session);
  if (!run?.activity || run.expectsWork) return;
  const { state, detail, question, isBetweenTurns } = run.activity;
  if (state !== 'working' && state !== 'waiting') return endTurn(draft, session, run, { state, detail });
  updateMemory(draft, session, { nextResume: undefined, nextDelivery: undefined });
  const takesNext = isBetweenTurns && !run.forcedOutcome && queueOf(draft, session).length > 0;
  if (state === 'waiting') openQuestion(draft, session, question, detail);
  else if (takesNext) planDelivery(draft, session, { agentState: state, detail: null });
  else setWorking(draft, session);
}

/** Whether a report says more than that the agent's background tasks have changed. */
export function isNews(
  earlier: AgentActivity | undefined,
  { state, question, isBetweenTurns }: AgentActivity,
): boolean {
  // An agent that was started only to show its UI has had no turn, so how the last one ended still stands.
  if (!earlier) return state === 'working' || state === 'waiting';
  return earlier.state !== state || earlier.question?.id !== question?.id || earlier.isBetweenTurns !== isBetweenTurns;
}

export function markRunOver(draft: Draft, session: number): void {
  updateRun(draft, session, { isOver: true });
  updateSession(draft, session, { interactive: undefined });
}

export const AGENT_RULES = {
  agentStarting(draft: Draft, event: OfSession & { hasInstruction: boolean; outOfMemoryKills: number }): void {
    updateMemory(draft, event.session, {
      latestRun: {
        number: ++draft.memory.runs,
        outOfMemoryKillsBefore: event.outOfMemoryKills,
        hasBackgroundTasks: false,
        expectsWork: event.hasInstruction,
        hasEverAskedModel: false,
        hasAskedModel: false,
        hasModelAnswered: false,
        isOver: false,
      },
    });
    if (event.hasInstruction) draft.memory.isInUseByUser = false;
  },

  agentStarted(draft: Draft, { session, sessionId }: OfSession & { sessionId: string }): void {
    if (session === 0) draft.state.spec = withStartedSession(draft.state.spec, sessionId);
    const current = statusOf(draft, session);
    // A host may have Node 18, whose arrays have no `with`.
    draft.state.sessions = draft.state.sessions?.map((other, place) => (place === session ? current : other));
    if (currentRun(draft, session)?.expectsWork) setWorking(draft, session);
  },

  agentDidNotStart(draft: Draft, { session }: OfSession): void {
    markRunOver(draft, session);
  },

  agentUiShown(draft: Draft, { session }: OfSession): void {
    if (!currentRun(draft, session) || statusOf(draft, session).interactive) return;
    updateSession(draft, session, { interactive: true });
    announce(draft, 'Opened the agent’s own terminal UI.', session);
  },

  /** Also calls off whatever the agent was to be given next. */
  agentEnding(draft: Draft, { session, outcome }: OfSession & { outcome: AgentOutcome }): void {
    const { nextResume, nextDelivery } = memoryOf(draft, session);
    if (nextResume ?? nextDelivery) setOutcome(draft, session, outcome);
    cancelRetry(draft, session);
    updateMemory(draft, session, { nextDelivery: undefined });
    updateRun(draft, session, { forcedOutcome: currentRun(draft, session)?.forcedOutcome ?? outcome });
  },

  /** The agent was ended and may not have reported that. */
  agentEnded(draft: Draft, { session }: OfSession): void {
    const outcome = memoryOf(draft, session).latestRun?.forcedOutcome ?? INTERRUPTED;
    markRunOver(draft, session);
    const { nextResume, nextDelivery } = memoryOf(draft, session);
    const isWorking = statusOf(draft, session).agentState === 'working';
    if (isWorking && !nextResume && !nextDelivery) setOutcome(draft, session, outcome);
  },

  agentActivityChanged(draft: Draft, { session, activity }: OfSession & { activity: AgentActivity }): void {
    const run = currentRun(draft, session);
    if (run?.number !== activity.run) return;
    // An agent that is being ended withdraws its question, which nobody has answered.
    if (run.forcedOutcome && statusOf(draft, session).question) return;
    const isAwaited = run.expectsWork && activity.state === 'working' && !activity.isBetweenTurns;
    const isChange = isAwaited || isNews(run.activity, activity);
    const { hasBackgroundTasks } = activity;
    if (isChange || hasBackgroundTasks !== run.hasBackgroundTasks) draft.memory.activeAt = draft.now;
    updateRun(draft, session, { hasBackgroundTasks });
    if (!isChange) return;
    updateRun(draft, session, { activity, expectsWork: run.expectsWork && !isAwaited });
    if (activity.fault && isOnPlan(draft.state.spec) && !run.forcedOutcome)
      recordPlanFault(draft, session, activity.fault, activity.detail ?? '');
    followActivity(draft, session);
  },

  agentReported(draft: Draft, { session, kind, text }: OfSession & AgentEvent): void {
    const { state, memory } = draft;
    memory.hasChangedSinceCheckpoint = true;
    if (kind === 'tool' || kind === 'text') state.lastStep = clip(text.trim().split('\n')[0] ?? '', 200);
    if (kind !== 'text') return;
    noteDecision(draft, session, text);
    const summary = clip(text, LONGEST_EVENT);
    updateSession(draft, session, { summary });
    state.summary = summary;
  },

  agentExited(draft: Draft, event: OfSession & { exit: AgentExit; wasOutOfMemory: boolean }): void {
    const { session, exit, wasOutOfMemory } = event;
    const run = currentRun(draft, session);
    if (run?.number !== exit.run) return;
    markRunOver(draft, session);
    draft.memory.activeAt = draft.now;
    // An exit between turns changes nothing of how the last one ended, and a question outlives its agent.
    if (!isAtWork(run) || statusOf(draft, session).question) return;
    if (run.forcedOutcome && run.expectsWork) return reportOutcome(draft, session, run.forcedOutcome);
    if (!exit.hasCrashed || run.forcedOutcome || run.wasRefusedAtLimit) return endTurn(draft, session, run, exit);

    const outcome: AgentOutcome = { agentState: 'failed', detail: wasOutOfMemory ? OUT_OF_MEMORY : exit.detail };
    // An agent that never reached the model did not start, and the step that started it reports that.
    if (!run.hasEverAskedModel) reportOutcome(draft, session, outcome);
    else if (mayResumeAfterCrash(draft, session)) planResumeAfterCrash(draft, session, outcome.detail ?? '');
    else reportOutcome(draft, session, crashedTooOften(outcome));
  },

  /** The warden could not start the agent again after a crash, an outage or the host's restart. */
  resumeFailed(draft: Draft, event: OfSession & { error: unknown; isKeeperRunning: boolean }): void {
    const { session, error, isKeeperRunning } = event;
    const mayPass = hasCode(error, 'agent_did_not_start', 'sandbox_failed');
    if (mayPass && mayResumeAfterCrash(draft, session)) return planResumeAfterCrash(draft, session, messageOf(error));
    cancelRetry(draft, session);
    setOutcome(draft, session, mayPass ? crashedTooOften(failureOf(error)) : failureOf(error));
    if (!isKeeperRunning && draft.state.agentState !== 'working') draft.state.state = 'stopped';
    announce(draft, `The agent could not be resumed: ${messageOf(error)}`, session);
  },
};
