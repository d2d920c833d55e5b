import { AGENT_TITLES } from '../../../shared/model/agents';
import { LidhopError, messageOf } from '../../../shared/model/errors';
import type { Answer, Question } from '../../../shared/model/question';
import type { AgentEvent } from '../../../shared/model/warden-state';
import type { Instruction } from '../../../shared/protocol/keeper-calls';
import { clip } from '../../../shared/text/plain-text';
import { WORKING } from '../../agents/driving';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { AgentDriver, RunHost } from '../../agents/sandbox-agent';
import { withTimeout } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import type { Keeper } from './keeper';
import { launchContext, START_MS } from './launch';
import { OpenQuestion } from './open-question';
import { RunJobs } from './run-jobs';
import { type Activity, exitOf, reportable, RunReports } from './run-reports';
import { RunScreen } from './run-screen';
import { acceptOpenedSession, currentSessionId, placeOf, sessionAt, switchSession, writePlanMode } from './sessions';

export interface RunTerms {
  /** The session's place among those of the sandbox. */
  position: number;
  number: number;
  placeholderKey: string;
  /** For the run's own files. */
  folder: string;
  briefing: string | null;
}

const AT_WORK: Activity = { ...WORKING, question: null };

/** One session's agent, from its start to its exit. */
export class AgentRun {
  readonly jobs: RunJobs;
  readonly screen: RunScreen;
  /** Resolves once the agent has gone. */
  readonly ended: Promise<void>;
  private readonly driver: AgentDriver;
  private readonly reports: RunReports;
  private readonly question = new OpenQuestion(() => this.driver.requests);
  private readonly deliveries = new Map<string, Promise<boolean>>();
  private briefing: string | null;
  /** A permission that the user gave before the agent asked for it. It lapses with the turn. */
  private approved?: Question;
  private known: { sessionId?: string; isPlanning?: boolean } = {};
  private lastNotice = '';
  private hasStarted = false;
  private wasEnded = false;
  private isOver = false;
  /** How many answers are on their way to the agent. */
  private answering = 0;

  constructor(
    private readonly keeper: Keeper,
    readonly terms: RunTerms,
  ) {
    const { agent } = sessionAt(keeper, terms.position);
    this.briefing = terms.briefing;
    this.jobs = new RunJobs(keeper, terms.position, terms.folder);
    this.reports = new RunReports(keeper.report, terms.number);
    this.driver = AGENT_DEFINITIONS[agent].createDriver(this.host());
    this.screen = new RunScreen(AGENT_TITLES[agent], {
      prompt: (text) => this.takeTypedPrompt(text),
      answer: (id, answer) => this.answer(id, answer),
      interrupt: () => this.driver.interrupt(),
    });
    this.ended = this.driver.exit.then((exitCode) => this.finish(exitCode));
  }

  /** Resolves with the session's id once the agent has named the right one. */
  async start(instruction: Instruction | null): Promise<string> {
    const { keeper, terms } = this;
    try {
      if (instruction) this.deliveries.set(instruction.id, Promise.resolve(true));
      const text = instruction && (await this.prepare(instruction));
      if (this.wasEnded) throw new Error('it was stopped first.');
      if (instruction) this.reports.activity(AT_WORK);
      this.briefing = instruction ? null : this.briefing;
      const id = await withTimeout(this.driver.start(text), START_MS, () => new Error('it said nothing.'));
      if (!(await acceptOpenedSession(keeper, terms.position, id))) throw new Error('it opened another session.');
      if (this.isOver) throw new Error('');
      this.hasStarted = true;
      return id;
    } catch (error) {
      await this.end();
      if (error instanceof LidhopError) throw error;
      const title = AGENT_TITLES[sessionAt(keeper, terms.position).agent];
      const why = clip(messageOf(error) || this.lastNotice || 'it ended at once.', 2000);
      throw new LidhopError('agent_did_not_start', `${title} did not start in the sandbox: ${why}`);
    }
  }

  instruct(instruction: Instruction): Promise<boolean> {
    const delivery = this.deliveries.get(instruction.id) ?? this.deliver(instruction);
    this.deliveries.set(instruction.id, delivery);
    return delivery;
  }

  async answer(questionId: string, answer: Answer): Promise<boolean> {
    if (this.isOver || this.wasEnded || this.question.current?.id !== questionId) return false;
    this.report(AT_WORK, true);
    return this.reply(answer);
  }

  async showUi(): Promise<void> {
    this.screen.isWanted = true;
    await this.driver.showUi();
  }

  async end(): Promise<void> {
    this.wasEnded = true;
    await this.driver.end();
    await this.ended;
  }

