import { setTimeout as sleep } from 'node:timers/promises';
import { type ErrorReport, hasCode, isOutOfReach, LidhopError, reportOf } from '../../../shared/errors';
import { costOf } from '../../../shared/cost';
import type { Protection } from '../../../shared/protection';
import { MINUTE, SECOND } from '../../../shared/quantities';
import type { SessionView } from '../../../shared/views';
import { Bell } from '../../system/async';
import type { Engine } from '../engine';
import { isWorthPassingOn, passingOn } from '../handoff/fallback';
import { alreadyHandedOff, settleNow } from '../handoff/settle';
import type { Consent } from '../store/consents';
import { dropClaim, isKept, readClaim } from '../store/fence';
import { findHost } from '../store/hosts';
import { allRecords, isAway, type SandboxRecord } from '../store/records';
import { readSettings } from '../store/settings';
import { Lease } from './lease';
import { openStandby, planStandby } from './open-standby';
import { requireDayBudget, Standby } from './standby';

export interface RepoEvents {
  leaseMs?: number;
  onChange(): void;

  onTakeover(record: SandboxRecord): Promise<void>;
}

/** Lets a burst of edits travel as one checkpoint. */
const PACE_MS = 200;
const RETRY_MS = SECOND;
const SLOWEST_RETRY_MS = MINUTE;
const RECHECK_MS = 10 * MINUTE;

/** Looks after one repo: which of its sessions is guarded, that session's standby, and what follows a takeover. */
export class RepoGuard {
  private sessions: SessionView[] = [];
  private consent?: Consent;
  private lease?: Lease;
  private standby?: Standby;
  private problem: ErrorReport | null = null;
  private doing = 'the standby is not armed yet';
  private isClosed = false;
  private readonly bell = new Bell();

  constructor(
    private readonly engine: Engine,
    readonly root: string,
    private readonly events: RepoEvents,
  ) {}

  /** The one that is guarded already keeps its place for as long as it works. */
  private get chosen(): SessionView | undefined {
    const working = this.sessions.filter(({ activity }) => activity === 'working');
    const candidates = working.length > 0 ? working : this.sessions;
    return candidates.find(({ id }) => id === this.standby?.session.id) ?? candidates[0];
  }

  private get wantsArmed(): boolean {
    const { chosen, standby, consent } = this;
    return (
      chosen?.activity === 'working' &&
      standby?.session.id === chosen.id &&
      standby.consent.at === consent?.at &&
      !this.isClosed
    );
  }

  get isArmed(): boolean {
    return this.lease?.isArmed ?? false;
  }

  get isAtRest(): boolean {
    const { lease } = this;
    return !lease || lease.isAtRest || lease.hasMoved || lease.isAsleep;
  }

  update(sessions: SessionView[], consent: Consent | undefined): void {
    [this.sessions, this.consent] = [consent ? sessions : [], consent];
    // Here and not in the loop, which may be busy with a transfer.
    if (!this.wantsArmed) this.lease?.want(false);
    this.bell.ring();
  }

  sleep(): Promise<void> {
    const { lease, standby } = this;
    if (!lease || !standby?.isReady || !this.wantsArmed || lease.isAsleep || lease.hasMoved) return Promise.resolve();
    return lease.go(standby.feed.lastDelta());
  }

  wake(): void {
    this.lease?.wake();
    this.bell.ring();
  }

  /** Begins to disarm. `isAtRest` says when that is done. */
  standDown(): void {
    this.isClosed = true;
    this.lease?.want(false);
    this.bell.ring();
  }

  async close(): Promise<void> {
    const { lease, standby } = this;
    this.drop();
    if (lease?.isAtRest) await standby?.stop();
  }

  protections(): Protection[] {
    const { lease, standby, chosen } = this;
    const state = lease?.state;
    return this.sessions.map((session) => ({
      sessionId: session.id,
      repo: this.root,
      reason: null,
      fix: null,
      sandbox: lease?.terms.id ?? null,
      checkpointAt: session === chosen && standby?.feed.sent ? new Date(standby.feed.sentAt).toISOString() : null,
      standbyUsd: state ? costOf(state.meter, state.spec.usdPerHour, state.updatedAt).computeUsd : 0,
      staysBehind: standby?.feed.flagged ?? [],
      ...this.verdict(session),
    }));
  }

  private verdict(session: SessionView): Pick<Protection, 'state' | 'detail'> & Partial<Protection> {
    const { lease } = this;
    const because = ({ code, message, hint }: ErrorReport): ReturnType<RepoGuard['verdict']> => ({
      state: 'unprotected',
      reason: code,
      detail: message,
      fix: hint,
    });
    if (lease?.sessionId === session.id && lease.holdsAgent) {
      const { id, host } = lease.terms;
      const fix = `It goes on when ${host.name} answers. Or run \`lidhop keep ${id}\` to go on now, or \`lidhop back ${id}\`.`;
      return {
        state: 'held',
        reason: 'outcome_unknown',
        detail: `The agent is held, since ${id} may have taken over.`,
        fix,
      };
    }
    if (session !== this.chosen) {
      if (session.activity !== 'working') return { state: 'idle', detail: 'there is no work to move' };
      return because(reportOf(new LidhopError('other_session', 'Another session in this repo is the protected one.')));
    }
    const problem = (lease?.isAtRest ? null : lease?.failure) ?? this.problem;
    if (problem) return because(problem);
    if (session.activity !== 'working') return { state: 'idle', detail: 'there is no work to move' };
    if (this.isArmed && this.wantsArmed)
      return { state: 'ready', detail: `${lease?.terms.host.name ?? ''} is standing by` };
    return { state: 'preparing', detail: this.doing };
  }

