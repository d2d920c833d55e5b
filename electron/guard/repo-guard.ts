import { setTimeout as sleep } from 'node:timers/promises';
import { costOf } from '../../shared/model/cost';
import {
  errorFrom,
  type ErrorReport,
  hasCode,
  isOutOfReach,
  LidhopError,
  messageOf,
  reportOf,
} from '../../shared/model/errors';
import { baseName } from '../../shared/model/repo-path';
import { keyProblem } from '../../shared/rules/key-problem';
import { type Protection, sleepFault, type SleepTrouble } from '../../shared/rules/protection';
import { HOUR, MINUTE, SECOND } from '../../shared/text/quantities';
import type { Notice } from '../../shared/view/notice';
import type { KeyView, SessionView } from '../../shared/view/views';
import type { Engine } from '../engine/engine';
import { isWorthPassingOn, passingOn } from '../engine/handoff/fallback';
import { alreadyHandedOff, recordsOf, settleNow } from '../engine/ownership/settle';
import type { Consent } from '../store/consents';
import { dropClaim, isKept, readClaim } from '../store/fence';
import { findHost } from '../store/hosts';
import { listKeys } from '../store/keys';
import { log } from '../store/log';
import { allRecords, isAway, readCachedState, type SandboxRecord } from '../store/records';
import { readSettings } from '../store/settings';
import { isFirstShowing } from '../store/shown-notices';
import { pollUntil, Wakeup } from '../system/async';
import { Lease } from './lease';
import { openStandby, planStandby } from './open-standby';
import { requireDayBudget, requireFence, Standby } from './standby';
import { verdictFor } from './verdict';

export interface RepoEvents {
  leaseMs?: number;
  sleepTrouble(): SleepTrouble;
  onChange(): void;
  onNotice(notice: Notice): void;
  onTakeover(record: SandboxRecord): Promise<void>;
}

/** Lets a burst of edits travel as one checkpoint. */
const PACE_MS = 200;
const RETRY_MS = SECOND;
const SLOWEST_RETRY_MS = MINUTE;
const PAID_RETRY_MS = 10 * MINUTE;
const RECHECK_MS = 10 * MINUTE;
const DISARM_MS = 2 * SECOND;
const FAILED_TAKEOVER_SHOWN_MS = 24 * HOUR;

