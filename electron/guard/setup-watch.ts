import { isDeepStrictEqual } from 'node:util';
import { SECOND } from '../../shared/text/quantities';
import type { Engine } from '../engine/engine';
import type { SessionsToMove } from '../engine/handoff/contents';
import { type SetupScope, setupsOf, withSetups } from '../engine/handoff/read-setups';
import type { Timer } from '../system/clock';
import { logIgnored } from '../system/debug-log';

/** A set-up that is slow to read is read less often, so that this takes a small share of the time. */
const PAUSE = { leastMs: 5 * SECOND, mostMs: 20 * SECOND, timesDuration: 50 };

/** Notices a change in the sessions' hooks, MCP servers and settings. Their files are too scattered to be watched. */
export class SetupWatch {
  /** The set-up is no longer what `read` last returned. */
  hasChanged = false;
  private latest?: SessionsToMove;
  private timer?: Timer;

  constructor(
    private readonly engine: Engine,
    private readonly scope: SetupScope,
    private readonly onChange: () => void,
  ) {}

  async read(sessions: SessionsToMove): Promise<SessionsToMove> {
    // This stays so if the reading fails.
    this.hasChanged = true;
    this.latest = await withSetups(this.engine, sessions, this.scope);
    this.hasChanged = false;
    return this.latest;
  }

  /** Only an armed standby has to keep up, since the set-up is read before each arming. */
  setPolling(isOn: boolean): void {
    if (isOn === (this.timer !== undefined) || this.scope.agreement === 'earlier release') return;
    this.timer?.cancel();
    this.timer = undefined;
    if (isOn) this.pollAfter(PAUSE.leastMs);
  }

  private pollAfter(pauseMs: number): void {
    const { clock } = this.engine;
    const timer = clock.after(pauseMs, () => {
      const began = clock.monotonic();
      void this.poll().then(() => {
        const nextMs = (clock.monotonic() - began) * PAUSE.timesDuration;
        if (this.timer === timer) this.pollAfter(Math.min(Math.max(nextMs, PAUSE.leastMs), PAUSE.mostMs));
      });
    });
    this.timer = timer;
  }

  private async poll(): Promise<void> {
    const { latest } = this;
    if (!latest || this.hasChanged) return;
    // A failure counts as a change, and the next `read` reports it.
    const now = await withSetups(this.engine, latest, this.scope).catch(logIgnored('read the agents’ set-up'));
    if (this.latest !== latest || (now && isDeepStrictEqual(setupsOf(now), setupsOf(latest)))) return;
    this.hasChanged = true;
    this.onChange();
  }
}
