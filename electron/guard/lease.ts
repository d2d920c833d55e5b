import { type ErrorReport, reportOf } from '../../shared/model/errors';
import type { Host } from '../../shared/model/host';
import type { WardenState } from '../../shared/model/warden-state';
import { afterRenewal, beforeGo, beforeRenewal, mayAct } from '../../shared/rules/claim';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import type { Engine } from '../engine/engine';
import { saveClaim, type SessionClaim } from '../store/fence';
import { cacheState } from '../store/records';
import { deferred, ignore, Wakeup } from '../system/async';
import { systemClock } from '../system/clock';
import type { Bytes } from '../system/run';

const RETRY_MS = 500;
const SLOWEST_RETRY_MS = 5 * SECOND;
/** After "go" nothing is renewed until the laptop wakes, or until this much has passed with no word of that. */
const ASLEEP_MS = 30 * SECOND;
const SEEN_EVERY_MS = MINUTE;

export interface LeaseTerms {
  id: string;
  host: Host;
  /** How long a lease lasts, and whether the sandbox takes over when it has run out. */
  leaseMs: number;
  onSilence: boolean;
  onChange(): void;
}

/** The laptop's claim on one session: it arms and disarms the standby, renews the lease and keeps the fence true. */
export class Lease {
  /** The warden's last word, and why there has been none since. */
  state?: WardenState;
  failure: ErrorReport | null = null;
  private wantsArmed = false;
  private asleepUntil = 0;
  private isClosed = false;
  private savedAt = 0;
  private readonly bell = new Wakeup();

  constructor(
    private readonly engine: Engine,
    readonly terms: LeaseTerms,
    private claim: SessionClaim,
  ) {
    void this.run();
  }

  get sessionId(): string {
    return this.claim.sessionId;
  }

  get isArmed(): boolean {
    return this.state?.ownership.armed !== undefined;
  }

  /** Nothing is armed or fenced, and no message under way could change that. */
  get isAtRest(): boolean {
    return this.claim.fence === 'free' && !this.isArmed && !this.wantsArmed;
  }

  get holdsAgent(): boolean {
    return !mayAct(this.claim, systemClock.sinceBoot());
  }

  get isAsleep(): boolean {
    return systemClock.sinceBoot().ms < this.asleepUntil;
  }

  get hasMoved(): boolean {
    return this.state !== undefined && (this.state.ownership.owner === 'sandbox' || this.state.returnedTo !== null);
  }

  /** Only while it is at rest. */
  standFor(sessionId: string): void {
    this.claim = { ...this.claim, sessionId };
  }

  learn(state: WardenState): void {
    this.state = state;
    this.claim = { ...this.claim, epoch: Math.max(this.claim.epoch, state.ownership.epoch) };
  }

  want(armed: boolean): void {
    if (armed === this.wantsArmed) return;
    this.wantsArmed = armed;
    this.bell.wake();
  }

  wake(): void {
    this.asleepUntil = 0;
    this.bell.wake();
  }

  close(): void {
    this.isClosed = true;
    this.bell.wake();
  }

  /** Records the fence, then sends "go". Resolves when the warden has acknowledged it, or can't. */
  go(lastDelta: Bytes): Promise<void> {
    const { id, host } = this.terms;
    const { epoch } = this.claim;
    this.save(beforeGo(this.claim), false);
    this.asleepUntil = systemClock.sinceBoot().ms + ASLEEP_MS;
    const acknowledged = deferred();
    const output = async (bytes: Bytes): Promise<void> => {
      for await (const chunk of bytes) if (chunk.length > 0) acknowledged.resolve();
    };
    void this.engine.hosts
      .to(host)('goOnSleep', { id, epoch }, { input: lastDelta, output })
      .then((state) => this.learn(state), ignore)
      .then(() => {
        acknowledged.resolve();
        this.terms.onChange();
      });
    return acknowledged.promise;
  }

  private save(next: Omit<SessionClaim, 'sessionId'>, isDurable: boolean): void {
    const claim = { ...this.claim, ...next };
    saveClaim(this.engine.home, this.terms.id, claim, isDurable);
    this.claim = claim;
  }

  private async renew(): Promise<boolean> {
    const { id, host, leaseMs, onSilence } = this.terms;
    const renewal = { epoch: this.claim.epoch, arms: this.wantsArmed, leaseMs: onSilence ? leaseMs : null };
    const sentAt = systemClock.sinceBoot();
    this.save(beforeRenewal(this.claim, renewal, sentAt), this.claim.fence === 'free');
    this.engine.hosts.dropDead(Math.min(leaseMs / 2, 10 * SECOND), host);
    const { isAccepted, state } = await this.engine.hosts.to(host)('renew', { id, ...renewal });
    if (this.isClosed) return true;
    const isNews = state.state !== this.state?.state || this.isArmed !== (state.ownership.armed !== undefined);
    const wasHeld = this.holdsAgent || this.failure !== null;
    this.save(afterRenewal(this.claim, renewal, sentAt, { isAccepted, ownership: state.ownership }), false);
    [this.state, this.failure] = [state, null];
    if (isNews || wasHeld || this.hasMoved) this.terms.onChange();
    if (isNews || Date.now() - this.savedAt > SEEN_EVERY_MS) {
      this.savedAt = Date.now();
      await cacheState(this.engine.home, state).catch(ignore);
    }
    return isAccepted;
  }

  private async run(): Promise<void> {
    const { leaseMs } = this.terms;
    const everyMs = Math.min(leaseMs / 8, 10 * SECOND);
    for (let failures = 0; !this.isClosed;) {
      let restMs = everyMs;
      if (!this.isAtRest && !this.isAsleep && !this.hasMoved) {
        try {
          if (!(await this.renew())) restMs = RETRY_MS;
          failures = 0;
        } catch (error) {
          this.failure = reportOf(error);
          restMs = Math.min(RETRY_MS * ++failures, SLOWEST_RETRY_MS, everyMs);
          this.terms.onChange();
        }
      }
      await this.bell.wait(restMs);
    }
  }
}
