import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../../shared/text/quantities';
import { SerialQueue } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { readText } from '../../system/files';
import { at, parseRow, type Row, textAt } from '../../system/json-rows';
import { processTree } from '../../system/processes';
import type { AgentJob, AgentRequest, LaunchContext, RunHost } from '../sandbox-agent';
import { TranscriptObserver } from '../transcript-observer';
import { claudeFormat } from './format';
import { BYPASS, prepareLaunch, startingMode, workingMode } from './launch';
import type { ClaudeProcess, ProcessState } from './process';
import { decisionOn, questionsOf, type ToolCall } from './tool-requests';
import { TranscriptReader } from './transcript-reader';
import { UiMailbox } from './ui-mailbox';

const POLL_MS = 250;
/** The UI's record, its transcript and its hooks are written apart. They are taken to disagree only after this long. */
const SETTLE_MS = 2 * SECOND;
/** An idle UI that has not taken an instruction by then won't: a menu is open, or the repo has turned plugins off. */
const SUBMIT_MS = 3 * SECOND;
const LONGEST_WAIT_MS = 15 * SECOND;

/** What the UI's own record says. `menu` is a dialog that the user opened, and `shell` is idle with a command in the background. */
type UiStatus = 'starting' | 'busy' | 'waiting' | 'menu' | 'shell' | 'idle';

function statusIn(record: Row | undefined): UiStatus {
  if (record?.status === 'waiting') return record.waitingFor === 'dialog open' ? 'menu' : 'waiting';
  if (record?.status === undefined) return 'starting';
  return record.status === 'idle' || record.status === 'shell' ? record.status : 'busy';
}

/** Claude Code's terminal UI, which reports nothing by itself. It is followed through its transcript and its record. */
export class UiProcess implements ClaudeProcess {
  readonly isUi = true;
  readonly finished: Promise<boolean>;
  private readonly reader = new TranscriptReader();
  private readonly requests = new Map<string, AgentRequest>();
  private readonly polls = new SerialQueue();
  private status: UiStatus = 'starting';
  /** When the status last changed, or the UI was last seen or made to do something. */
  private changedAt = Date.now();
  /** How many instructions the transcript has once it has the last one that was posted. */
  private instructionsDue = 0;
  private hasExited = false;
  private readonly startedAt = Date.now();

  private constructor(
    readonly job: AgentJob,
    private readonly host: RunHost,
    private readonly launch: LaunchContext,
    private readonly sources: { observer: TranscriptObserver; mailbox: UiMailbox },
    private readonly onChange: () => Promise<void>,
  ) {
    void job.exitCode.then(() => (this.hasExited = true));
    this.finished = this.follow();
  }

  static async start(host: RunHost, onChange: () => Promise<void>): Promise<UiProcess> {
    const launch = await host.launchContext();
    const { home, layout, cwd, session } = launch;
    const mailbox = new UiMailbox(await mkdtemp(join(host.folder, 'mailbox-')));
    const installed = await mailbox.install();
    const { args, env } = await prepareLaunch(launch, installed.settings);
    const place = { home, repo: layout.repo, cwd, id: session.sessionId ?? '' };
    const observer = await TranscriptObserver.start(claudeFormat, place);
    const job = await host.startOnScreen({ args: [...installed.args, ...args], env });
    return new UiProcess(job, host, launch, { observer, mailbox }, onChange);
  }

  get state(): ProcessState {
    const { status, reader } = this;
    const isBlocked = status === 'waiting' && this.isSettled;
    const commands = status === 'shell' || status === 'menu' ? 'commands' : 'none';
    return {
      turn: isBlocked ? 'waiting' : reader.turn,
      // It is busy between turns too, for as long as a subagent works.
      background: status === 'busy' || status === 'waiting' ? 'awaited' : commands,
      requests: [...this.requests.values()],
    };
  }

  async instruct(text: string): Promise<'taken' | 'busy' | 'stuck'> {
    const { mailbox } = this.sources;
    const began = Date.now();
    let idleSince = began;
    let isPosted = false;
    while (Date.now() - began < LONGEST_WAIT_MS) {
      const { status } = this;
      if (!isPosted && status !== 'menu') {
        this.instructionsDue = this.reader.instructionCount + 1;
        await mailbox.post(text);
        isPosted = true;
      }
      if (isPosted && (await this.hasTakenInstruction())) return 'taken';
      const isInUse = ['starting', 'busy', 'waiting'].includes(status) || this.reader.turn === 'working';
      if (isInUse || this.host.isViewerTyping()) idleSince = Date.now();
      if (this.hasExited || Date.now() - idleSince > SUBMIT_MS) return 'stuck';
      await sleep(POLL_MS);
    }
    // It shows a dialog of its start, which nobody may be there to answer.
    if (this.status === 'starting') return 'stuck';
    this.instructionsDue = 0;
    return !isPosted || (await mailbox.withdraw()) ? 'busy' : 'taken';
  }

