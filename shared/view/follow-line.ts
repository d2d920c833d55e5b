import { describeCost, describeProgress, minutesLeft } from './describe';
import type { SandboxView } from './views';

/** The one line that says where a followed session runs, what it has cost and how long it has left. */
export function followLine(view: SandboxView, now: number): string {
  const progress = view.state === 'unreachable' ? 'reconnecting' : describeProgress(view);
  return [`${view.id} on ${view.host}`, progress, describeCost(view), minutesLeft(view, now) ?? []].flat().join(' · ');
}
