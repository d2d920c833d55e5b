// What the warden records and plans while it waits out a fault. The agent counts as working throughout.
import { clip } from '../../text/plain-text';
import { MINUTE, SECOND } from '../../text/quantities';
import { backoffMs } from '../backoff';
import { announce, type Draft, setWorking } from './draft';
import type { AgentOutcome } from './status';

const MOST_CRASHES = 3;

export const OUT_OF_MEMORY = 'The agent was killed because the host, or the sandbox’s size, ran out of memory.';

const retryDelayMs = (failures: number, { random }: Draft): number => backoffMs(failures, SECOND, MINUTE, random);

/** The log gets each new reason, and the timeline only the outage's start. */
export function recordOutage(draft: Draft, reason: string, next: number): void {
  const { memory, state } = draft;
  const text = `${reason} Trying again until it answers.`;
  if (!memory.outage) announce(draft, text);
  else if (memory.outage.reason !== reason) draft.log.push({ kind: 'notice', text });
  memory.outage = { since: draft.now, giveUps: 0, ...memory.outage, reason };
  state.retry = { reason, since: memory.outage.since, next };
}

/** For an agent that gave up on the model API. Only the deadline ends these tries. */
export function planResumeAfterOutage(draft: Draft, reason: string): void {
  const { memory, state, now } = draft;
  const earlier = memory.outage ?? { since: now, reason, giveUps: 0 };
  memory.outage = { ...earlier, giveUps: earlier.giveUps + 1 };
  const at = Math.max(now + retryDelayMs(memory.outage.giveUps, draft), state.retry?.next ?? 0);
  memory.nextResume = { at, explanation: 'The model API failed for a while, which ended your turn.' };
  setWorking(draft);
  state.retry = { reason, since: earlier.since, next: at };
}

export const mayResumeAfterCrash = ({ memory }: Draft): boolean => memory.crashes < MOST_CRASHES;

export function planResumeAfterCrash(draft: Draft, reason: string): void {
  const { memory, state, now } = draft;
  memory.crashes++;
  const at = now + retryDelayMs(memory.crashes, draft);
  const explanation = `Your process ended early: ${reason} If a step of yours caused that, avoid it.`;
  memory.nextResume = { at, explanation };
  setWorking(draft);
  announce(draft, `${clip(reason, 300)} Resuming it (${memory.crashes} of ${MOST_CRASHES}).`);
  state.retry = { reason, since: now, next: at };
}

export const crashedTooOften = ({ agentState, detail }: AgentOutcome): AgentOutcome => ({
  agentState,
  detail: clip(`${detail ?? ''} It had been resumed ${MOST_CRASHES} times already.`, 2000),
});

export function cancelRetry({ memory, state }: Draft): void {
  memory.nextResume = undefined;
  memory.outage = undefined;
  state.retry = undefined;
}
