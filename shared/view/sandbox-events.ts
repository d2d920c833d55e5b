// What there is to tell the user about a sandbox that has their work. The app and the host's notifications both use it.
import { formatCost, totalUsd } from '../model/cost';
import { formatDuration, formatUsd, MINUTE } from '../text/quantities';
import { type AskingSession, askingSessions, isOutOfBudget } from './describe';
import { actionToOffer, type Notice } from './notice';
import { describeSpent, spentVerb } from './payment-text';
import { QUESTION_VERBS } from './question-text';
import { sessionLabel } from './session-names';
import type { SandboxSession, SandboxView } from './views';

const DEADLINE_WARNING_MS = 10 * MINUTE;
const BUDGET_WARNING_SHARE = 0.8;
const LONG_RETRY_MS = 10 * MINUTE;

/** A webhook's `event`. Scripts depend on these names. */
export const EVENT_KINDS = ['takeover', 'question', 'done', 'failed', 'retry', 'deadline', 'budget'] as const;
export type EventKind = (typeof EVENT_KINDS)[number];

export interface SandboxEvent {
  /** Stays the same for as long as the event holds. */
  key: string;
  kind: EventKind;
  /** Lidhop's own words. Only `body` may quote the agent. */
  title: string;
  body: string;
  offers: Notice['offers'];
  /** It is about something that is yet to happen or still going on, so it is told once, and is no news afterwards. */
  isWarning?: boolean;
  asking?: AskingSession;
}

/** One session can fail or wait while the others work on. */
function sessionEvents(view: SandboxView, session: SandboxSession): SandboxEvent[] {
  const { agentState, detail, question } = session;
  const key = `${agentState} ${view.sessions.indexOf(session)}`;
  const name = view.sessions.length > 1 ? sessionLabel(view.sessions, session) : 'the agent';
  if (agentState === 'failed') {
    const offers = view.overallState === 'failed' ? actionToOffer(view) : null;
    return [{ key, kind: 'failed', title: `${name} failed`, body: detail ?? '', offers }];
  }
  if (agentState !== 'waiting' || question) return [];
  const body = detail ?? 'Open its terminal to answer.';
  return [{ key, kind: 'question', title: `${name} is waiting for you`, body, offers: null }];
}

function questionEvent({ sessions }: SandboxView, asking: AskingSession): SandboxEvent {
  const { id, kind, text } = asking.question;
  const title = `${sessionLabel(sessions, asking)} ${QUESTION_VERBS[kind]}`;
  return { key: `question ${id}`, kind: 'question', title, body: text, offers: 'answer', asking };
}

function warnings(view: SandboxView, now: number): Omit<SandboxEvent, 'isWarning'>[] {
  const { id, deadline, retry, budgetUsd, cost } = view;
  if (view.lastKnownState !== 'running' || view.overallState !== 'working') return [];
  const leftMs = Date.parse(deadline ?? '') - now;
  const found: SandboxEvent[] = [];
  const nextAt = Date.parse(retry?.next ?? '');
  // A wait that is known to be long is told as it begins.
  if (retry && (retry.isPlanLimit || Math.max(now, nextAt) - Date.parse(retry.since) >= LONG_RETRY_MS)) {
    const when = retry.isPlanLimit
      ? `The agent goes on in ${formatDuration(nextAt - now)}`
      : 'It is tried again until the deadline';
    const title = retry.isPlanLimit ? 'your plan’s limit is reached' : 'the agent is held up';
    found.push({ key: `retry ${retry.since}`, kind: 'retry', title, body: `${retry.reason} ${when}.`, offers: null });
  }
  const body = `${id} is still working, and will be stopped then.`;
  if (leftMs > 0 && leftMs <= DEADLINE_WARNING_MS) {
    const title = `${formatDuration(leftMs)} to the deadline`;
    found.push({ key: `soon ${deadline ?? ''}`, kind: 'deadline', title, body, offers: 'extend' });
  }
  const share = totalUsd(cost) / (budgetUsd ?? Infinity);
  if (budgetUsd !== null && share >= BUDGET_WARNING_SHARE && share < 1) {
    const spent = `${id} has cost ${formatCost(cost)}, and will be stopped at ${formatUsd(budgetUsd)}.`;
    const title = 'the budget is nearly spent';
    found.push({ key: `nearly ${budgetUsd}`, kind: 'budget', title, body: spent, offers: 'raiseBudget' });
  }
  return found;
}

/** Every event that holds now. */
export function sandboxEvents(view: SandboxView, now: number): SandboxEvent[] {
  const { id, overallState, stopReason, lastKnownState, detail, sessions } = view;
  const cost = formatCost(view.cost);
  const events: SandboxEvent[] = [];
  if (overallState === 'done' && lastKnownState !== 'lost') {
    const title = sessions.length > 1 ? 'the agents have finished' : 'the agent has finished';
    const body = `${view.summary ?? ''} It ${spentVerb(view)} ${describeSpent(view)}.`;
    events.push({ key: 'done', kind: 'done', title, body, offers: 'bringBack' });
  }
  if (lastKnownState === 'lost')
    events.push({ key: 'lost', kind: 'failed', title: 'the sandbox was lost', body: detail ?? '', offers: 'recover' });
  else events.push(...sessions.flatMap((session) => sessionEvents(view, session)));
  events.push(...askingSessions(view).map((asking) => questionEvent(view, asking)));
  if (stopReason === 'budget' && isOutOfBudget(view)) {
    const body = `${id} stopped at ${cost}. Its files are kept.`;
    events.push({ key: 'budget', kind: 'budget', title: 'the budget is spent', body, offers: actionToOffer(view) });
  }
  if (stopReason === 'deadline') {
    const title = 'stopped at the deadline';
    const body = `The files in ${id} are kept.`;
    events.push({ key: 'deadline', kind: 'deadline', title, body, offers: actionToOffer(view) });
  }
  return [...events, ...warnings(view, now).map((warning) => ({ ...warning, isWarning: true }))];
}
