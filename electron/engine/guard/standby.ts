import { totalUsd } from '../../../shared/cost';
import { LidhopError } from '../../../shared/errors';
import { formatUsd, MINUTE, SECOND } from '../../../shared/quantities';
import { dayOf, totalOf } from '../../../shared/spending';
import type { SessionView } from '../../../shared/views';
import { findTranscript } from '../../agents/adapter';
import { LOCAL_AGENTS } from '../../agents/local';
import type { Engine, Progress } from '../engine';
import type { HandoffPlan } from '../handoff/plan';
import { setupFor } from '../handoff/repo-terms';
import { keysChangedAt, requireKey } from '../keys';
import type { HostCaller } from '../links';
import type { Consent } from '../store/consents';
import { readSpending } from '../store/ledger';
import { saveSeen } from '../store/records';
import { readSettings } from '../store/settings';
import { Feed } from './feed';
import { fenceCommands } from './fence-script';
import type { Lease } from './lease';
import type { OpenStandby } from './open-standby';
import { RepoWatch } from './repo-watch';

/** The user can change an agent's mode in mid-turn, and finding that out means reading its whole transcript. */
const DESCRIBE_EVERY_MS = 15 * SECOND;
const PROBE_EVERY_MS = 9 * MINUTE;

export async function requireDayBudget({ home }: Engine): Promise<void> {
  const { dailyBudget } = await readSettings(home);
  const today = dayOf(Date.now());
  const spent = totalUsd(
    totalOf((await readSpending(home)).filter(({ day, automatic }) => automatic && day === today)),
  );
  if (dailyBudget !== null && spent >= dailyBudget)
    throw new LidhopError('day_budget_spent', `Automatic handoffs have spent today’s ${formatUsd(dailyBudget)}.`);
}

interface Parts extends OpenStandby {
  session: SessionView;
  consent: Consent;
  plan: HandoffPlan;
  lease: Lease;
}

/** One session's standby, and everything that must be true of it before it is armed. */
export class Standby {
  /** It could take over now. */
  isReady = false;
  readonly session: SessionView;
  readonly consent: Consent;
  private readonly call: HostCaller;
  private describedAt = 0;
  private probedAt = Date.now();
  private keyAt = Date.now();

  private constructor(
    private readonly engine: Engine,
    private readonly parts: Parts,
    readonly feed: Feed,
  ) {
    [this.session, this.consent] = [parts.session, parts.consent];
    this.call = engine.links.to(parts.plan.host);
  }

  static async open(engine: Engine, parts: Parts, onChange: () => void): Promise<Standby> {
    const { plan, consent, holds, cut, record } = parts;
    const watch = await RepoWatch.start(plan.cargo, consent.seenSecrets, onChange);
    return new Standby(
      engine,
      parts,
      new Feed(watch, { call: engine.links.to(plan.host), id: record.id, holds, cut }, onChange),
    );
  }

  private get isUp(): boolean {
    return this.parts.lease.state?.state === 'standby';
  }

  /** Ends its meter. Only while the lease is at rest. */
  async stop(): Promise<void> {
    const { lease, record, plan } = this.parts;
    this.isReady = false;
    if (!this.isUp) return;
    lease.learn(await saveSeen(this.engine.home, await this.call('dismiss', { id: record.id })));
    // At once: the lid often closes when a turn ends, and its VM would then be billed for a whole deadline.
    const cloud = plan.host.kind === 'cloud' && (await this.engine.links.cloud(plan.host));
    if (cloud) await cloud.rest(cloud.machine(record.id));
  }

  /** The keychain can prompt, so it is read again only when the user has saved a key since. */
  private async checkKey(): Promise<void> {
    const { plan, record } = this.parts;
    const isNew = (await keysChangedAt(this.engine.home)) > this.keyAt;
    if (isNew) {
      plan.key = await requireKey(this.engine.home, plan.cargo.agent);
      [this.keyAt, this.describedAt, this.probedAt] = [Date.now(), 0, 0];
    }
    if (Date.now() - this.probedAt < PROBE_EVERY_MS) return;
    await this.call('probeKey', { id: record.id, agent: plan.cargo.agent, key: plan.key });
    this.probedAt = Date.now();
  }

  private async describe(): Promise<void> {
    const { plan, lease, record } = this.parts;
    const { agent, place } = plan.cargo;
    const adapter = LOCAL_AGENTS[agent];
    const gap = await adapter.fenceGap(place, fenceCommands(this.engine.home, agent));
    if (gap) throw new LidhopError('fence_missing', gap);
    const { permissions, settings: agentSettings } = await adapter.facts(place, await findTranscript(adapter, place));
    const session = { ...plan.spec, permissions, agentSettings, branch: this.feed.branch ?? plan.spec.branch };
    lease.learn(
      await saveSeen(this.engine.home, await this.call('standBy', { id: record.id, session, key: plan.key })),
    );
    this.describedAt = Date.now();
  }

  /** A set-up that is running would be in a takeover's way, so an armed standby waits for the agent's next rest. */
  private async setUp(progress: Progress): Promise<void> {
    const { lease, record, plan } = this.parts;
    const script = (await setupFor(plan.cargo.repo.root))?.script;
    if (script === undefined) return;
    const key = this.feed.setupKey(script);
    if (lease.state?.setup?.key !== key && lease.isAtRest) {
      this.isReady = false;
      progress('the set-up is running');
      lease.learn(await saveSeen(this.engine.home, await this.call('setUp', { id: record.id, script, key })));
    }
    const { ok = true, output = '' } = lease.state?.setup ?? {};
    if (!ok)
      throw new LidhopError('setup_failed', `The set-up failed: ${output.split('\n').slice(-3).join(' ').slice(-300)}`);
  }

  /** A cloud had no machine to try the key from before, and its VM must outlive a takeover. */
  private async readyVm(): Promise<void> {
    const { plan, lease, record } = this.parts;
    if (plan.host.kind !== 'cloud') return;
    if (!this.isReady) await this.call('probeKey', { id: record.id, agent: plan.cargo.agent, key: plan.key });
    await (await this.engine.links.cloud(plan.host)).readyToArm(record.id, lease.terms.leaseMs);
  }

  async bringUpToDate(isWorking: boolean, progress: Progress): Promise<void> {
    const { lease } = this.parts;
    // One that stopped while its agent was idle is left so.
    if (!isWorking && !this.isUp && this.describedAt > 0) return void (this.isReady = false);
    await this.checkKey();
    const isArming = isWorking && !lease.isArmed;
    const isOld = this.feed.isBehind && Date.now() - this.describedAt > DESCRIBE_EVERY_MS;
    if (isArming || isOld || !this.isUp || this.describedAt === 0) await this.describe();
    if (!this.feed.sent) progress('the repo is being sent');
    if (this.feed.isBehind) await this.feed.send();
    this.feed.followWithHistory();
    await this.setUp(progress);
    if (!lease.isArmed) await this.readyVm();
    this.isReady = true;
  }
}
