import { backoffMs } from '../../../shared/rules/backoff';
import { clip } from '../../../shared/text/plain-text';
import { formatDuration } from '../../../shared/text/quantities';
import type { Warden } from './warden';

// What the warden records and plans while it waits out a fault. The agent counts as working throughout.

const MOST_CRASHES = 3;

export function showRetry({ record }: Warden, reason: string, since: number, next: number): void {
  record.update({ retry: { reason, since, next } });
}

export function clearRetry({ record }: Warden): void {
  if (record.state.retry) record.update({ retry: undefined });
}

/** The log gets each new reason, and the timeline only the outage's start. */
export function noteOutage(warden: Warden, reason: string, next: number): void {
  const { outage } = warden;
  const text = `${reason} Trying again until it answers.`;
  if (!outage) warden.note(text);
  else if (outage.reason !== reason) void warden.log.add({ kind: 'notice', text });
  warden.outage = { since: Date.now(), giveUps: 0, ...outage, reason };
  showRetry(warden, reason, warden.outage.since, next);
}

export function endOutage(warden: Warden): void {
  const { outage } = warden;
  warden.outage = undefined;
  if (outage) warden.note(`The model API answers again, after ${formatDuration(Date.now() - outage.since)}.`);
}

/** For an agent that gave up on the model API. Only the deadline ends these tries. */
export function resumeAfterOutage(warden: Warden, reason: string): void {
  const outage = (warden.outage ??= { since: Date.now(), reason, giveUps: 0 });
  const at = Math.max(Date.now() + backoffMs(++outage.giveUps), warden.state.retry?.next ?? 0);
  warden.nextResume = { at, news: 'The model API failed for a while, which ended your turn.' };
  warden.record.update({ agentState: 'working', detail: null });
  showRetry(warden, reason, outage.since, at);
}

/** Returns false once it has crashed too often. */
export function resumeAfterCrash(warden: Warden, reason: string): boolean {
  if (warden.crashes >= MOST_CRASHES) return false;
  const at = Date.now() + backoffMs(++warden.crashes);
  warden.nextResume = { at, news: `Your process ended early: ${reason} If a step of yours caused that, avoid it.` };
  warden.record.update({ agentState: 'working', detail: null });
  warden.note(`${clip(reason, 300)} Resuming it (${warden.crashes} of ${MOST_CRASHES}).`);
  showRetry(warden, reason, Date.now(), at);
  return true;
}

export const crashedTooOften = (reason: string): string =>
  clip(`${reason} It had been resumed ${MOST_CRASHES} times already.`, 2000);

export function cancelRetry(warden: Warden): void {
  [warden.nextResume, warden.outage] = [undefined, undefined];
  clearRetry(warden);
}
