import { baseName } from '../../shared/model/repo-path';
import type { SandboxRecord } from '../../shared/model/sandbox-record';
import type { Protection } from '../../shared/rules/protection';
import { listSome, SECOND } from '../../shared/text/quantities';
import { tookOverNotice } from '../../shared/view/notice';
import type { Engine } from '../engine/engine';
import { findSandbox } from '../engine/sandboxes/find';
import { sandboxStatus } from '../engine/sandboxes/watch';
import { SessionWatch } from '../engine/session-watch';
import { readConsents } from '../store/consents';
import { allRecords } from '../store/records';
import { finishesWithin, pollUntil, SerialQueue, Wakeup } from '../system/async';
import type { Clock, Timer } from '../system/clock';
import { logIgnored } from '../system/debug-log';
import { markStepReached } from '../system/steps';
import { BackgroundTasks } from './background-tasks';
import { earlyKeyReader } from './early-keys';
import type { GuardOptions } from './options';
import { RepoGuard } from './repo-guard';
import { userChangesStamp } from './user-changes';

/** Under logind's five seconds, and short enough that nobody finds a laptop awake in their bag. */
const HOLD_SLEEP_MS = 4 * SECOND;
const DISARM_TIMEOUT_MS = 4 * SECOND;
const DISARM_POLL_MS = 25;
const HEARTBEAT_MS = 2 * SECOND;
/** While a session could move, a wake that the system doesn't announce has to be noticed soon. */
const ARMED_HEARTBEAT_MS = 400;
/** A heartbeat that is this late means that the laptop slept, whether or not the system says so. */
const SLEPT_MS = 8 * SECOND;
/** Some sleep events may be delivered only after the wake. One of those that comes this soon after a wake is ignored. */
const LATE_EVENT_MS = 2 * SECOND;
/** After a wake, a connection that shows no sign of life for this long is replaced. It is nearly always dead. */
const RECONNECT_AFTER_WAKE_MS = 400;

/** The laptop's loop: it keeps standbys fresh, renews leases, and reacts to sleep and wake. */
export class Guard {
  /** By each repo's root. `inputs` sums up what its guard was last told, so that it is woken only for a change. */
  private readonly repos = new Map<string, { guard: RepoGuard; inputs: string }>();
  private readonly clock: Clock;
  private readonly wakeup: Wakeup;
  private readonly refreshing = new SerialQueue();
  private readonly sessions: SessionWatch;
  private readonly backgroundTasks: BackgroundTasks;
  private readonly readKeysEarly: ReturnType<typeof earlyKeyReader>;
  /** The files that the user has been told stay on the laptop. */
  private readonly announcedFiles = new Set<string>();
  private heartbeat?: Timer;
  private frontsToldAt = -Infinity;
  private heartbeatAt: number;
  private wokeAt = -Infinity;
  /** The laptop has woken, but its lid is still shut. */
  private isWakePostponed = false;
  private sendingGo?: Promise<unknown>;
  private isClosed = false;

  constructor(
    private readonly engine: Engine,
    private readonly options: GuardOptions,
  ) {
    this.clock = engine.clock;
    this.wakeup = new Wakeup(this.clock);
    this.sessions = new SessionWatch(this.clock, () => this.wakeup.wake(), options.fileWatchers);
    this.backgroundTasks = new BackgroundTasks(engine, (notice) => options.onNotice(notice));
    this.readKeysEarly = earlyKeyReader(engine.home, (notice) => options.onNotice(notice));
    this.scheduleHeartbeat();
    this.heartbeatAt = this.clock.sinceBoot().ms;
    void this.run();
  }

  private get repoGuards(): RepoGuard[] {
    return Array.from(this.repos.values(), ({ guard }) => guard);
  }

  get isArmed(): boolean {
    return this.repoGuards.some((guard) => guard.isArmed);
  }

  /** A standby could take over, or has and the laptop has yet to act on that. */
  get mayMove(): boolean {
    return this.repoGuards.some((guard) => guard.mayMove);
  }

  get hasActiveLease(): boolean {
    return this.repoGuards.some((guard) => guard.hasActiveLease);
  }

  protections(): Protection[] {
    return this.repoGuards.flatMap((guard) => guard.protections());
  }

  /**
   * Sends "go" to every standby that is ready and has the right sessions, before it first awaits anything. Resolves once the wardens have
   * acknowledged that, or the time is up. Calls that overlap share one outcome.
   */
  async sleep({ isCurrent } = { isCurrent: false }): Promise<void> {
    // A heartbeat that is merely late must not pass for a wake now: that would drop the connection that "go" needs.
    if (isCurrent) this.heartbeatAt = this.clock.sinceBoot().ms;
    this.onHeartbeat();
    if (!isCurrent && this.clock.sinceBoot().ms - this.wokeAt < LATE_EVENT_MS) return;
    markStepReached('guard', 'sleep announced');
    const isAnyNotReady = this.protections().some(({ state }) => state !== 'ready');
    const attempts = [this.sendGo()];
    // A prompt that was typed a moment before the lid shut is not known yet, so the sessions are read once more.
    if (isAnyNotReady)
      attempts.push(this.refresh().then(() => this.sendGo(), logIgnored('read the sessions before sleep')));
    this.sendingGo ??= finishesWithin(Promise.all(attempts), HOLD_SLEEP_MS, this.clock).finally(() => {
      this.sendingGo = undefined;
    });
    await this.sendingGo;
    markStepReached('guard', 'sleep acknowledged');
  }

