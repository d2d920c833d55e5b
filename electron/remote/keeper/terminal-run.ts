import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../../shared/text/quantities';
import type { Activity, SessionPlace } from '../../agents/session-place';
import type { SandboxAgent, TerminalObserver } from '../../agents/sandbox-agent';
import { noop } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { type AgentRun, endJob, type RunExit, type RunListener } from './agent-run';
import { outcomeOf } from './outcome';
import { type JobOptions, pasteInto, runInTmux, type TmuxJob } from './tmux';

const POLL_MS = 300;
/** An agent that was given a prompt still reads as idle until it begins on it. It has this long to do so. */
const BEGIN_WORK_MS = 20 * SECOND;

/** The agent in its own terminal UI. It stays open when it has finished, and reports nothing, so it is polled. */
class TerminalRun implements AgentRun {
  readonly hasScreen = true;
  readonly exit: Promise<RunExit>;
  private activity: Activity = 'idle';
  /** Until this time, an agent that reads as idle is taken to be about to begin on a prompt. */
  private expectsWorkUntil?: number;
  /** What the agent was doing when `end` was called. */
  private endedWhile?: Activity;

  constructor(
    readonly job: TmuxJob,
    private sessionId: string,
    private readonly observer: TerminalObserver,
    private readonly listener: RunListener,
  ) {
    this.exit = job.exitCode.then((exitCode) => this.exitWith(exitCode));
  }

  async send(prompt: string): Promise<void> {
    this.expectWork();
    await pasteInto(this.job, prompt);
  }

  async end(): Promise<void> {
    this.endedWhile = this.activity;
    await endJob(this.job);
    await this.exit;
  }

  expectWork(): void {
    this.activity = 'working';
    this.expectsWorkUntil = Date.now() + BEGIN_WORK_MS;
  }

  /** Polls until the agent has exited, and once more for what it did last. */
  async follow(): Promise<void> {
    const exited = new AbortController();
    void this.exit.then(() => exited.abort());
    while (!exited.signal.aborted) {
      // The only failure is the abort, which ends the wait early.
      await sleep(POLL_MS, undefined, { signal: exited.signal }).catch(noop);
      await this.poll().catch(logIgnored('follow the agent in its terminal'));
    }
  }

  private exitWith(exitCode: number | null): RunExit {
    const wasEnded = this.endedWhile !== undefined;
    const hadFinished = wasEnded ? this.endedWhile === 'idle' : exitCode === 0;
    return { exitCode, ...outcomeOf({ wasEnded, finished: hadFinished ? { failure: null } : undefined }, exitCode) };
  }

  private async poll(): Promise<void> {
    const { sessionId, events, activity } = await this.observer.poll();
    if (sessionId !== this.sessionId) {
      this.sessionId = sessionId;
      await this.listener.onSessionChange(sessionId).catch(logIgnored('record the change of session'));
    }
    await this.listener.onEvents(events);

    const hasBegun = activity === 'working' || events.some(({ kind }) => kind === 'text' || kind === 'tool');
    const neverBegan = !hasBegun && Date.now() >= (this.expectsWorkUntil ?? Infinity);
    if (hasBegun || neverBegan) this.expectsWorkUntil = undefined;
    const latest = activity ?? (neverBegan ? 'idle' : this.activity);
    if (latest === this.activity || this.expectsWorkUntil !== undefined) return;
    this.activity = latest;
    await this.listener.onActivity(latest);
  }
}

export interface TerminalStart {
  options: JobOptions;
  place: SessionPlace;
  /** Whether the command in `options` gives the agent a first prompt. */
  hasPrompt: boolean;
}

export async function startTerminalRun(
  agent: SandboxAgent,
  { options, place, hasPrompt }: TerminalStart,
  listener: RunListener,
): Promise<AgentRun> {
  const observer = await agent.observeTerminal(place);
  const run = new TerminalRun(await runInTmux(options), place.id, observer, listener);
  if (hasPrompt) run.expectWork();
  void run.follow();
  return run;
}