  async run(): Promise<void> {
    for (let failures = 0; !this.isClosed;) {
      let restMs = RECHECK_MS;
      try {
        await this.step();
        [this.problem, failures] = [null, 0];
      } catch (error) {
        this.problem = hasCode(error, 'no_session', 'busy') ? null : reportOf(error);
        // Without a link the standby has the last checkpoint that it could have. After any other failure it falls behind.
        if (!isOutOfReach(error) && !hasCode(error, 'busy')) this.disarm();
        if (hasCode(error, 'wrong_state', 'sandbox_lost', 'sandbox_failed', 'bad_checkpoint', 'time_ceiling'))
          this.dropStandby();
        // One that may be armed stays where it is, or two could take over.
        if (isWorthPassingOn(error) && this.consent?.fallback?.length && this.lease?.isAtRest) this.drop();
        const isPassing = hasCode(error, 'host_unreachable', 'no_session', 'busy');
        restMs = Math.min(RETRY_MS * 2 ** failures++, isPassing ? 4 * RETRY_MS : SLOWEST_RETRY_MS);
      }
      this.events.onChange();

      await sleep(this.problem ? RETRY_MS : PACE_MS);
      await this.bell.rest(restMs);
    }
  }

  private disarm(): void {
    if (this.standby) this.standby.isReady = false;
    this.lease?.want(false);
  }

  private dropStandby(): void {
    this.standby?.feed.close();
    this.standby = undefined;
  }

  private drop(): void {
    this.lease?.close();
    this.lease = undefined;
    this.dropStandby();
  }

  private readonly changed = (): void => {
    this.bell.ring();
    this.events.onChange();
  };

  private async holdLease(record: SandboxRecord, sessionId: string): Promise<Lease> {
    const { id } = record;
    const claim = (await readClaim(this.engine.home, id)) ?? { sessionId, epoch: 0, fence: 'free' };
    const host = await findHost(this.engine.home, record.host);
    const leaseMs = this.events.leaseMs ?? (await readSettings(this.engine.home)).leaseMs;
    const onSilence = this.consent?.takeover !== 'sleep';
    this.lease?.close();
    return (this.lease = new Lease(this.engine, { id, host, leaseMs, onSilence, onChange: this.changed }, claim));
  }

  /** Follows what commands and the warden have done meanwhile. Returns whether the repo can be guarded now. */
  private async settleOwnership(): Promise<boolean> {
    const { engine } = this;
    const records = (await allRecords(engine.home)).filter(({ repo }) => repo?.root === this.root);
    const standbys = records.filter(({ phase }) => phase === 'standby');
    const own = standbys.find(({ id }) => id === this.lease?.terms.id);
    const released = own ? undefined : this.lease?.terms.id;
    if (!own) this.drop();
    // A renewal may have written it again after a command had settled everything.
    if (released) await dropClaim(engine.home, released);
    for (const { id } of records) {
      if (!(await isKept(engine.home, id))) continue;
      this.drop();
      throw new LidhopError('host_unreachable', `You kept the session here, and ${id} has yet to hear of it.`);
    }
    if (own && (this.lease?.hasMoved || this.lease?.failure?.code === 'sandbox_lost')) {
      const away = await settleNow(engine, own);
      this.drop();
      if (away) await this.events.onTakeover(away);
      return this.settleOwnership();
    }
    const away = records.find(isAway);
    if (away) throw alreadyHandedOff(away);
    // An earlier guard may have left one armed.
    for (const record of this.lease ? [] : standbys) {
      const claim = await readClaim(engine.home, record.id);
      if (claim && claim.fence !== 'free') await this.holdLease(record, claim.sessionId);
    }
    return !this.lease?.isAsleep;
  }

  private async step(): Promise<void> {
    if (!(await this.settleOwnership())) return;
    const { chosen: session, consent } = this;
    const isWorking = session?.activity === 'working';
    if (this.standby && (this.standby.session.id !== session?.id || this.standby.consent.at !== consent?.at)) {
      if (!this.lease?.isAtRest) return;
      if (!session) await this.standby.stop();
      this.dropStandby();
    }
    if (!session || !consent) return;
    const host = (this.standby && this.lease?.terms.host) ?? (await findHost(this.engine.home, consent.host));
    const isSpare = host.name !== consent.host;
    if (!isWorking && (host.usdPerHour > 0 || isSpare)) {
      if (!this.lease?.isAtRest) return;
      await this.standby?.stop();
      // So that the next turn tries the user's first choice again.
      if (isSpare) this.drop();
      return;
    }
    if (this.lease && !this.standby && !this.lease.isAtRest) return;
    await requireDayBudget(this.engine);
    const standby = (this.standby ??= await this.open(session, consent));
    await standby.bringUpToDate(isWorking, (doing) => {
      this.doing = doing;
      this.events.onChange();
    });
    this.doing = 'the standby is not armed yet';
    this.lease?.want(this.wantsArmed);
  }

  private async open(session: SessionView, consent: Consent): Promise<Standby> {
    // Another host is used, and perhaps paid for, only while there is work to protect.
    const hosts = { host: consent.host, fallback: session.activity === 'working' ? consent.fallback : [] };
    const { plan, ...opened } = await passingOn(this.engine.home, hosts, async (wish) => {
      const planned = await planStandby(this.engine, session, consent, wish);
      return { plan: planned, ...(await openStandby(this.engine, planned, consent)) };
    });
    const lease = await this.holdLease(opened.record, session.id);
    lease.standFor(session.id);
    lease.learn(opened.state);
    return Standby.open(this.engine, { ...opened, session, consent, plan, lease }, () => this.bell.ring());
  }
}