  private get isSettled(): boolean {
    return Date.now() - this.changedAt > SETTLE_MS;
  }

  private async hasTakenInstruction(): Promise<boolean> {
    const isRecorded = (): boolean => this.reader.instructionCount >= this.instructionsDue;
    const wasSubmitted = await this.sources.mailbox.wasSubmitted();
    if (!isRecorded() && !wasSubmitted) return false;
    if (!isRecorded()) {
      this.reader.beginTurn();
      this.changedAt = Date.now();
      await this.onChange();
    }
    this.instructionsDue = 0;
    return true;
  }

  private async follow(): Promise<boolean> {
    for (let isLast = false; !isLast;) {
      isLast = this.hasExited;
      if (!isLast) await Promise.race([sleep(POLL_MS), this.job.exitCode]);
      await this.polls.run(() => this.poll()).catch(logIgnored('follow the agent in its terminal'));
    }
    return this.instructionsDue > 0 && this.reader.instructionCount >= this.instructionsDue;
  }

  /** The program may be a launcher, whose child writes the record. */
  private async readRecord(): Promise<Row | undefined> {
    const running = await this.job.process;
    const recordOf = async (pid: number): Promise<Row | undefined> =>
      parseRow((await readText(join(this.launch.home, 'sessions', `${pid}.json`))) ?? '');
    if (!running || this.hasExited) return undefined;
    // A killed process leaves its record, and a restarted sandbox gives out the same ids again.
    const isNew = (record: Row | undefined): boolean => Number(at(record, 'startedAt')) >= this.startedAt - SETTLE_MS;
    const own = await recordOf(running.pid);
    return isNew(own) ? own : (await Promise.all((await processTree([running.pid])).map(recordOf))).find(isNew);
  }

  private async poll(): Promise<void> {
    const { host, reader } = this;
    const record = await this.readRecord();
    const status = record || this.hasExited ? statusIn(record) : this.status;
    const openId = textAt(record, 'sessionId');
    const { sessionId, rows } = await this.sources.observer.poll(
      openId !== undefined && claudeFormat.isSessionId(openId) ? openId : undefined,
    );
    if (status !== this.status || rows.length > 0) this.changedAt = Date.now();
    this.status = status;
    await host.onSession(sessionId);
    for (const row of rows) {
      const events = reader.read(row);
      const mode = textAt(row, 'permissionMode');
      if (mode) await host.onPlanMode(mode === 'plan');
      if (reader.turn === 'working') await this.onChange();
      await host.onEvents(events);
    }
    if ((status === 'idle' || status === 'shell') && this.isSettled) reader.closeTurn();
    await this.readRequests();
    await this.onChange();
  }

  private async readRequests(): Promise<void> {
    const { mailbox } = this.sources;
    const calls = await mailbox.openCalls();
    const isAsking = this.status === 'waiting' || this.status === 'menu';
    for (const name of [...this.requests.keys()].filter((known) => !isAsking || !calls.has(known))) {
      // The user has answered in the UI.
      this.requests.delete(name);
      if (calls.has(name)) await mailbox.reply(name);
    }
    for (const [name, call] of isAsking ? calls : [])
      if (!this.requests.has(name)) this.requests.set(name, this.requestFor(name, call));
  }

  private requestFor(name: string, call: ToolCall): AgentRequest {
    const mode = workingMode(this.launch);
    // A UI that was not started with approvals skipped can't change to that.
    const modeAfterPlan = mode === BYPASS && startingMode(this.launch) !== BYPASS ? 'acceptEdits' : mode;
    return {
      questions: questionsOf(call, this.reader.log.lastText),
      reply: (answers) =>
        this.polls.run(async () => {
          await this.sources.mailbox.reply(name, decisionOn(call, answers, modeAfterPlan));
          this.requests.delete(name);
          this.changedAt = Date.now();
          await this.onChange();
        }),
    };
  }
}
