import { errorFrom, type ErrorReport, hasCode, isOutOfReach, reportOf } from '../../shared/model/errors';
import { baseName } from '../../shared/model/repo-path';
import type { SandboxRecord } from '../../shared/model/sandbox-record';
import { keyProblem } from '../../shared/rules/key-problem';
import { type Protection, sleepFault } from '../../shared/rules/protection';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import type { KeyView } from '../../shared/view/views';
import type { SessionView } from '../../shared/view/handoff-views';
import type { Engine } from '../engine/engine';
import type { SessionToMove } from '../engine/handoff/contents';
import { callsForFallback } from '../engine/handoff/fallback';
import { placeOf } from '../engine/sessions';
import type { Consent } from '../store/consents';
import { findHost } from '../store/hosts';
import { listKeys } from '../store/keys';
import { isFirstShowing } from '../store/shown-notices';
import { pollUntil, Wakeup } from '../system/async';
import { logIgnored } from '../system/debug-log';
import {
  blame,
  FIRST_RETRY_MS,
  isFoundLocally,
  isKeyFailure,
  isMomentary,
  needsReopening,
  restartDelayMs,
  retryDelayMs,
  SessionFailure,
} from './failures';
import { GuardedSessions } from './guarded-sessions';
import type { GuardOptions } from './options';
import { requireDayBudget, requireFence } from './preconditions';
import { protectionOf } from './session-protection';
import { StandbySlot } from './standby-slot';

export interface RepoGuardOptions extends GuardOptions {
  onTakeover(record: SandboxRecord): Promise<void>;
}

/** The pause between two steps, which lets a burst of edits travel as one checkpoint. */
const STEP_PAUSE_MS = 200;
const RECHECK_MS = 10 * MINUTE;
const DISARM_TIMEOUT_MS = 2 * SECOND;
const DISARM_POLL_MS = 25;
/** At sleep, "go" waits this long for a session that has only just started or stopped working. */
const CATCH_UP_MS = 1.5 * SECOND;
const NOT_ARMED_YET = 'the standby is not armed yet';

const toMove = (session: SessionView): SessionToMove => ({ agent: session.agent, place: placeOf(session) });

/** One repo's loop. It decides when the repo's standby is opened, armed, disarmed and stopped. */
export class RepoGuard {
  private readonly sessions: GuardedSessions;
  private consent?: Consent;
  private readonly slot: StandbySlot;
  private readonly wakeup: Wakeup;
  /** Cuts the pause between two steps short. */
  private readonly hurry: Wakeup;
  private wakeCount = 0;
  private problem: ErrorReport | null = null;
  /** A standby that was stopped after a failure is not started again before this time. */
  private restartAt = 0;
  private keys?: KeyView[];
  private waitingFor = NOT_ARMED_YET;
  private isClosed = false;

  constructor(
    private readonly engine: Engine,
    readonly root: string,
    private readonly options: RepoGuardOptions,
  ) {
    this.sessions = new GuardedSessions(engine.clock);
    this.wakeup = new Wakeup(engine.clock);
    this.hurry = new Wakeup(engine.clock);
    this.slot = new StandbySlot(engine, root, {
      ...options,
      takesOverOnSilence: () => this.consent?.takeover !== 'sleep',
      onFilesChange: () => this.wakeup.wake(),
      onLeaseChange: () => {
        if (this.slot.lease?.hasMoved && !this.slot.lease.isAsleep) this.hurry.wake();
        this.wakeup.wake();
        options.onChange();
      },
    });
  }

  private get guarded(): SessionView[] {
    return this.sessions.choose(this.slot.standby);
  }

  private get shouldBeArmed(): boolean {
    const { standby } = this.slot;
    const isWorkingThere = ({ id, activity }: SessionView): boolean =>
      activity === 'working' && standby?.sessionIds.includes(id) === true;
    return !this.isClosed && standby?.isUnder(this.consent) === true && this.sessions.all.some(isWorkingThere);
  }

  /** The standby has other sessions than those that are working. */
  private get isBehindSessions(): boolean {
    return this.slot.standby?.isFor(this.guarded.map(({ id }) => id)) === false;
  }

  private get isCatchingUp(): boolean {
    const { lease, standby } = this.slot;
    if (!standby || !this.shouldBeArmed || lease?.failure || lease?.isAsleep || lease?.hasMoved) return false;
    return standby.isChanging || (standby.isReady && this.isBehindSessions);
  }

  get isArmed(): boolean {
    return this.slot.lease?.isArmed ?? false;
  }

  /** The standby is or may be armed, and would have to be disarmed before the guard can quit. */
  get hasActiveLease(): boolean {
    return this.slot.lease?.isActive ?? false;
  }

