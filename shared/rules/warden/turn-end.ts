// What a session's state becomes when its agent stops working.
import type { AgentState } from '../../model/sessions';
import type { AgentActivity } from '../../protocol/keeper-calls';
import { addToTimeline, type Draft, logFor, setOutcome, setWorking, updateMemory, updateSession } from './draft';
import { cancelRetry, planResumeAfterOutage } from './retries';
import { type AgentOutcome, failureOf, INTERRUPTED, queueOf, type RunStatus } from './status';

const ENDINGS: Partial<Record<AgentState, string>> = {
  done: 'The agent finished.',
  waiting: 'The agent is waiting.',
  failed: 'The agent failed.',
};

/** With `isInTimeline`, the caller has put the outcome there in its own words. */
export function reportOutcome(draft: Draft, session: number, outcome: AgentOutcome, isInTimeline = false): void {
  const { agentState, detail } = outcome;
  cancelRetry(draft, session);
  updateMemory(draft, session, { nextDelivery: undefined });
  if (detail) logFor(draft, session, { kind: agentState === 'failed' ? 'error' : 'notice', text: detail });
  setOutcome(draft, session, outcome);
  const ending = ENDINGS[agentState];
  if (ending && !isInTimeline) addToTimeline(draft, ending);
}

/** The agent stays "working" between queued instructions, so that `lidhop wait` sees them through. */
export function planDelivery(draft: Draft, session: number, outcome: AgentOutcome, at = draft.now): void {
  cancelRetry(draft, session);
  updateMemory(draft, session, { nextDelivery: { at, outcome } });
  setWorking(draft, session);
}

/** For a turn that the agent has ended by itself, with or without exiting. */
export function endTurn(
  draft: Draft,
  session: number,
  run: RunStatus,
  { state, detail }: Pick<AgentActivity, 'detail'> & { state: AgentState },
): void {
  const isQueued = queueOf(draft, session).length > 0;
  // An agent that shows the model's refusal and waits for the next prompt has not finished.
  const wasRefused = !run.hasModelAnswered && run.fault !== undefined;
  const hasFailed = state === 'failed' || (state === 'done' && wasRefused);
  const forced = run.forcedOutcome ?? (run.wasRefusedAtLimit ? INTERRUPTED : undefined);
  if (forced && (state !== 'done' || hasFailed || isQueued || run.wasRefusedAtLimit))
    return reportOutcome(draft, session, forced);
  if (hasFailed && run.fault?.isPassing) return planResumeAfterOutage(draft, session, run.fault.reason);
  if (hasFailed)
    return reportOutcome(draft, session, run.fault ? failureOf(run.fault.error) : { agentState: 'failed', detail });

  // The agent has had its instruction, even if that needed no model or the user cut it short.
  updateSession(draft, session, { instruction: undefined });
  if (isQueued) planDelivery(draft, session, { agentState: state, detail });
  else reportOutcome(draft, session, { agentState: state, detail });
}
