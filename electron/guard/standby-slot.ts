import { LidhopError } from '../../shared/model/errors';
import type { SandboxRecord } from '../../shared/model/sandbox-record';
import { isAway } from '../../shared/rules/sandbox-record';
import type { SessionView } from '../../shared/view/handoff-views';
import type { Engine } from '../engine/engine';
import { withFallback } from '../engine/handoff/fallback';
import { alreadyHandedOff, recordsOf, settleNow } from '../engine/ownership/settle';
import { readCachedState } from '../store/cached-state';
import type { Consent } from '../store/consents';
import { dropClaim, isKept, readClaim } from '../store/fence';
import { findHost } from '../store/hosts';
import { allRecords } from '../store/records';
import { readSettings } from '../store/settings';
import { Lease } from './lease';
import { openStandby, planStandby } from './open-standby';
import type { GuardOptions } from './options';
import { Standby } from './standby';

export interface SlotOptions extends Pick<GuardOptions, 'leaseMs' | 'fileWatchers' | 'isInDarkWake'> {
  /** Whether the user now wants a standby to take over when its lease runs out. */
  takesOverOnSilence(): boolean;
  onLeaseChange(): void;
  onFilesChange(): void;
  onTakeover(record: SandboxRecord): Promise<void>;
}

/**
 * Holds a repo's one standby and the lease on it, and keeps both in line with the store. There can be a lease with no
 * standby: a sandbox that may be armed has to be disarmed before it is given up.
 */
export class StandbySlot {
  private currentLease?: Lease;
  private currentStandby?: Standby;

  constructor(
    private readonly engine: Engine,
    private readonly root: string,
    private readonly options: SlotOptions,
  ) {}

  get lease(): Lease | undefined {
    return this.currentLease;
  }

  get standby(): Standby | undefined {
    return this.currentStandby;
  }

  async open(session: SessionView, consent: Consent): Promise<Standby> {
    const { engine, options } = this;
    // A fallback host is used, and perhaps paid for, only while there is work to protect.
    const hosts = { host: consent.host, fallback: session.activity === 'working' ? consent.fallback : [] };
    const opened = await withFallback(engine.home, hosts, async (choice) => {
      const plan = await planStandby(engine, session, consent, choice);
      return { plan, ...(await openStandby(engine, plan, consent)) };
    });
    const lease = await this.startLease(opened.record, [session.id]);
    lease.noteState(opened.state);
    const parts = { ...opened, consent, lease };
    this.currentStandby = await Standby.open(engine, parts, options.fileWatchers, () => options.onFilesChange());
    return this.currentStandby;
  }

  disarm(): void {
    this.standby?.withdraw();
    this.lease?.setArmed(false);
  }

  /** Stops syncing. The lease goes on. */
  closeStandby(): void {
    this.standby?.close();
    this.currentStandby = undefined;
  }

  /** Stops syncing and renewing. The stored claim stays, and so does the sandbox. */
  clear(): void {
    this.lease?.close();
    this.currentLease = undefined;
    this.closeStandby();
  }

  /** Stops the standby, or else any that an earlier guard left running. */
  async stopSandbox(): Promise<void> {
    const { engine, standby } = this;
    if (standby) return standby.stop();
    for (const record of await recordsOf(engine, this.root))
      if (record.phase === 'standby' && (await readCachedState(engine.home, record.id))?.state.state === 'standby')
        await settleNow(engine, record);
  }

  /** Catches up with what commands and the warden have done meanwhile. Returns whether the repo can be guarded now. */
  async settleOwnership(): Promise<boolean> {
    const { engine } = this;
    const records = (await allRecords(engine.home)).filter(({ repo }) => repo?.root === this.root);
    const standbys = records.filter(({ phase }) => phase === 'standby');
    const leased = standbys.find(({ id }) => id === this.lease?.terms.id);
    if (!leased) await this.giveUpLease(records);
    for (const { id } of records) {
      if (!(await isKept(engine.home, id))) continue;
      this.clear();
      const message = `The session stays on this computer. ${id} will be stopped when its server can be reached.`;
      throw new LidhopError('host_unreachable', message);
    }
    if (leased && (this.lease?.hasMoved || this.lease?.failure?.code === 'sandbox_lost')) {
      const takenOver = await settleNow(engine, leased);
      this.clear();
      if (takenOver) await this.options.onTakeover(takenOver);
      return this.settleOwnership();
    }
    const away = records.find(isAway);
    if (away) {
      // The claim may name a session that did not move. A renewal may have written it again after the takeover.
      await dropClaim(engine.home, away.id);
      throw alreadyHandedOff(away);
    }
    if (!this.lease) await this.resumeEarlierLease(standbys);
    return !this.lease?.isAsleep;
  }

  /** For when the leased sandbox is no longer a standby: a command has taken or removed it, or it has taken over. */
  private async giveUpLease(records: readonly SandboxRecord[]): Promise<void> {
    const { home } = this.engine;
    const id = this.lease?.terms.id;
    this.clear();
    if (!id) return;
    // A renewal may have written the claim again after a command had settled everything.
    await dropClaim(home, id);
    // Any listing of the sandboxes may have seen a takeover before the guard did.
    const takenOver = records.find((record) => record.id === id && isAway(record));
    if (takenOver && (await readCachedState(home, id))?.state.spec.automatic) await this.options.onTakeover(takenOver);
  }

  /** A guard that was killed may have left a standby armed. */
  private async resumeEarlierLease(standbys: readonly SandboxRecord[]): Promise<void> {
    for (const record of standbys) {
      const claim = await readClaim(this.engine.home, record.id);
      if (claim && claim.fence !== 'free') await this.startLease(record, claim.sessionIds);
    }
  }

  private async startLease(record: SandboxRecord, sessionIds: readonly string[]): Promise<Lease> {
    const { engine, options } = this;
    const { id } = record;
    const claim = (await readClaim(engine.home, id)) ?? { sessionIds, epoch: 0, fence: 'free' };
    const host = await findHost(engine.home, record.host);
    const leaseMs = options.leaseMs ?? (await readSettings(engine.home)).leaseMs;
    const terms = { id, host, leaseMs, takesOverOnSilence: options.takesOverOnSilence() };
    this.lease?.close();
    this.currentLease = new Lease(engine, terms, claim, {
      onChange: () => options.onLeaseChange(),
      isInDarkWake: () => options.isInDarkWake(),
    });
    return this.currentLease;
  }
}