  /** The standby could take over, or has and the laptop has yet to act on that. */
  get mayMove(): boolean {
    return this.slot.lease?.isReleased === false;
  }

  update(sessions: SessionView[], consent: Consent | undefined): void {
    this.sessions.update(consent ? sessions : []);
    this.consent = consent;
    this.restartAt = 0;
    // Disarming doesn't wait for the loop, which may be busy with a transfer.
    if (!this.shouldBeArmed) this.slot.lease?.setArmed(false);
    this.wakeup.wake();
  }

  async sleep(): Promise<void> {
    if (this.isCatchingUp) {
      const { clock } = this.engine;
      const { wakeCount } = this;
      const beganMs = clock.sinceBoot().ms;
      this.hurry.wake();
      await pollUntil(() => !this.isCatchingUp, CATCH_UP_MS, DISARM_POLL_MS, clock);
      // The laptop may have slept meanwhile, and be in use again.
      if (this.wakeCount !== wakeCount || clock.sinceBoot().ms - beganMs > 2 * CATCH_UP_MS) return;
    }
    const { lease, standby } = this.slot;
    if (!lease || !standby?.isReady || !this.shouldBeArmed || lease.isAsleep || lease.hasMoved) return;
    await lease.go(standby.sync.lastDelta());
  }

  wake(): void {
    this.wakeCount++;
    this.slot.lease?.wake();
    this.hurry.wake();
    this.wakeup.wake();
  }

  /** Ends the loop. `hasActiveLease` turns false once the warden has acknowledged the disarming. */
  beginDisarming(): void {
    this.isClosed = true;
    this.slot.lease?.setArmed(false);
    this.wakeup.wake();
  }

  async close(): Promise<void> {
    const { lease, standby } = this.slot;
    this.slot.clear();
    if (lease?.isReleased) await standby?.stop();
  }

  protections(): Protection[] {
    const { guarded, waitingFor } = this;
    const { lease, standby } = this.slot;
    const sleepProblem = sleepFault(this.consent?.takeover ?? 'silence', this.options.sleepTrouble());
    const repoProblem = (lease?.isReleased ? null : lease?.failure) ?? this.problem;
    return this.sessions.all.map((session) => {
      const isGuarded = session.activity === 'working' || guarded.includes(session);
      const problem = isGuarded
        ? (this.sessions.problemOf(session.id, standby) ?? repoProblem)
        : this.keys && keyProblem(this.keys, this.consent?.terms, session.agent);
      const isReady = this.isArmed && this.shouldBeArmed && standby?.covers(session.id) === true;
      return protectionOf({
        session,
        isGuarded,
        lease,
        standby,
        problem: problem ?? sleepProblem,
        isReady,
        waitingFor,
      });
    });
  }

  async run(): Promise<void> {
    let failures = 0;
    while (!this.isClosed) {
      let waitMs = RECHECK_MS;
      try {
        const wasStandbyChecked = await this.step();
        // Only a standby that is up can show that a failed rehearsal has been fixed.
        if (wasStandbyChecked || !hasCode(this.problem, 'rehearsal_failed', 'rule_broken')) this.problem = null;
        if (wasStandbyChecked && this.isBehindSessions) this.wakeup.wake();
        failures = 0;
      } catch (error) {
        if (error instanceof SessionFailure && this.sessions.refuse(error)) {
          this.problem = null;
          this.options.onChange();
          continue;
        }
        await this.onFailure(error);
        waitMs = retryDelayMs(error, failures);
        failures++;
      }
      this.options.onChange();

      const retryAt = this.engine.clock.now() + this.sessions.nextRetryMs;
      await this.hurry.wait(this.problem ? FIRST_RETRY_MS : STEP_PAUSE_MS);
      await this.wakeup.wait(Math.min(waitMs, Math.max(0, retryAt - this.engine.clock.now())));
    }
  }

