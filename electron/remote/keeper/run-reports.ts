import { isDeepStrictEqual } from 'node:util';
import { type AgentEvent, LONGEST_EVENT } from '../../../shared/model/warden-state';
import type { AgentActivity, AgentExit } from '../../../shared/protocol/keeper-calls';
import { clip, clipMiddle } from '../../../shared/text/plain-text';
import { SerialQueue } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import type { Keeper } from './keeper';

const LONGEST_OUTPUT = 2000;

export type Activity = Omit<AgentActivity, 'run'>;

/** The events that have any text, each cut to its limit. */
export const reportable = (events: readonly AgentEvent[]): AgentEvent[] =>
  events
    .filter(({ text }) => text.trim())
    .map(({ kind, text }) => ({
      kind,
      text: kind === 'output' ? clipMiddle(text.trimEnd(), LONGEST_OUTPUT) : clip(text.trimEnd(), LONGEST_EVENT),
    }));

export interface Ending {
  exitCode: number | null;
  /** By the keeper, or by the user in the agent's own UI. */
  wasEnded: boolean;
  lastNotice: string;
}

/** How a run ended. `last` is what it was doing then, if it had done anything. */
export function exitOf(last: Activity | undefined, { exitCode, wasEnded, lastNotice }: Ending): Omit<AgentExit, 'run'> {
  const { state = 'done', detail = null } = last ?? {};
  // An agent that dies between turns has lost no work.
  if (wasEnded || (last && state !== 'working'))
    return { state: state === 'working' ? 'interrupted' : state, detail, exitCode, hasCrashed: false };
  const how = exitCode === null || exitCode > 128 ? 'The agent was killed.' : `The agent exited with code ${exitCode}.`;
  const why = clip(`${how} ${lastNotice}`.trim(), 2000);
  return { state: 'failed', detail: why, exitCode, hasCrashed: state === 'working' };
}

/** Tells the warden about one run, in order. */
export class RunReports {
  last?: Activity;
  private readonly queue = new SerialQueue();

  constructor(
    private readonly report: Keeper['report'],
    private readonly run: number,
  ) {}

  /** Resolves when the warden has it, so that a slow link holds back the agent's output. */
  event(event: AgentEvent): Promise<unknown> {
    return this.queue.run(() => this.report('event', { run: this.run, ...event })).catch(logIgnored('report a step'));
  }

  /** Reports only a change, unless `isNews`. Returns whether it did. */
  activity(activity: Activity, isNews = false): boolean {
    if (!isNews && isDeepStrictEqual(activity, this.last)) return false;
    this.last = activity;
    this.queue
      .run(() => this.report('activity', { run: this.run, ...activity }))
      .catch(logIgnored('report what the agent is doing'));
    return true;
  }

  exited(exit: Omit<AgentExit, 'run'>): void {
    this.queue
      .run(() => this.report('exited', { run: this.run, ...exit }))
      .catch(logIgnored('report the agent’s exit'));
  }
}
