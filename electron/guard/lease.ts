import { type ErrorReport, reportOf } from '../../shared/model/errors';
import type { Host } from '../../shared/model/host';
import type { WardenState } from '../../shared/model/warden-state';
import { afterRenewal, beforeGo, beforeRenewal, type Claim, mayAct } from '../../shared/rules/claim';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import type { Engine } from '../engine/engine';
import { cacheState } from '../store/cached-state';
import { saveClaim, type SessionClaim } from '../store/fence';
import { deferred, Wakeup } from '../system/async';
import type { Clock } from '../system/clock';
import { logIgnored } from '../system/debug-log';
import type { Bytes } from '../system/run';
import type { GuardOptions } from './options';

const RENEWALS_PER_LEASE = 8;
const SLOWEST_RENEWAL_MS = 10 * SECOND;
const RETRY_MS = 500;
const SLOWEST_RETRY_MS = 5 * SECOND;
/** The network comes back a moment after a wake, and the user is waiting, so for a while renewals are retried quickly. */
const AFTER_WAKE = { retryMs: 200, forMs: 15 * SECOND };
/** A connection that is silent for half a lease, or for this long, is replaced while there is still time to renew. */
const LONGEST_SILENCE_MS = 10 * SECOND;
/** After "go" nothing is renewed until the laptop wakes, or until this much has passed with no wake event. */
const ASLEEP_MS = 30 * SECOND;
const CACHE_EVERY_MS = MINUTE;

export interface LeaseTerms {
  /** The sandbox's id. */
  id: string;
  host: Host;
  leaseMs: number;
  /** Whether the sandbox takes over when the lease runs out. If not, only "go" moves the session. */
  takesOverOnSilence: boolean;
}

/** The laptop's claim on a standby's sessions. It arms and disarms the standby, renews the lease, and writes what the fence reads. */
export class Lease {
  /** The state that the warden last reported. */
  state?: WardenState;
  /** Why the last renewal got no answer. */
  failure: ErrorReport | null = null;
  private shouldBeArmed = false;
  private asleepUntil = 0;
  private wokeAt = -Infinity;
  private isClosed = false;
  private cachedAt = 0;
  private readonly clock: Clock;
  private readonly wakeup: Wakeup;

  constructor(
    private readonly engine: Engine,
    readonly terms: LeaseTerms,
    private claim: SessionClaim,
    private readonly options: Pick<GuardOptions, 'onChange' | 'isInDarkWake'>,
  ) {
    this.clock = engine.clock;
    this.wakeup = new Wakeup(this.clock);
    void this.run();
  }

  get sessionIds(): readonly string[] {
    return this.claim.sessionIds;
  }

  get isArmed(): boolean {
    return this.state?.ownership.armed !== undefined;
  }

  /** Nothing is armed or fenced, and no message under way could change that. */
  get isReleased(): boolean {
    return this.claim.fence === 'free' && !this.isArmed && !this.shouldBeArmed;
  }

  /** The lease is being renewed, or its disarming is. */
  get isActive(): boolean {
    return !this.isReleased && !this.isAsleep && !this.hasMoved;
  }

  get holdsAgent(): boolean {
    return !mayAct(this.claim, this.clock.sinceBoot());
  }

  get isAsleep(): boolean {
    return this.clock.sinceBoot().ms < this.asleepUntil;
  }

  get hasMoved(): boolean {
    return this.state !== undefined && (this.state.ownership.owner === 'sandbox' || this.state.returnedTo !== null);
  }

  /** Says which sessions the fence is for. Leave one out only when the warden has acknowledged a spec without it. */
  setSessions(sessionIds: readonly string[]): void {
    if (sessionIds.join() === this.claim.sessionIds.join()) return;
    // A claim that is free holds nothing, and is saved before the renewal that arms the standby.
    const claim = { ...this.claim, sessionIds };
    if (claim.fence !== 'free') saveClaim(this.engine.home, this.terms.id, claim, true);
    this.claim = claim;
  }

  /** Takes in a state that the warden gave in answer to some other call. */
  noteState(state: WardenState): void {
    this.state = state;
    this.claim = { ...this.claim, epoch: Math.max(this.claim.epoch, state.ownership.epoch) };
    // A standby that was restarted for another agent has been disarmed.
    if (this.shouldBeArmed && !this.isArmed) this.wakeup.wake();
  }

