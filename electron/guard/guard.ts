import { baseName } from '../../shared/model/repo-path';
import type { Protection, SleepTrouble } from '../../shared/rules/protection';
import { listSome, SECOND } from '../../shared/text/quantities';
import { type Notice, tookOverNotice } from '../../shared/view/notice';
import type { Engine } from '../engine/engine';
import { findSandbox } from '../engine/sandboxes/find';
import { sandboxStatus } from '../engine/sandboxes/watch';
import { SessionWatch } from '../engine/session-watch';
import { reached } from '../engine/steps';
import { readConsents } from '../store/consents';
import { allRecords, type SandboxRecord } from '../store/records';
import { finishesWithin, ignore, pollUntil, SerialQueue, Wakeup } from '../system/async';
import { systemClock } from '../system/clock';
import { BackgroundTasks } from './background-tasks';
import { RepoGuard } from './repo-guard';

export interface GuardOptions {
  /** In place of the user's setting. */
  leaseMs?: number;
  sleepTrouble(): SleepTrouble;
  onChange(): void;
  onNotice(notice: Notice): void;
}

/** Under logind's five seconds, and short enough that nobody finds a laptop awake in their bag. */
const HOLD_SLEEP_MS = 4 * SECOND;
const DISARM_MS = 4 * SECOND;
const HEARTBEAT_MS = 2 * SECOND;
/** A heartbeat that is this late means that the laptop slept, whether or not the system says so. */
const SLEPT_MS = 8 * SECOND;
/** A sleep event can be delivered only after the wake. */
const LATE_EVENT_MS = 2 * SECOND;
const AFTER_WAKE_PATIENCE_MS = 2 * SECOND;

/** The laptop's loop: it keeps standbys fresh, renews leases, and reacts to sleep and wake. */
export class Guard {
  private readonly repos = new Map<string, { guard: RepoGuard; given: string }>();
  private readonly bell = new Wakeup();
  private readonly looks = new SerialQueue();
  private readonly sessions = new SessionWatch(systemClock, () => this.bell.wake());
  private readonly errands: BackgroundTasks;
  private readonly flagged = new Set<string>();
  private readonly heartbeat = setInterval(() => this.beat(), HEARTBEAT_MS);
  private beatAt = systemClock.sinceBoot().ms;
  private wokeAt = -Infinity;
  private falling?: Promise<unknown>;
  private isClosed = false;

  constructor(
    private readonly engine: Engine,
    private readonly options: GuardOptions,
  ) {
    this.errands = new BackgroundTasks(engine, (notice) => options.onNotice(notice));
    void this.run();
  }

  private get guards(): RepoGuard[] {
    return Array.from(this.repos.values(), ({ guard }) => guard);
  }

  get isArmed(): boolean {
    return this.guards.some((guard) => guard.isArmed);
  }

  get isAtRest(): boolean {
    return this.guards.every((guard) => guard.isAtRest);
  }

  protections(): Protection[] {
    return this.guards.flatMap((guard) => guard.protections());
  }

  /** Every "go" that can be sent at once has been by the time this returns its promise. Doubled calls share one outcome. */
  async sleep(): Promise<void> {
    this.beat();
    if (systemClock.sinceBoot().ms - this.wokeAt < LATE_EVENT_MS) return;
    reached('guard', 'sleep announced');
    const goEverywhere = (): Promise<unknown> => Promise.allSettled(this.guards.map(async (guard) => guard.sleep()));
    // A prompt that was typed a moment before the lid shut is not known yet, so the idle ones get one more look.
    const isAnyIdle = this.protections().some(({ state }) => state !== 'ready');
    const going = [goEverywhere(), ...(isAnyIdle ? [this.refresh().then(goEverywhere, ignore)] : [])];
    this.falling ??= finishesWithin(Promise.all(going), HOLD_SLEEP_MS).finally(() => (this.falling = undefined));
    await this.falling;
    reached('guard', 'sleep acknowledged');
  }