  private host(): RunHost {
    const { keeper, terms } = this;
    return {
      folder: terms.folder,
      launchContext: () => launchContext(keeper, terms.position, terms.placeholderKey),
      startOnPipes: (command, onLine) => {
        this.screen.show('steps');
        return this.jobs.start(command, onLine);
      },
      startOnScreen: async (command) => {
        const job = await this.jobs.start(command);
        this.screen.show(job);
        return job;
      },
      closeScreen: () => this.screen.close(),
      isViewerTyping: () => this.screen.isViewerTyping,
      onEvents: (events) => this.reportEvents(events),
      onChange: () => this.update(),
      onSession: async (sessionId) => {
        if (sessionId !== this.known.sessionId) await switchSession(keeper, terms.position, sessionId);
        this.known.sessionId = sessionId;
      },
      onPlanMode: (isPlanning) => this.notePlanMode(isPlanning),
    };
  }

  private async notePlanMode(isPlanning: boolean): Promise<void> {
    if (isPlanning !== this.known.isPlanning) await writePlanMode(this.keeper, this.terms.position, isPlanning);
    this.known.isPlanning = isPlanning;
  }

  /** Puts the instruction's approval into effect, and returns the text for the agent. */
  private async prepare({ text, approved }: Instruction): Promise<string> {
    const { keeper, briefing } = this;
    if (approved?.kind === 'plan') await this.notePlanMode(false);
    this.approved = approved?.kind === 'permission' ? approved : undefined;
    this.screen.addStep({ kind: 'prompt', text });
    if (briefing === null) return text;
    const session = sessionAt(keeper, this.terms.position);
    const place = placeOf(keeper, session, await currentSessionId(keeper, this.terms.position));
    const command = await AGENT_DEFINITIONS[session.agent].cutOffCommand(place);
    const cutOff = command
      ? `\nThis was cut off and may not have finished, so check before relying on it: ${clip(command, 1000)}`
      : '';
    return `${briefing}${cutOff}\n\n${text}`;
  }

  private async deliver(instruction: Instruction): Promise<boolean> {
    const { driver } = this;
    const send = async (): Promise<boolean> => {
      const text = await this.prepare(instruction);
      if (instruction.approved?.kind === 'plan') await driver.leavePlanMode();
      return driver.instruct(text);
    };
    const isTaken = !this.isOver && !this.wasEnded && (await send().catch(logIgnored('instruct the agent'))) === true;
    if (!isTaken) {
      this.deliveries.delete(instruction.id);
      return false;
    }
    this.briefing = null;
    // The turn may be over already.
    this.report(AT_WORK, true);
    this.update();
    return true;
  }

  private async takeTypedPrompt(text: string): Promise<boolean> {
    const isTaken = await this.driver.instruct(text);
    if (isTaken) await this.reportEvents([{ kind: 'prompt', text }]);
    return isTaken;
  }

  private async reply(answer: Answer): Promise<boolean> {
    this.answering++;
    try {
      await this.question.answer(answer);
      return true;
    } catch (error) {
      logIgnored('answer the agent')(error);
      return false;
    } finally {
      this.answering--;
      this.update();
    }
  }

  private update(): void {
    if (this.answering > 0 || this.wasEnded) return;
    const { status } = this.driver;
    const question = this.question.current;
    if (this.approved && this.question.repeats(this.approved)) {
      this.approved = undefined;
      void this.reply({ kind: 'approve' });
    } else if (question) this.report({ state: 'waiting', detail: null, hasBackgroundTasks: false, question });
    else if (status) this.report({ ...status, question: null });
  }

  private report(activity: Activity, isNews = false): void {
    const hasEndedTurn = this.reports.last?.state === 'working' && !['working', 'waiting'].includes(activity.state);
    if (hasEndedTurn) this.approved = undefined;
    if (!this.isOver && this.reports.activity(activity, isNews)) this.screen.setActivity(activity);
  }

  private async reportEvents(events: readonly AgentEvent[]): Promise<void> {
    for (const event of reportable(events)) {
      if (event.kind === 'notice') this.lastNotice = event.text;
      this.screen.addStep(event);
      await this.reports.event(event);
    }
  }

  private async finish(exitCode: number | null): Promise<void> {
    const { reports, lastNotice } = this;
    const wasEnded = this.wasEnded || (exitCode === 0 && this.screen.showsUi);
    this.isOver = true;
    this.screen.close();
    await this.jobs.removeFiles();
    if (this.hasStarted) reports.exited(exitOf(reports.last, { exitCode, wasEnded, lastNotice }));
  }
}
