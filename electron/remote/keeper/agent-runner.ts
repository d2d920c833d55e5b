import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { type AgentEvent, LONGEST_EVENT } from '../../../shared/model/warden-state';
import { clip } from '../../../shared/text/plain-text';
import type { LaunchContext } from '../../agents/sandbox-agent';
import { logIgnored } from '../../system/debug-log';
import { type AgentRun, type RunListener, takesNoPrompt } from './agent-run';
import { didNotStart, startHeadlessRun } from './headless-run';
import { definitionOf, type Keeper } from './keeper';
import { prepareLaunch } from './launch';
import { noteWorkBegins } from './leftovers';
import { acceptOpenedSession, currentPlace, currentSessionId, switchSession } from './sessions';
import { startTerminalRun } from './terminal-run';
import type { JobOptions, TmuxJob } from './tmux';

const LONGEST_OUTPUT = 2000;

/** Keeps the agent to one run at a time, and reports each run to the warden under the number that the warden gave it. */
export class AgentRunner {
  private current?: AgentRun;

  constructor(private readonly keeper: Keeper) {}

  get detachedProcesses(): number[] {
    return this.current ? [this.current.job.server] : [];
  }

  /** The job whose screen shows the agent's own UI. */
  get screen(): TmuxJob | undefined {
    return this.current?.hasScreen ? this.current.job : undefined;
  }

  /** Resolves with the session's id once the agent has named the right one. */
  async startHeadless(prompt: string, briefing: string | null, runNumber: number): Promise<string> {
    const { agent } = this.keeper.spec;
    const options = await this.prepare(runNumber);
    const fullPrompt = await this.withBriefing(prompt, briefing);
    const run = await startHeadlessRun(agent, options, fullPrompt, this.listenerFor(runNumber));
    this.track(run);
    try {
      const sessionId = await run.openedSession();
      if (!acceptOpenedSession(this.keeper, sessionId)) throw didNotStart(agent, 'it opened another session.');
      this.reportExit(run, runNumber);
      return sessionId;
    } catch (error) {
      await this.end();
      throw error;
    }
  }

  /** Resumes the session in the agent's own terminal UI. */
  async startInTerminal(prompt: string | null, runNumber: number): Promise<void> {
    const { keeper } = this;
    const options = await this.prepare(runNumber, { prompt });
    const start = { options, place: currentPlace(keeper), hasPrompt: Boolean(prompt) };
    const run = await startTerminalRun(definitionOf(keeper), start, this.listenerFor(runNumber));
    this.track(run);
    this.reportExit(run, runNumber);
  }

  async send(prompt: string): Promise<void> {
    if (!this.current) throw takesNoPrompt();
    await this.current.send(prompt);
  }

  async end(): Promise<void> {
    await this.current?.end();
  }

  private async prepare(runNumber: number, terminal?: LaunchContext['terminal']): Promise<JobOptions> {
    const { keeper } = this;
    if (this.current) throw new LidhopError('wrong_state', 'The agent is running already.');
    await noteWorkBegins(keeper);
    // The folders alternate, since the last run's tmux server may not have gone yet.
    const folder = join(keeper.layout.keeper, `run-${runNumber % 2}`);
    return (await prepareLaunch(keeper, { folder, sessionId: currentSessionId(keeper), terminal })).job;
  }

  private async withBriefing(prompt: string, briefing: string | null): Promise<string> {
    if (briefing === null) return prompt;
    const command = await definitionOf(this.keeper).cutOffCommand(currentPlace(this.keeper));
    const cutOff = command
      ? `\nThis was cut off and may not have finished, so check before relying on it: ${clip(command, 1000)}`
      : '';
    return `${briefing}${cutOff}\n\n${prompt}`;
  }

  private track(run: AgentRun): void {
    this.current = run;
    void run.exit.then(() => {
      this.current = undefined;
    });
  }

  private listenerFor(runNumber: number): RunListener {
    const { keeper } = this;
    return {
      onEvents: (events) => this.reportEvents(events),
      onActivity: (activity) => keeper.report('activity', { run: runNumber, activity }),
      onSessionChange: (id) => switchSession(keeper, id),
    };
  }

  private async reportEvents(events: readonly AgentEvent[]): Promise<void> {
    for (const { kind, text } of events.filter((event) => event.text.trim())) {
      const clipped = clip(text.trimEnd(), kind === 'output' ? LONGEST_OUTPUT : LONGEST_EVENT);
      await this.keeper.report('event', { kind, text: clipped }).catch(logIgnored('report what the agent did'));
    }
  }

  private reportExit(run: AgentRun, runNumber: number): void {
    run.exit
      .then((exit) => this.keeper.report('exited', { run: runNumber, ...exit }))
      .catch(logIgnored('report the agent’s exit'));
  }
}
