import { join } from 'node:path';
import { AGENT_TITLES, sessionIdSchema } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { type AgentEvent, LONGEST_EVENT } from '../../../shared/model/warden-state';
import { clip } from '../../../shared/text/plain-text';
import { findTranscript } from '../../agents/definition';
import { HEADLESS_AGENTS } from '../../agents/headless';
import { deferred, ignore, withTimeout } from '../../system/async';
import { endProcess } from '../../system/processes';
import { type Keeper, sessionPlace, withCurrentSession } from './keeper';
import { prepareLaunch, programHelp, START_MS } from './launch';
import { noteWorkBegins } from './leftovers';
import { Observer } from './observe';
import { noteReading, outcomeOf, type Progress } from './outcome';
import { type JobOptions, pasteInto, runInTmux, type TmuxJob } from './tmux';

const GRACE_MS = 8000;
const LONGEST_OUTPUT = 2000;

/** Runs the agent, one instruction at a time. */
export class AgentRunner {
  private current?: { job: TmuxJob; progress: Progress; observer?: Observer };

  constructor(private readonly keeper: Keeper) {}

  get detachedProcesses(): number[] {
    return this.current ? [this.current.job.server] : [];
  }

  /** The job whose screen shows the agent's own UI. */
  get terminal(): TmuxJob | undefined {
    return this.current?.observer && this.current.job;
  }

  private async reportEvents(events: readonly AgentEvent[]): Promise<void> {
    for (const { kind, text } of events.filter((event) => event.text.trim())) {
      await this.keeper
        .report('event', { kind, text: clip(text.trimEnd(), kind === 'output' ? LONGEST_OUTPUT : LONGEST_EVENT) })
        .catch(ignore);
    }
  }

  private async plan(run: number, terminal?: { prompt: string | null }): Promise<JobOptions> {
    const { keeper } = this;
    if (this.current) throw new LidhopError('wrong_state', 'The agent is running already.');
    await noteWorkBegins(keeper);
    // On the keeper itself, which remembers the answer, and not on the copy below.
    await programHelp(keeper);
    return (await prepareLaunch(withCurrentSession(keeper), join(keeper.layout.keeper, `run-${run % 2}`), terminal))
      .job;
  }

  /** Resumes the session in the agent's own terminal UI. */
  async startInteractive(prompt: string | null, run: number): Promise<void> {
    const { report } = this.keeper;
    const progress: Progress = {};
    const options = await this.plan(run, { prompt });
    const observer = new Observer(
      this.keeper,
      (events) => this.reportEvents(events),
      (activity) => report('activity', { run, activity }),
    );
    await observer.skipToEnd();
    if (prompt) observer.expectWork();
    const job = await runInTmux(options);
    this.current = { job, progress, observer };
    void observer.follow(job.exitCode);
    void job.exitCode
      .then((exitCode) => {
        this.current = undefined;
        const wasIdle = progress.wasEnded ? progress.wasIdle : exitCode === 0;
        return report('exited', {
          run,
          exitCode,
          ...outcomeOf(wasIdle ? { ...progress, finished: { failure: null } } : progress, exitCode),
        });
      })
      .catch(ignore);
  }

  async typePrompt(prompt: string): Promise<void> {
    const { job, observer } = this.current ?? {};
    if (!job || !observer) throw new LidhopError('wrong_state', 'The agent’s terminal has closed.', 'Send it again.');
    observer.expectWork();
    await pasteInto(job, prompt);
  }

  private async fullPrompt(prompt: string, briefing: string | null): Promise<string> {
    if (briefing === null) return prompt;
    const { agent, sessionId } = this.keeper.spec;
    const format = HEADLESS_AGENTS[agent];
    const transcript = sessionId && (await findTranscript(format, sessionPlace(withCurrentSession(this.keeper))));
    const command = transcript && (await format.cutOffCommand(transcript));
    const cutOff = command
      ? `\nThis was cut off and may not have finished, so check before relying on it: ${clip(command, 1000)}`
      : '';
    return `${briefing}${cutOff}\n\n${prompt}`;
  }

  /** Resolves with the session's id once the agent has named the right one. */
  async start(prompt: string, briefing: string | null, run: number): Promise<string> {
    const { keeper } = this;
    const { spec, report } = keeper;
    const agent = HEADLESS_AGENTS[spec.agent];
    const options = await this.plan(run);
    const progress: Progress = {};
    const named = deferred<string>();

    const onLine = async (line: string): Promise<void> => {
      const reading = agent.read(line);
      if (reading.sessionId) named.resolve(reading.sessionId);
      noteReading(progress, reading);
      await this.reportEvents(reading.events ?? []);
    };
    const job = await runInTmux({ ...options, input: await this.fullPrompt(prompt, briefing), onLine });
    this.current = { job, progress };

    const failure = (why: string): LidhopError =>
      new LidhopError('agent_did_not_start', `${AGENT_TITLES[spec.agent]} did not start in the sandbox: ${why}`);
    const ended = job.exitCode.then((exitCode) => {
      this.current = undefined;
      const outcome = outcomeOf(progress, exitCode);
      named.reject(failure(outcome.detail ?? 'it ended at once.'));
      return { run, exitCode, ...outcome };
    });
    try {
      const sessionId = await withTimeout(named.promise, START_MS, () => failure('it said nothing.'));
      // Codex silently starts a new thread for some ids that it doesn't know.
      const wanted = keeper.currentSession ?? spec.sessionId ?? sessionId;
      if (!sessionIdSchema.safeParse(sessionId).success || sessionId !== wanted)
        throw failure('it opened another session.');
      keeper.spec = { ...spec, sessionId: spec.sessionId ?? sessionId };
      void ended.then((exit) => report('exited', exit)).catch(ignore);
      return sessionId;
    } catch (error) {
      await this.end();
      throw error;
    }
  }

  async end(): Promise<void> {
    if (!this.current) return;
    const { job, progress, observer } = this.current;
    Object.assign(progress, { wasEnded: true, wasIdle: observer?.activity === 'idle' });
    const running = await job.process;
    if (running) await endProcess(running, GRACE_MS);
    await job.exitCode;
  }
}
