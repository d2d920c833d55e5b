import { type Cost, costOf } from '../../../shared/model/cost';
import type { WardenState } from '../../../shared/model/warden-state';
import { type Deferred, deferred, ignore, SerialQueue } from '../../system/async';
import { writeJson } from '../../system/files';
import { asOf } from '../saved-state';

/** A sandbox's state: current in memory, and on disk a moment later. */
export class StateRecord {
  private readonly writes = new SerialQueue();
  private queued?: Promise<void>;
  private change: Deferred<void> = deferred();
  private isClosed = false;

  constructor(
    private readonly file: string,
    private current: WardenState,
  ) {}

  get state(): Readonly<WardenState> {
    return this.current;
  }

  get cost(): Cost {
    return costOf(this.current.meter, this.current.spec.usdPerHour, Date.now());
  }

  /** Resolves at the next update. */
  get changed(): Promise<void> {
    return this.change.promise;
  }

  /** Never fails: a full disk must not keep a deadline from stopping the agent. */
  update(patch: Partial<WardenState>): void {
    this.current = { ...this.current, ...patch, updatedAt: Date.now() };
    this.change.resolve();
    this.change = deferred();
    this.save().catch(ignore);
  }

  /** For what must be on disk before the next step. */
  save(): Promise<void> {
    return (this.queued ??= this.writes.run(async () => {
      this.queued = undefined;
      if (!this.isClosed) await writeJson(this.file, this.current);
    }));
  }

  /** The state for a caller, who may next read it from the file. */
  async report(): Promise<WardenState> {
    await this.writes.run(() => Promise.resolve());
    return asOf(this.current, Date.now());
  }

  async close(): Promise<void> {
    await this.report();
    this.isClosed = true;
  }
}