  /** Brings the standby in line with the repo's sessions. Returns false if it stopped short of checking the standby. */
  private async step(): Promise<boolean> {
    const { engine, slot } = this;
    if (!(await slot.settleOwnership())) return false;
    await this.announceFailedTakeover();
    const { guarded, consent } = this;
    const [session, ...others] = guarded;
    if (slot.standby && (!session || !slot.standby.isUnder(consent))) {
      if (!slot.lease?.isReleased) return false;
      if (!session) await slot.standby.stop();
      slot.closeStandby();
    }
    if (!session || !consent) return true;

    const isWorking = session.activity === 'working';
    this.keys = await listKeys(engine.home);
    await requireDayBudget(engine);
    if (this.problem && engine.clock.now() < this.restartAt) throw errorFrom(this.problem);
    if (!isWorking) await this.checkIdleSession(session);
    const host = (slot.standby && slot.lease?.terms.host) ?? (await findHost(engine.home, consent.host));
    const isFallbackHost = host.name !== consent.host;
    if (!isWorking && (host.usdPerHour > 0 || isFallbackHost)) {
      if (!slot.lease?.isReleased) return false;
      await slot.standby?.stop();
      // The agent's next turn then tries the user's first choice of host again.
      if (isFallbackHost) slot.clear();
      return false;
    }

    if (slot.lease && !slot.standby && !slot.lease.isReleased) return false;
    const standby = slot.standby ?? (await slot.open(session, consent).catch(blame(session.id)));
    const arm = (): void => slot.lease?.setArmed(this.shouldBeArmed && standby.isReady);
    const wasChecked = await standby.bringUpToDate({
      sessions: [toMove(session), ...others.map(toMove)],
      isWorking,
      progress: (waitingFor) => {
        this.waitingFor = waitingFor;
        this.options.onChange();
      },
      onReadyAgain: arm,
    });
    this.sessions.accept(guarded);
    await this.announceFailedTakeover();
    this.waitingFor = NOT_ARMED_YET;
    arm();
    return wasChecked;
  }

  /** Checks what can be known of an idle session without starting a standby. */
  private async checkIdleSession(session: SessionView): Promise<void> {
    const problem = keyProblem(this.keys ?? [], this.consent?.terms, session.agent);
    if (problem) throw errorFrom(problem);
    await requireFence(this.engine, toMove(session));
  }

  /** The standby is armed again after a failed takeover, which must not hide that the night's work did not happen. */
  private async announceFailedTakeover(): Promise<void> {
    const { failedTakeover: failed, spec } = this.slot.lease?.state ?? {};
    if (!failed || !spec || !(await isFirstShowing(this.engine.home, spec.id, 'failed takeover', failed.at))) return;
    this.slot.standby?.forgetKeyProofs();
    const body = `${failed.detail} Nothing was done there, and the session is still on this computer.`;
    this.options.onNotice({ title: `${baseName(this.root)}: the takeover failed`, body, sandbox: null, offers: null });
  }

  private async onFailure(error: unknown): Promise<void> {
    const { slot } = this;
    // A call that a takeover has overtaken is refused, which is no fault. The next step finds out what happened.
    const isOvertaken =
      hasCode(error, 'stale_epoch', 'wrong_state') && (slot.lease?.hasMoved || slot.lease?.holdsAgent);
    this.problem = isMomentary(error) || isOvertaken ? null : reportOf(error);
    // With no link, the standby has the latest checkpoint that it could have, and stays armed. After any other failure
    // it would fall behind.
    if (isOutOfReach(error) || hasCode(error, 'busy')) return this.allowFallback(error);
    slot.disarm();
    if (needsReopening(error)) return slot.closeStandby();
    this.allowFallback(error);
    // If the disarming is not acknowledged in time, the next failure comes here again.
    const isDisarmed = (): boolean => !this.hasActiveLease;
    if (slot.lease && !(await pollUntil(isDisarmed, DISARM_TIMEOUT_MS, DISARM_POLL_MS, this.engine.clock))) return;
    const logFailure = logIgnored(`stop the standby of ${this.root}`);
    if (hasCode(error, 'warden_outdated')) await slot.standby?.replaceWarden().catch(logFailure);
    else if (!isMomentary(error)) await this.stopUselessStandby(error).catch(logFailure);
  }

  /** Lets the next step try a fallback host. A standby that may be armed is not given up, or two could take over. */
  private allowFallback(error: unknown): void {
    if (callsForFallback(error) && this.consent?.fallback?.length && this.slot.lease?.isReleased) this.slot.clear();
  }

  /**
   * A standby that protects nothing should not be paid for, nor hold a key. One that costs nothing stays up if an edit to
   * the repo could fix the failure.
   */
  private async stopUselessStandby(error: unknown): Promise<void> {
    const { lease } = this.slot;
    if (lease && (!lease.isReleased || lease.hasMoved)) return;
    const isPaid = (lease?.terms.host.usdPerHour ?? 0) > 0;
    if (!isPaid && !isKeyFailure(error) && !isFoundLocally(error)) return;
    // Trying again would start the standby, so that waits for a while, or until the user changes something.
    const now = this.engine.clock.now();
    if (!isFoundLocally(error) && this.restartAt <= now) this.restartAt = now + restartDelayMs(isPaid);
    await this.slot.stopSandbox();
  }
}
