// Claude Code has no second client: a session is open in its protocol process or in its terminal UI. One replaces the
// other only between turns, and the servers that the first has started go on running.
import { SECOND } from '../../../shared/text/quantities';
import { deferred, SerialQueue } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { type ProcessInfo, processTree, signal } from '../../system/processes';
import { DONE, endJob, isAlive, killTree, WORKING } from '../driving';
import type { AgentDriver, AgentRequest, RunHost, RunStatus, TurnEnd } from '../sandbox-agent';
import type { ClaudeProcess } from './process';
import { shellCommandsOf } from './shell-commands';
import { StreamProcess } from './stream-process';
import { UiProcess } from './ui-process';

const POLL_MS = 500;
/** The end of a background command starts another turn within this time. */
const NEXT_TURN_MS = 1.5 * SECOND;

export class ClaudeDriver implements AgentDriver {
  status: RunStatus | undefined;
  private readonly exited = deferred<number | null>();
  readonly exit = this.exited.promise;
  /** Undefined while one process replaces another. */
  private current?: ClaudeProcess;
  /** The background commands of the processes that were replaced. */
  private inherited: ProcessInfo[] = [];
  private lastEnd?: TurnEnd;
  private awaitedCommandAt = 0;
  private wantsUi = false;
  private isEnding = false;
  private readonly swaps = new SerialQueue();
  private readonly refreshes = new SerialQueue();

  constructor(private readonly host: RunHost) {}

  get requests(): readonly AgentRequest[] {
    return this.current?.state.requests ?? [];
  }

  async start(instruction: string | null): Promise<string> {
    const timer = setInterval(() => void this.poll().catch(logIgnored('follow the agent')), POLL_MS);
    void this.exit.then(() => clearInterval(timer));
    if (instruction === null) {
      await this.swaps.run(() => this.open(UiProcess.start));
      return (await this.host.launchContext()).session.sessionId ?? '';
    }
    const stream = await this.swaps.run(() => this.open(StreamProcess.start));
    await stream.instruct(instruction);
    const { turn } = stream.state;
    if (stream.sessionId === undefined) throw new Error((typeof turn === 'object' && turn.detail) || '');
    return stream.sessionId;
  }

  instruct(text: string): Promise<boolean> {
    return this.swaps.run(async () => {
      const { current } = this;
      if (!current || this.isEnding) return false;
      const delivery = await current.instruct(text);
      if (delivery !== 'stuck') return delivery === 'taken';
      if (!current.isUi || !this.isOpen(current)) return current.finished;
      // The UI comes back when the turn is over.
      const wasTaken = await this.close(current);
      this.wantsUi = true;
      const stream = await this.open(StreamProcess.start);
      return wasTaken || (await stream.instruct(text)) === 'taken';
    });
  }

  /** The permission mode is chosen at a process's start. */
  leavePlanMode(): Promise<void> {
    return this.swaps.run(async () => {
      const { current } = this;
      if (!current || this.isEnding) return;
      this.wantsUi ||= current.isUi;
      await this.close(current);
      await this.open(StreamProcess.start);
    });
  }

  async interrupt(): Promise<void> {
    if (this.current instanceof StreamProcess) await this.current.interrupt();
  }

  showUi(): Promise<void> {
    this.wantsUi = true;
    // Not awaited, since an instruction may be holding the queue.
    this.poll().catch(logIgnored('open the agent’s UI'));
    return Promise.resolve();
  }

  async end(): Promise<void> {
    this.isEnding = true;
    if (this.current) await endJob(this.current.job);
    // A process may have been starting.
    await this.swaps.run(async () => (this.current ? endJob(this.current.job) : this.finish(null)));
    await this.exit;
  }

  private isOpen(process: ClaudeProcess): boolean {
    return this.current === process && !this.isEnding;
  }

  private async open<P extends ClaudeProcess>(
    start: (host: RunHost, onChange: () => Promise<void>) => Promise<P>,
  ): Promise<P> {
    const process = await start(this.host, () => this.refresh()).catch(async (error: unknown) => {
      await this.finish(null);
      throw error;
    });
    this.current = process;
    void Promise.all([process.job.exitCode, process.finished]).then(async ([exitCode]) => {
      if (this.current !== process) return;
      this.current = undefined;
      await this.finish(exitCode);
    });
    return process;
  }

  private async finish(exitCode: number | null): Promise<void> {
    this.isEnding = true;
    for (const command of this.inherited) await killTree(command).catch(logIgnored('end a background command'));
    this.exited.resolve(exitCode);
  }

  /** Returns whether the process took its last instruction after all. */
  private async close(process: ClaudeProcess): Promise<boolean> {
    this.current = undefined;
    const running = await process.job.process;
    const commands = running ? (await shellCommandsOf(running)).map((command) => command.process) : [];
    if (running && commands.length > 0) {
      // Asked to end, Claude Code would end its commands too.
      this.inherited.push(...commands);
      const kept = await processTree(commands.map(({ pid }) => pid));
      for (const pid of await processTree([running.pid])) if (!kept.includes(pid)) signal(pid, 'SIGKILL');
    } else await endJob(process.job);
    return process.finished;
  }

  private async poll(): Promise<void> {
    await this.refresh();
    const isDue = (): boolean =>
      this.wantsUi &&
      this.current?.isUi === false &&
      this.current.state.turn !== undefined &&
      this.status?.state !== 'working' &&
      this.requests.length === 0 &&
      !this.isEnding &&
      !this.host.isViewerTyping();
    if (!isDue()) return;
    await this.swaps.run(async () => {
      await this.refresh();
      if (!this.current || !isDue()) return;
      await this.close(this.current);
      await this.open(UiProcess.start);
    });
  }

  private refresh(): Promise<void> {
    return this.refreshes.run(async () => {
      const { current } = this;
      if (!current) return;
      this.status = await this.statusOf(current);
      this.host.onChange();
    });
  }

  private async statusOf({ state: { turn, background }, job }: ClaudeProcess): Promise<RunStatus | undefined> {
    if (turn === 'working') {
      this.awaitedCommandAt = 0;
      return WORKING;
    }
    if (turn === 'waiting')
      return { state: 'waiting', detail: 'The agent waits for an answer in its terminal.', hasBackgroundTasks: false };
    this.lastEnd = turn ?? this.lastEnd;
    const { lastEnd } = this;
    if (!lastEnd) return undefined;
    const running = background === 'commands' ? await job.process : undefined;
    const commands = running ? await shellCommandsOf(running) : [];
    if (commands.some(({ isServer }) => !isServer)) this.awaitedCommandAt = Date.now();
    const isAwaiting = background === 'awaited' || Date.now() - this.awaitedCommandAt < NEXT_TURN_MS;
    const hasBackgroundTasks = commands.length > 0 || (await Promise.all(this.inherited.map(isAlive))).includes(true);
    if (isAwaiting && lastEnd === DONE) return { ...WORKING, hasBackgroundTasks, isBetweenTurns: true };
    return { ...lastEnd, hasBackgroundTasks: hasBackgroundTasks || isAwaiting };
  }
}
