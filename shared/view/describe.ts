import { mostVmUsd, type ProviderName } from '../model/cloud-providers';
import { isOverBudget } from '../model/cost';
import { isNamedBy, type NetworkPolicy } from '../model/network-policy';
import { type AuthMode, isOnPlan } from '../model/payment';
import type { Question } from '../model/question';
import { type SizeName, SIZES } from '../model/spec';
import { formatDuration, formatMoment, formatUsd, HOUR, MINUTE, SECOND } from '../text/quantities';
import { describeSpent } from './payment-text';
import { sessionLabel } from './session-names';
import { describeAge } from './short-forms';
import type { SandboxSession, SandboxView } from './views';

// The words for a sandbox, the same in the terminal, the tray and the window.

const STOP_REASONS = {
  deadline: 'at its deadline',
  budget: 'budget spent',
  idle: 'idle',
  user: 'by you',
  returned: 'returned',
};

/** `stopReason` goes on saying "budget" once the user has raised that. */
export const isOutOfBudget = ({ cost, budgetUsd, work }: SandboxView): boolean =>
  work === 'away' && isOverBudget(cost, budgetUsd);

/** The denied requests that the user has not allowed since. */
export const stillDenied = ({ denied, network }: SandboxView): SandboxView['denied'] =>
  denied.filter((denial) => !isNamedBy(network, denial));

export function describeState(view: SandboxView, now: number): string {
  const { state, stopReason, lastKnownState, seenAt, armed, partlyHome } = view;
  if (state === 'stopped' && partlyHome) return 'stopped (partly home)';
  if (state === 'standby' && armed) return 'standby (armed)';
  if (state === 'unreachable') return `unreachable (${lastKnownState} ${describeAge(seenAt, now)})`;
  if (stopReason === 'budget' && !isOverBudget(view.cost, view.budgetUsd)) return `${state} (budget raised since)`;
  return state === 'stopped' && stopReason ? `stopped (${STOP_REASONS[stopReason]})` : state;
}

function millisecondsLeft({ deadline, lastKnownState, seenAt }: SandboxView, now: number): number | null {
  if (deadline === null || (lastKnownState !== 'running' && lastKnownState !== 'paused')) return null;
  return Math.max(0, Date.parse(deadline) - (lastKnownState === 'paused' ? Date.parse(seenAt) : now));
}

export function describeTimeLeft(view: SandboxView, now: number): string | null {
  const left = millisecondsLeft(view, now);
  return left === null ? null : formatDuration(left);
}

/** The time left as a clock shows it: 1:04:09. */
export function countdown(view: SandboxView, now: number): string | null {
  const left = millisecondsLeft(view, now);
  if (left === null) return null;
  return `${left >= HOUR ? `${Math.floor(left / HOUR)}:` : ''}${new Date(left).toISOString().slice(14, 19)}`;
}

export interface CostBounds {
  budgetUsd: number | null;
  deadlineMs: number;
  usdPerHour: number;
  provider: ProviderName | null;
  auth?: AuthMode;
}

/** A VM is still billed after its agent has spent the budget, so its compute is added. With no budget, the total is null. */
export function mostCost(bounds: CostBounds): { computeUsd: number; totalUsd: number | null } {
  const { budgetUsd, deadlineMs, usdPerHour, provider } = bounds;
  const computeUsd = provider
    ? mostVmUsd(deadlineMs, bounds)
    : Math.min((deadlineMs / HOUR) * usdPerHour, budgetUsd ?? Infinity);

  if (isOnPlan(bounds)) return { computeUsd, totalUsd: computeUsd };
  return { computeUsd, totalUsd: budgetUsd === null ? null : budgetUsd + (provider ? computeUsd : 0) };
}

export function describeMostCost(bounds: CostBounds): string {
  const { computeUsd, totalUsd: total } = mostCost(bounds);
  if (isOnPlan(bounds))
    return `Its tokens count against your plan${computeUsd > 0 ? `, and compute can cost ${formatUsd(computeUsd)}` : ''}.`;
  if (total === null) return `It can cost ${formatUsd(computeUsd)} for compute, and tokens without limit.`;
  return `It can cost ${formatUsd(total)} at most${computeUsd > 0 ? `, up to ${formatUsd(computeUsd)} of it for compute` : ''}.`;
}

/** Null for a sandbox that is not in a cloud. */
export function describeVm({ isolation, billedUntil, deadlineCutShort }: SandboxView): string | null {
  if (isolation !== 'vm') return null;
  if (billedUntil === null) return 'stopped, and not billed';
  const why = deadlineCutShort ? ', which cuts the deadline short' : '';
  return `billed until ${formatMoment(billedUntil)} at the latest${why}`;
}

export function describeCost(view: SandboxView): string {
  const { budgetUsd, planTokens, cost } = view;
  const showsBudget = budgetUsd !== null && (!planTokens || cost.computeUsd > 0);
  return `${describeSpent(view)}${showsBudget ? ` of ${formatUsd(budgetUsd)}` : ''}`;
}