  /** Takes effect with the next renewal, which is sent at once. */
  setArmed(shouldBeArmed: boolean): void {
    if (shouldBeArmed === this.shouldBeArmed) return;
    this.shouldBeArmed = shouldBeArmed;
    this.wakeup.wake();
  }

  wake(): void {
    this.asleepUntil = 0;
    this.wokeAt = this.clock.monotonic();
    this.wakeup.wake();
  }

  close(): void {
    this.isClosed = true;
    this.wakeup.wake();
  }

  /** Records the fence, then sends "go". Resolves when the warden has acknowledged it, or the call has failed. */
  go(lastDelta: Bytes): Promise<void> {
    const { id, host } = this.terms;
    const { epoch } = this.claim;
    this.save(beforeGo(this.claim), false);
    this.asleepUntil = this.clock.sinceBoot().ms + ASLEEP_MS;
    const acknowledged = deferred();
    const output = async (bytes: Bytes): Promise<void> => {
      for await (const chunk of bytes) if (chunk.length > 0) acknowledged.resolve();
    };
    void this.engine.hosts
      .to(host)('goOnSleep', { id, epoch }, { input: lastDelta, output })
      .then((state) => this.noteState(state), logIgnored(`get an answer to "go" from ${id}`))
      .then(() => {
        acknowledged.resolve();
        this.options.onChange();
      });
    return acknowledged.promise;
  }

  private save(next: Claim, isDurable: boolean): void {
    const claim = { ...this.claim, ...next };
    saveClaim(this.engine.home, this.terms.id, claim, isDurable);
    this.claim = claim;
  }

  /** Returns whether the warden accepted the renewal. */
  private async renew(): Promise<boolean> {
    const { id, host, leaseMs, takesOverOnSilence } = this.terms;
    const renewal = { epoch: this.claim.epoch, arms: this.shouldBeArmed, leaseMs: takesOverOnSilence ? leaseMs : null };
    const sentAt = this.clock.sinceBoot();
    // Only leaving `free` must survive a power cut: any other fence holds the agent after a reboot.
    const isDurable = this.claim.fence === 'free';
    this.save(beforeRenewal(this.claim, renewal, sentAt), isDurable);
    this.engine.hosts.dropDead(Math.min(leaseMs / 2, LONGEST_SILENCE_MS), host);
    const { isAccepted, state } = await this.engine.hosts.to(host)('renew', { id, ...renewal });
    if (this.isClosed) return true;
    const hasChanged = state.state !== this.state?.state || this.isArmed !== (state.ownership.armed !== undefined);
    const wasInDoubt = this.holdsAgent || this.failure !== null;
    this.save(afterRenewal(this.claim, renewal, sentAt, { isAccepted, ownership: state.ownership }), false);
    this.state = state;
    this.failure = null;
    if (hasChanged || wasInDoubt || this.hasMoved) this.options.onChange();
    if (hasChanged || this.clock.now() - this.cachedAt > CACHE_EVERY_MS) {
      this.cachedAt = this.clock.now();
      await cacheState(this.engine.home, state).catch(logIgnored(`cache the state of ${id}`));
    }
    return isAccepted;
  }

  private async run(): Promise<void> {
    const everyMs = Math.min(this.terms.leaseMs / RENEWALS_PER_LEASE, SLOWEST_RENEWAL_MS);
    let failures = 0;
    while (!this.isClosed) {
      let waitMs = everyMs;
      // A renewal in a dark wake would keep the session on a laptop that is about to sleep again.
      if (this.isActive && !this.options.isInDarkWake()) {
        try {
          if (!(await this.renew())) waitMs = RETRY_MS;
          failures = 0;
        } catch (error) {
          this.failure = reportOf(error);
          const hasJustWoken = this.clock.monotonic() - this.wokeAt < AFTER_WAKE.forMs;
          failures = hasJustWoken ? 0 : failures + 1;
          waitMs = hasJustWoken ? AFTER_WAKE.retryMs : Math.min(RETRY_MS * failures, SLOWEST_RETRY_MS, everyMs);
          this.options.onChange();
        }
      }
      await this.wakeup.wait(waitMs);
    }
  }
}
