// What the warden records and plans while it waits out a fault. The agent counts as working throughout.
import { clip } from '../../text/plain-text';
import { MINUTE, SECOND } from '../../text/quantities';
import { backoffMs } from '../backoff';
import { announce, type Draft, logFor, setWorking, updateMemory, updateSession } from './draft';
import { type AgentOutcome, memoryOf, statusOf } from './status';

const MOST_CRASHES = 3;

export const OUT_OF_MEMORY = 'The agent was killed because the host, or the sandbox’s size, ran out of memory.';

const retryDelayMs = (failures: number, { random }: Draft): number => backoffMs(failures, SECOND, MINUTE, random);

/** The log gets each new reason, and the timeline only the outage's start. */
export function recordOutage(draft: Draft, session: number, reason: string, next: number): void {
  const earlier = memoryOf(draft, session).outage;
  const text = `${reason} Trying again until it answers.`;
  if (!earlier) announce(draft, text, session, 'outage');
  else if (earlier.reason !== reason) logFor(draft, session, { kind: 'notice', text });
  const outage = { since: draft.now, giveUps: 0, ...earlier, reason };
  updateMemory(draft, session, { outage });
  updateSession(draft, session, { retry: { reason, since: outage.since, next } });
}

/** For an agent that gave up on the model API. Only the deadline ends these tries. */
export function planResumeAfterOutage(draft: Draft, session: number, reason: string): void {
  const { now } = draft;
  const earlier = memoryOf(draft, session).outage ?? { since: now, reason, giveUps: 0 };
  const outage = { ...earlier, giveUps: earlier.giveUps + 1 };
  const at = Math.max(now + retryDelayMs(outage.giveUps, draft), statusOf(draft, session).retry?.next ?? 0);
  const explanation = 'The model API failed for a while, which ended your turn.';
  updateMemory(draft, session, { outage, nextResume: { at, explanation } });
  setWorking(draft, session);
  updateSession(draft, session, {
    retry: { ...statusOf(draft, session).retry, reason, since: earlier.since, next: at },
  });
}

export const mayResumeAfterCrash = (draft: Draft, session: number): boolean =>
  memoryOf(draft, session).crashes < MOST_CRASHES;

export function planResumeAfterCrash(draft: Draft, session: number, reason: string): void {
  const crashes = memoryOf(draft, session).crashes + 1;
  const at = draft.now + retryDelayMs(crashes, draft);
  const explanation = `Your process ended early: ${reason} If a step of yours caused that, avoid it.`;
  updateMemory(draft, session, { crashes, nextResume: { at, explanation } });
  setWorking(draft, session);
  announce(draft, `${clip(reason, 300)} Resuming it (${crashes} of ${MOST_CRASHES}).`, session, 'outage');
  updateSession(draft, session, { retry: { reason, since: draft.now, next: at } });
}

export const crashedTooOften = ({ agentState, detail }: AgentOutcome): AgentOutcome => ({
  agentState,
  detail: clip(`${detail ?? ''} It had been resumed ${MOST_CRASHES} times already.`, 2000),
});

export function cancelRetry(draft: Draft, session: number): void {
  updateMemory(draft, session, { nextResume: undefined, outage: undefined });
  updateSession(draft, session, { retry: undefined });
}