export function describeSize(size: SizeName, isEnforced: boolean): string {
  return `${size} (${SIZES[size].cpus} vCPU, ${SIZES[size].gibibytes} GiB${isEnforced ? '' : '; advisory'})`;
}

export const canBringBack = ({ work, state }: SandboxView): boolean => work !== 'home' && state !== 'standby';

export type AskingSession = SandboxSession & { question: Question };

/** The sessions whose question the sandbox can be given an answer to. */
export function askingSessions({ work, lastKnownState, returnedTo, sessions }: SandboxView): AskingSession[] {
  if (work !== 'away' || lastKnownState === 'lost' || returnedTo !== null) return [];
  return sessions.filter((session): session is AskingSession => session.question !== null);
}

/** In a word or two, where a sandbox's work has got to. */
export function describeProgress(view: SandboxView): string {
  const { state, overallState, work, stopReason } = view;
  if (view.automatic && !view.handedOff) return view.armed ? 'armed' : 'standby';
  if (view.conflicts.length > 0) return 'conflicts';
  if (work === 'home') return 'home';
  if (view.partlyHome) return 'partly home';
  if (work === 'fetched') return view.keptAside ? 'kept aside' : 'not merged';
  if (state === 'running') {
    if (overallState === 'none') return 'starting';
    return view.retry ? 'retrying' : overallState;
  }
  if (state !== 'stopped') return state;
  if (overallState === 'done' || overallState === 'failed') return overallState;
  if (view.cutOff) return 'host restarted';
  if (isOutOfBudget(view)) return 'budget spent';
  if (askingSessions(view).length > 0) return 'waiting';
  return stopReason === 'deadline' ? 'out of time' : 'stopped';
}

/** Why a session failed, waits or was interrupted, and what happened to the sandbox. A question is shown by itself. */
export function describeDetails({ sessions, detail }: SandboxView): string[] {
  const ofSessions = sessions.flatMap((session) => {
    if (!session.detail || session.question) return [];
    return sessions.length > 1 ? `${sessionLabel(sessions, session)}: ${session.detail}` : session.detail;
  });
  const isOwn = detail !== null && !sessions.some((session) => session.detail && detail.includes(session.detail));
  return isOwn ? [detail, ...ofSessions] : ofSessions;
}

export function describeRetry({ retry }: SandboxView, now: number): string | null {
  if (!retry) return null;
  const lasted = now - Date.parse(retry.since);
  const left = Date.parse(retry.next) - now;
  const when = left >= SECOND ? `in ${formatDuration(left)}` : 'now';
  return `${retry.reason} Trying again ${when}${lasted >= MINUTE ? `, after ${formatDuration(lasted)} of this` : ''}.`;
}

/** The sandbox's agent ended before its task was done, so it can be resumed. */
export const isUnfinished = ({ work, handedOff, state, overallState, returnedTo }: SandboxView): boolean =>
  work === 'away' &&
  handedOff &&
  returnedTo === null &&
  (state === 'running' || state === 'stopped') &&
  (overallState === 'failed' || overallState === 'interrupted');

/** The time left without seconds, for a menu, which can't be redrawn every second. */
export function minutesLeft(view: SandboxView, now: number): string | null {
  const left = millisecondsLeft(view, now);
  if (left === null) return null;
  const minutes = Math.floor(Math.round(left / SECOND) / 60);
  return `${minutes === 0 ? 'under 1m' : formatDuration(minutes * MINUTE)} left`;
}

export function controlsOf(view: SandboxView): Record<'extend' | 'pause' | 'resume' | 'stop', boolean> {
  const { state, work, overallState, handedOff } = view;
  const isUp = state === 'running' || state === 'paused';
  // It is the answer that starts a sandbox which stopped while it waited.
  const isAtRest = overallState === 'done' || (overallState === 'waiting' && view.question !== null);
  const isStoppedEarly = state === 'stopped' && work === 'away' && handedOff && !isAtRest;
  return {
    extend: isUp || (state === 'stopped' && isOutOfBudget(view)),
    pause: state === 'running' && !isUnfinished(view),
    resume: state === 'paused' || ((isStoppedEarly || isUnfinished(view)) && !isOutOfBudget(view)),
    stop: isUp,
  };
}

/** What starting a stopped sandbox means for the user's money. */
export function describeRestart({ nextDeadlineSeconds, usdPerHour }: SandboxView): string {
  const rate = usdPerHour > 0 ? ` at ${formatUsd(usdPerHour)} an hour` : '';
  return `for up to ${formatDuration(nextDeadlineSeconds * SECOND)}${rate}`;
}

export function describeNetwork({ mode, allow }: NetworkPolicy, plainTcp: boolean | null = null): string {
  const policy = allow.length > 0 ? `${mode}: ${allow.join(', ')}` : mode;
  return plainTcp === false && mode !== 'none' ? `${policy} (only for programs that use HTTP_PROXY)` : policy;
}
