import { EventEmitter, once } from 'node:events';

/**
 * Keeps parallel model calls from overshooting the budget together. A call runs at the same time as others only while the
 * budget would cover them all at a high estimate. Nearer the limit they go one at a time, in the order that they came.
 */
export class Admission {
  private readonly underWay = new Set<{ usd: number }>();
  private readonly waiting = new Set<object>();
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private highestCostUsd = 0;

  constructor(private readonly leftUsd: () => number) {}

  private mayStart(call: { usd: number }): boolean {
    const [first] = this.waiting;
    const mostUsd = [...this.underWay, call].reduce((sum, { usd }) => sum + Math.max(usd, this.highestCostUsd), 0);
    return first === call && (this.underWay.size === 0 || mostUsd <= this.leftUsd());
  }

  /** A request's size can understate its cost, so no call is estimated below the most expensive one so far. */
  noteCost(usd: number): void {
    this.highestCostUsd = Math.max(this.highestCostUsd, usd);
  }

  /** `signal` ends the wait for a turn. */
  async run<T>(estimateUsd: number, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const call = { usd: estimateUsd };
    this.waiting.add(call);
    try {
      while (!this.mayStart(call)) await once(this.changes, 'change', { signal });
      this.waiting.delete(call);
      this.underWay.add(call);
      this.changes.emit('change');
      return await work();
    } finally {
      this.waiting.delete(call);
      this.underWay.delete(call);
      this.changes.emit('change');
    }
  }
}