  private async sendGo(): Promise<void> {
    await Promise.all(this.repoGuards.map((guard) => guard.sleep().catch(logIgnored(`send "go" for ${guard.root}`))));
  }

  wake(): void {
    this.isWakePostponed = this.options.isInDarkWake();
    if (this.isWakePostponed) return;
    this.engine.hosts.dropDead(RECONNECT_AFTER_WAKE_MS);
    for (const guard of this.repoGuards) guard.wake();
    this.wakeup.wake();
    this.options.onWake?.();
  }

  /** Disarms every standby. Returns the repos where that was not acknowledged, whose sandboxes may still take over. */
  async close(): Promise<string[]> {
    this.isClosed = true;
    this.heartbeat?.cancel();
    this.wakeup.wake();
    const guards = this.repoGuards;
    for (const guard of guards) guard.beginDisarming();
    await pollUntil(() => !guards.some((guard) => guard.hasActiveLease), DISARM_TIMEOUT_MS, DISARM_POLL_MS, this.clock);
    const stillArmed = guards.filter((guard) => guard.hasActiveLease).map(({ root }) => root);
    const closing = guards.map((guard) => guard.close().catch(logIgnored(`stop the standby of ${guard.root}`)));
    await finishesWithin(Promise.all(closing), DISARM_TIMEOUT_MS, this.clock);
    this.sessions.close();
    return stillArmed;
  }

  /** Reads the live sessions and what the user has agreed to, and tells each repo's guard what has changed. */
  refresh(): Promise<void> {
    return this.refreshing.run(async () => {
      const { home } = this.engine;
      const [consents, records] = await Promise.all([readConsents(home), allRecords(home)]);
      const allSessions = consents.length > 0 ? await this.sessions.list() : [];
      const covered = allSessions.filter(({ commonDir }) =>
        consents.some((consent) => consent.commonDir === commonDir),
      );
      const standbyRoots = records.flatMap(({ phase, repo }) => (phase === 'standby' && repo ? repo.root : []));
      const userChanges = await userChangesStamp(home, records);
      if (this.isClosed) return;
      this.readKeysEarly(consents, userChanges);
      for (const root of new Set([...covered.map(({ repo }) => repo), ...standbyRoots, ...this.repos.keys()])) {
        const sessions = covered.filter(({ repo }) => repo === root);
        const consent = consents.find((candidate) => candidate.commonDir === sessions[0]?.commonDir);
        const phases = records.filter(({ repo }) => repo?.root === root).map(({ id, phase }) => id + phase);
        const activities = sessions.map(({ id, activity }) => id + activity).sort();
        const inputs = JSON.stringify([activities, consent?.at, phases, userChanges]);
        const known = this.repos.get(root);
        if (known?.inputs === inputs) continue;
        const guard = known?.guard ?? this.newRepoGuard(root);
        this.repos.set(root, { guard, inputs });
        guard.update(sessions, consent);
        if (!known) void guard.run();
        this.onChange();
      }
      this.backgroundTasks.startDue(records, consents);
    });
  }

  private newRepoGuard(root: string): RepoGuard {
    return new RepoGuard(this.engine, root, {
      ...this.options,
      onChange: () => this.onChange(),
      onTakeover: (record) => this.announceTakeover(record),
    });
  }

  private async announceTakeover({ id }: SandboxRecord): Promise<void> {
    const view = await sandboxStatus(this.engine, await findSandbox(this.engine, { id, cwd: '/' }));
    this.options.onNotice(tookOverNotice(view));
    this.wakeup.wake();
  }

  private announceFilesLeftBehind({ repo, staysBehind }: Protection): void {
    const files = staysBehind.filter(({ path }) => !this.announcedFiles.has(`${repo}/${path}`));
    if (files.length === 0) return;
    for (const { path } of files) this.announcedFiles.add(`${repo}/${path}`);
    const descriptions = files.map(({ path, reason }) => `${path} (${reason})`);
    const title = `${baseName(repo)}: this stays on the laptop`;
    this.options.onNotice({ title, body: listSome(descriptions, 3), sandbox: null, offers: null });
  }

  private onChange(): void {
    for (const protection of this.protections()) this.announceFilesLeftBehind(protection);
    this.options.onChange();
  }

  private scheduleHeartbeat(): void {
    this.heartbeat = this.clock.after(this.mayMove ? ARMED_HEARTBEAT_MS : HEARTBEAT_MS, () => {
      this.scheduleHeartbeat();
      this.onHeartbeat();
    });
  }

  private onHeartbeat(): void {
    const now = this.clock.sinceBoot().ms;
    const hasSlept = now - this.heartbeatAt > SLEPT_MS;
    this.heartbeatAt = now;
    if (hasSlept) this.wokeAt = now;
    if (hasSlept || this.isWakePostponed) this.wake();
    // No event says that a lease has run out, so the fronts are told to check.
    if (!this.hasActiveLease || now - this.frontsToldAt < HEARTBEAT_MS) return;
    this.frontsToldAt = now;
    this.options.onChange();
  }

  private async run(): Promise<void> {
    while (!this.isClosed) {
      await this.refresh().catch(logIgnored('read the sessions to guard'));
      await this.wakeup.wait(this.sessions.pollMs);
    }
  }
}
