import type { SandboxView } from '../view/views';

/**
 * Whether a terminal that follows a session brings the work home unasked: every agent is between turns, and nothing
 * will set one going again. A question is answered where the agent is, and a pause is the user's own choice.
 */
export function isReadyToComeHome({ state, overallState, cutOff, outdated, queued }: SandboxView): boolean {
  if (state === 'lost') return true;
  if ((state !== 'running' && state !== 'stopped') || cutOff || outdated) return false;
  if (overallState === 'done') return queued === 0 || state === 'stopped';
  return overallState === 'failed' || overallState === 'interrupted';
}
