import type { WardenState } from '../../../shared/model/warden-state';
import { currentRun, initialStatus, type RunStatus, type WardenStatus } from '../../../shared/rules/warden/status';
import { transition, type WardenEvent } from '../../../shared/rules/warden/transition';
import { type Deferred, deferred, SerialQueue } from '../../system/async';
import type { Clock } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import { writeJson } from '../../system/files';
import { asOf } from '../saved-state';
import { EventLog } from './log';

/** The one writer of a warden's status. That is current in memory, and its stored part is on disk a moment later. */
export class WardenStore {
  private readonly writes = new SerialQueue();
  private readonly waiting = new Set<{ isMet: (status: WardenStatus) => boolean; resolve: () => void }>();
  private readonly listeners: (() => void)[] = [];
  private queuedWrite?: Promise<void>;
  private nextChange: Deferred<void> = deferred();
  private isClosed = false;
  private current: WardenStatus;

  constructor(
    private readonly file: string,
    saved: WardenState,
    private readonly log: EventLog,
    private readonly clock: Clock,
  ) {
    this.current = initialStatus(saved, clock.now());
  }

  get status(): WardenStatus {
    return this.current;
  }

  /** Resolves when the stored state or an agent's run next changes. */
  get changed(): Promise<void> {
    return this.nextChange.promise;
  }

  /** Unlike `changed`, it misses no state that lasts only a moment. `listener` must not apply an event. */
  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** Never fails: a full disk must not keep a deadline from stopping the agent. */
  apply(event: WardenEvent): void {
    const before = this.current;
    const instant = { now: this.clock.now(), monotonic: this.clock.monotonic(), random: Math.random() };
    const { status, log } = transition(before, event, instant);
    this.current = status;
    for (const entry of log) void this.log.add(entry);
    const isStateChanged = status.state !== before.state;
    if (isStateChanged) this.save().catch(logIgnored('save the sandbox’s state'));
    if (isStateChanged || status.memory.sessions !== before.memory.sessions) this.notify();
  }

  private notify(): void {
    try {
      for (const listener of this.listeners) listener();
    } catch (error) {
      logIgnored('pass a change of the sandbox’s state on')(error);
    }
    this.nextChange.resolve();
    this.nextChange = deferred();
    for (const waiter of this.waiting) {
      if (!waiter.isMet(this.current)) continue;
      this.waiting.delete(waiter);
      waiter.resolve();
    }
  }

  /** Resolves once this run of the agent is over, or `isMet` holds for it. */
  untilRun(session: number, number: number, isMet: (run: RunStatus) => boolean = () => false): Promise<void> {
    const isMetOrOver = (status: WardenStatus): boolean => {
      const run = currentRun(status, session);
      return run?.number !== number || isMet(run);
    };
    if (isMetOrOver(this.current)) return Promise.resolve();
    return new Promise((resolve) => this.waiting.add({ isMet: isMetOrOver, resolve }));
  }

  /** For what must be on disk before the next step. */
  save(): Promise<void> {
    this.queuedWrite ??= this.writes.run(async () => {
      this.queuedWrite = undefined;
      if (!this.isClosed) await writeJson(this.file, this.current.state);
    });
    return this.queuedWrite;
  }

  /** The state for a caller. Writes are waited for, since the caller may next read the state from the file. */
  async report(): Promise<WardenState> {
    await this.writes.run(() => Promise.resolve());
    return asOf(this.current.state, this.clock.now());
  }

  async close(): Promise<void> {
    await this.report();
    this.isClosed = true;
  }
}
