import type { SandboxView } from '../view/views';

/**
 * Whether a terminal that follows a session brings the work home unasked: every agent is between turns, and nothing
 * will set one going again. A question is answered where the agent is, a pause is the user's own choice, and so is
 * typing in the agent's UI there.
 */
export function isReadyToComeHome(
  { state, overallState, cutOff, outdated, queued }: SandboxView,
  isWatched: boolean,
): boolean {
  if (state === 'lost') return true;
  if ((state !== 'running' && state !== 'stopped') || cutOff || outdated || isWatched) return false;
  if (overallState === 'done') return queued === 0 || state === 'stopped';
  return overallState === 'failed' || overallState === 'interrupted';
}