/** Looks after one repo: which of its sessions is guarded, that session's standby, and what follows a takeover. */
export class RepoGuard {
  private sessions: SessionView[] = [];
  private consent?: Consent;
  private lease?: Lease;
  private standby?: Standby;
  private problem: ErrorReport | null = null;
  private retryAt = 0;
  private keys?: KeyView[];
  private doing = 'the standby is not armed yet';
  private isClosed = false;
  private readonly bell = new Wakeup();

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
    [this.sessions, this.consent, this.retryAt] = [consent ? sessions : [], consent, 0];
    // Here and not in the loop, which may be busy with a transfer.
    if (!this.wantsArmed) this.lease?.want(false);
    this.bell.wake();
  }

  sleep(): Promise<void> {
    const { lease, standby } = this;
    if (!lease || !standby?.isReady || !this.wantsArmed || lease.isAsleep || lease.hasMoved) return Promise.resolve();
    return lease.go(standby.feed.lastDelta());
  }

  wake(): void {
    this.lease?.wake();
    this.bell.wake();
  }

  /** Begins to disarm. `isAtRest` says when that is done. */
  standDown(): void {
    this.isClosed = true;
    this.lease?.want(false);
    this.bell.wake();
  }

  async close(): Promise<void> {
    const { lease, standby } = this;
    this.drop();
    if (lease?.isAtRest) await standby?.stop();
  }

  protections(): Protection[] {
    const { lease, standby, chosen, consent, doing } = this;
    const state = lease?.state;
    const failed = state?.failedTakeover;
    const isRecent = failed && state.updatedAt - failed.at < FAILED_TAKEOVER_SHOWN_MS;
    const warnings = [
      ...(isRecent ? [`The last takeover failed: ${failed.detail}`] : []),
      ...(standby?.warnings ?? []),
    ];
    return this.sessions.map((session) => {
      const isChosen = session === chosen;
      const ownProblem = isChosen
        ? ((lease?.isAtRest ? null : lease?.failure) ?? this.problem)
        : this.keys && keyProblem(this.keys, session.agent);
      const problem = ownProblem ?? sleepFault(consent?.takeover ?? 'silence', this.events.sleepTrouble());
      const isReady = this.isArmed && this.wantsArmed && !standby?.isRehearsing;
      return {
        sessionId: session.id,
        repo: this.root,
        sandbox: lease?.terms.id ?? null,
        checkpointAt: isChosen && standby?.feed.sent ? new Date(standby.feed.sentAt).toISOString() : null,
        standbyUsd: state ? costOf(state.meter, state.spec.usdPerHour, state.updatedAt).computeUsd : 0,
        staysBehind: standby?.feed.flagged ?? [],
        warnings: isChosen ? warnings : [],
        ...verdictFor({ session, isChosen, lease, problem, isReady, doing }),
      };
    });
  }

  async run(): Promise<void> {
    for (let failures = 0; !this.isClosed;) {
      let restMs = RECHECK_MS;
      try {
        const wasTried = await this.step();
        // Only a standby that is up can show that a failed rehearsal has been mended.
        if (wasTried || this.problem?.code !== 'rehearsal_failed') this.problem = null;
        failures = 0;
      } catch (error) {
        await this.onFailure(error);
        const isPassing = hasCode(error, 'host_unreachable', 'no_session', 'busy', 'warden_outdated');
        restMs = Math.min(RETRY_MS * 2 ** failures++, isPassing ? 4 * RETRY_MS : SLOWEST_RETRY_MS);
      }
      this.events.onChange();

      await sleep(this.problem ? RETRY_MS : PACE_MS);
      await this.bell.wait(restMs);
    }
  }

  private async onFailure(error: unknown): Promise<void> {
    const isBrief = hasCode(error, 'no_session', 'busy', 'warden_outdated');
    this.problem = isBrief ? null : reportOf(error);
    // Without a link the standby has the last checkpoint that it could have. After any other failure it falls behind.
    if (isOutOfReach(error) || hasCode(error, 'busy')) return this.passOn(error);
    this.disarm();
    if (
      hasCode(error, 'wrong_state', 'stale_epoch', 'sandbox_lost', 'sandbox_failed', 'bad_checkpoint', 'time_ceiling')
    )
      return this.dropStandby();
    this.passOn(error);
    // Until the lease is at rest, the next failure comes here again.
    if (this.lease && !(await pollUntil(() => this.isAtRest, DISARM_MS))) return;
    const noteFailure = (failure: unknown): void =>
      log(this.engine.home, `guard: the standby of ${this.root} was not stopped: ${messageOf(failure)}`);
    if (hasCode(error, 'warden_outdated')) await this.standby?.replaceWarden().catch(noteFailure);
    else if (!isBrief) await this.stopUseless(error).catch(noteFailure);
  }

  /** One that may be armed stays where it is, or two could take over. */
  private passOn(error: unknown): void {
    if (isWorthPassingOn(error) && this.consent?.fallback?.length && this.lease?.isAtRest) this.drop();
  }

  /** A standby that protects nothing is not paid for, and holds no key. A free one stays up while an edit could mend it. */
  private async stopUseless(error: unknown): Promise<void> {
    const { engine, lease, standby } = this;
    if (lease && (!lease.isAtRest || lease.hasMoved)) return;
    const isPaid = (lease?.terms.host.usdPerHour ?? 0) > 0;
    const isAboutKey = hasCode(error, 'key_rejected', 'no_credit', 'model_refused', 'model_unreachable');
    const isKnownHere = hasCode(error, 'no_key', 'day_budget_spent', 'fence_missing', 'fence_skipped');
    if (!isPaid && !isAboutKey && !isKnownHere) return;
    // Trying again starts the standby, so it waits for news from the user, or else for a while.
    if (!isKnownHere && this.retryAt <= Date.now())
      this.retryAt = Date.now() + (isPaid ? PAID_RETRY_MS : SLOWEST_RETRY_MS);
    if (standby) return standby.stop();
    // One that an earlier guard left.
    for (const record of await recordsOf(engine, this.root))
      if (record.phase === 'standby' && (await readCachedState(engine.home, record.id))?.state.state === 'standby')
        await settleNow(engine, record);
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
    this.bell.wake();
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
    // Any listing may be the first to see a takeover.
    const taken = records.find((record) => record.id === released && isAway(record));
    if (taken && (await readCachedState(engine.home, taken.id))?.state.spec.automatic)
      await this.events.onTakeover(taken);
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

  /** The standby is armed again afterwards, which must not hide that the night's work did not happen. */
  private async tellFailedTakeover(): Promise<void> {
    const { failedTakeover: failed, spec } = this.lease?.state ?? {};
    if (!failed || !spec || !(await isFirstShowing(this.engine.home, spec.id, 'failed takeover', failed.at))) return;
    this.standby?.doubtKey();
    const body = `${failed.detail} Nothing was done there, and the session is still on this computer.`;
    this.events.onNotice({ title: `${baseName(this.root)}: the takeover failed`, body, sandbox: null, offers: null });
  }

  /** What can be known of an idle session without a standby. */
  private async checkIdle(session: SessionView): Promise<void> {
    const problem = keyProblem(this.keys ?? [], session.agent);
    if (problem) throw errorFrom(problem);
    await requireFence(this.engine, session);
  }

  /** Returns whether a standby was tried. */
  private async step(): Promise<boolean> {
    if (!(await this.settleOwnership())) return false;
    await this.tellFailedTakeover();
    const { chosen: session, consent } = this;
    const isWorking = session?.activity === 'working';
    if (this.standby && (this.standby.session.id !== session?.id || this.standby.consent.at !== consent?.at)) {
      if (!this.lease?.isAtRest) return false;
      if (!session) await this.standby.stop();
      this.dropStandby();
    }
    if (!session || !consent) return true;
    this.keys = await listKeys(this.engine.home);
    await requireDayBudget(this.engine);
    if (this.problem && Date.now() < this.retryAt) throw errorFrom(this.problem);
    if (!isWorking) await this.checkIdle(session);
    const host = (this.standby && this.lease?.terms.host) ?? (await findHost(this.engine.home, consent.host));
    const isSpare = host.name !== consent.host;
    if (!isWorking && (host.usdPerHour > 0 || isSpare)) {
      if (!this.lease?.isAtRest) return false;
      await this.standby?.stop();
      // So that the next turn tries the user's first choice again.
      if (isSpare) this.drop();
      return false;
    }
    if (this.lease && !this.standby && !this.lease.isAtRest) return false;
    const standby = (this.standby ??= await this.open(session, consent));
    const wasTried = await standby.bringUpToDate(isWorking, (doing) => {
      this.doing = doing;
      this.events.onChange();
    });
    await this.tellFailedTakeover();
    this.doing = 'the standby is not armed yet';
    this.lease?.want(this.wantsArmed);
    return wasTried;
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
    return Standby.open(this.engine, { ...opened, session, consent, plan, lease }, () => this.bell.wake());
  }
}
