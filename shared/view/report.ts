// The words of the morning report, for the window and the tray.
import { type TakeoverCause, takeoverIn } from '../model/timeline';
import { formatMoment, listSome, plural } from '../text/quantities';
import { describeProgress } from './describe';
import { describeSpent } from './payment-text';
import { shortRepoName } from './repo-names';
import type { ChangeTotals } from './review-views';
import type { SandboxView } from './views';

/** What one handoff did while the user was away. */
export interface Report {
  view: SandboxView;
  /** Null until a checkpoint has reached this computer. */
  changes: ChangeTotals | null;
  /** False once the work is home and the sandbox has gone on to other use. */
  isCurrent: boolean;
}

const CAUSES: Record<TakeoverCause, string> = {
  command: 'when you handed it off',
  recovery: 'from the last checkpoint of a sandbox that was lost',
  sleep: 'when this computer went to sleep',
  silence: 'when this computer stopped answering',
};

/** By the word that `describeProgress` gives. */
const OUTCOMES: Partial<Record<string, string>> = {
  done: 'finished',
  failed: 'failed',
  waiting: 'is waiting for you',
  working: 'is still working',
  retrying: 'is waiting out a fault',
  conflicts: 'came home with conflicts',
  lost: 'lost its sandbox',
  'host restarted': 'was cut off by a restart',
  'budget spent': 'spent its budget',
  'out of time': 'ran out of time',
};

/** As far as is known. It may have finished since its host last answered. */
export const isAtWork = ({ work, lastKnownState, overallState }: SandboxView): boolean =>
  work === 'away' && lastKnownState === 'running' && (overallState === 'working' || overallState === 'none');

/** Follows the repo's name. */
export function describeOutcome(view: SandboxView): string {
  const progress = describeProgress(view);
  if (progress === 'home' && view.overallState === 'done') return 'finished, and is home';
  return OUTCOMES[progress] ?? `is ${progress}`;
}

export function describeMove({ timeline, host }: SandboxView): string {
  const move = takeoverIn(timeline);
  return move ? `Moved to ${host} on ${formatMoment(move.at)}, ${CAUSES[move.cause]}.` : `Moved to ${host}.`;
}

export function describeTotals({ commits, files, addedLines, removedLines }: ChangeTotals): string {
  if (files + commits === 0) return 'no changes';
  const lines = `+${addedLines.toLocaleString('en-US')} −${removedLines.toLocaleString('en-US')}`;
  return [commits > 0 && plural(commits, 'commit'), `${plural(files, 'file')}, ${lines}`].filter(Boolean).join(', ');
}

/** All the reports in one line. */
export function reportsLine(reports: readonly Report[]): string {
  const outcomes = reports.map(({ view }) => `${shortRepoName(view.repo)} ${describeOutcome(view)}`);
  const [only, another] = reports;
  const facts = only && !another ? [only.changes && describeTotals(only.changes), describeSpent(only.view)] : [];
  return `While you were away: ${[listSome(outcomes, 2), ...facts].filter(Boolean).join(' · ')}`;
}