  wake(): void {
    this.engine.hosts.dropDead(AFTER_WAKE_PATIENCE_MS);
    for (const guard of this.guards) guard.wake();
    this.bell.wake();
  }

  /** Disarms every standby. Returns the repos where that was not acknowledged, whose sandboxes may still take over. */
  async close(): Promise<string[]> {
    this.isClosed = true;
    clearInterval(this.heartbeat);
    this.bell.wake();
    const { guards } = this;
    for (const guard of guards) guard.standDown();
    await pollUntil(() => guards.every((guard) => guard.isAtRest), DISARM_MS);
    const armed = guards.filter((guard) => !guard.isAtRest).map(({ root }) => root);
    await finishesWithin(Promise.allSettled(guards.map((guard) => guard.close())), DISARM_MS);
    this.sessions.close();
    return armed;
  }

  /** Finds the live sessions and what the user has agreed to, and tells each repo's guard what is new. */
  refresh(): Promise<void> {
    return this.looks.run(async () => {
      const { home } = this.engine;
      const [consents, records] = await Promise.all([readConsents(home), allRecords(home)]);
      const sessions = consents.length > 0 ? await this.sessions.list() : [];
      const agreed = sessions.filter(({ commonDir }) => consents.some((consent) => consent.family === commonDir));
      const standbys = records.flatMap(({ phase, repo }) => (phase === 'standby' && repo ? repo.root : []));
      const stamp = await this.errands.stamp(records);
      if (this.isClosed) return;
      for (const root of new Set([...agreed.map(({ repo }) => repo), ...standbys, ...this.repos.keys()])) {
        const here = agreed.filter(({ repo }) => repo === root);
        const consent = consents.find(({ family }) => family === here[0]?.commonDir);
        const phases = records.filter(({ repo }) => repo?.root === root).map(({ id, phase }) => id + phase);
        const given = JSON.stringify([
          here.map(({ id, activity }) => id + activity).sort(),
          consent?.at,
          phases,
          stamp,
        ]);
        const known = this.repos.get(root);
        if (known?.given === given) continue;
        const guard = known?.guard ?? this.guardOf(root);
        this.repos.set(root, { guard, given });
        guard.update(here, consent);
        if (!known) void guard.run();
        this.changed();
      }
      this.errands.run(records, consents);
    });
  }

  private guardOf(root: string): RepoGuard {
    return new RepoGuard(this.engine, root, {
      leaseMs: this.options.leaseMs,
      sleepTrouble: () => this.options.sleepTrouble(),
      onChange: () => this.changed(),
      onNotice: (notice) => this.options.onNotice(notice),
      onTakeover: (record) => this.announce(record),
    });
  }

  private async announce({ id }: SandboxRecord): Promise<void> {
    const view = await sandboxStatus(this.engine, await findSandbox(this.engine, { id, cwd: '/' }));
    this.options.onNotice(tookOverNotice(view));
    this.bell.wake();
  }

  private changed(): void {
    for (const { repo, staysBehind } of this.protections()) {
      const news = staysBehind.filter(({ path }) => this.flagged.size < this.flagged.add(`${repo}/${path}`).size);
      const body = listSome(
        news.map(({ path, reason }) => `${path} (${reason})`),
        3,
      );
      if (news.length > 0)
        this.options.onNotice({
          title: `${baseName(repo)}: this stays on the laptop`,
          body,
          sandbox: null,
          offers: null,
        });
    }
    this.options.onChange();
  }

  private beat(): void {
    const now = systemClock.sinceBoot().ms;
    const hasSlept = now - this.beatAt > SLEPT_MS;
    this.beatAt = now;
    if (hasSlept) this.wokeAt = now;
    if (hasSlept) this.wake();
    // A lease runs out without any event.
    if (!this.isAtRest) this.options.onChange();
  }

  private async run(): Promise<void> {
    while (!this.isClosed) {
      await this.refresh().catch(ignore);
      await this.bell.wait(this.sessions.pollMs);
    }
  }
}
