import type { AppState } from './api';
import { totalUsd } from './cost';
import type { NetworkPolicy } from './network-policy';
import { LOCAL } from './host';
import { formatDuration, formatUsd, plural } from './quantities';
import { type SizeName, SIZES } from './spec';
import type { SandboxView } from './views';

// The words for a sandbox, the same in the terminal, the tray and the window.

const STOP_REASONS = {
  deadline: 'at its deadline',
  budget: 'budget spent',
  idle: 'idle',
  user: 'by you',
  returned: 'returned',
};

export function describeState({ state, stopReason, lastKnownState, seenAt }: SandboxView, now: number): string {
  if (state === 'unreachable') return `unreachable (${lastKnownState} ${describeAge(seenAt, now)})`;
  return state === 'stopped' && stopReason ? `stopped (${STOP_REASONS[stopReason]})` : state;
}

export const describeAge = (time: string, now: number): string => `${formatDuration(now - Date.parse(time))} ago`;

export function describeTimeLeft({ deadline, lastKnownState, seenAt }: SandboxView, now: number): string | null {
  if (deadline === null || (lastKnownState !== 'running' && lastKnownState !== 'paused')) return null;
  return formatDuration(Date.parse(deadline) - (lastKnownState === 'paused' ? Date.parse(seenAt) : now));
}

export function describeCost({ cost, budgetUsd }: SandboxView): string {
  return `${cost.estimated ? '~' : ''}${formatUsd(totalUsd(cost))}${budgetUsd === null ? '' : ` of ${formatUsd(budgetUsd)}`}`;
}

export function describeSize(size: SizeName, isEnforced: boolean): string {
  return `${size} (${SIZES[size].cpus} vCPU, ${SIZES[size].gibibytes} GiB${isEnforced ? '' : '; advisory'})`;
}

export const canBringBack = ({ work, state }: SandboxView): boolean => work !== 'home' && state !== 'standby';

/** "Can I close the lid?" */
export function lidAnswer({ isLoaded, sessions, sandboxes, busy }: AppState): { isSafe: boolean; text: string } {
  if (!isLoaded) return { isSafe: false, text: 'Looking for agents' };
  // Between the end of the local agent and the start of the remote one, nothing is seen working.
  const isMoving = Object.keys(busy).length > 0 || sandboxes.some(({ state }) => state === 'standby');
  if (isMoving) return { isSafe: false, text: 'Keep the lid open: a session is moving' };
  const onLocal = sandboxes.filter(
    ({ host, state, agentState }) => host === LOCAL && state === 'running' && agentState === 'working',
  );
  const here = sessions.filter(({ activity }) => activity === 'working').length + onLocal.length;
  return here === 0
    ? { isSafe: true, text: 'Safe to close the lid' }
    : { isSafe: false, text: `Closing the lid would stop ${plural(here, 'agent')}` };
}

export function describeNetwork({ mode, allow }: NetworkPolicy): string {
  return allow.length > 0 ? `${mode}: ${allow.join(', ')}` : mode;
}
