import { totalUsd } from '../../shared/model/cost';
import { hasCode, isOutOfReach, LidhopError } from '../../shared/model/errors';
import { keepsKeys } from '../../shared/model/host';
import { dayOf, totalOf } from '../../shared/model/spending';
import { formatUsd, HOUR, MINUTE, SECOND } from '../../shared/text/quantities';
import type { SessionView } from '../../shared/view/views';
import { findTranscript } from '../agents/definition';
import { LOCAL_AGENTS } from '../agents/local';
import { fenceCommands } from '../engine/auto/fence-script';
import type { Engine, Progress } from '../engine/engine';
import type { HandoffPlan } from '../engine/handoff/plan';
import { setupFor } from '../engine/handoff/repo-terms';
import { rehearseIn } from '../engine/handoff/standby';
import { placeOf } from '../engine/sessions';
import { proveSavedKey, requireReachable } from '../engine/setup/key-proof';
import type { HostCaller } from '../hosts/connections';
import type { Consent } from '../store/consents';
import { findHost } from '../store/hosts';
import { keysChangedAt, requireKey } from '../store/keys';
import { readSpending } from '../store/ledger';
import { cacheState } from '../store/records';
import { readSettings } from '../store/settings';
import type { Lease } from './lease';
import type { OpenStandby } from './open-standby';
import { RepoWatch } from './repo-watch';
import { StandbySync } from './standby-sync';

/** The user can change an agent's mode in mid-turn, and finding that out means reading its whole transcript. */
const DESCRIBE_EVERY_MS = 15 * SECOND;
const PROVE_EVERY_MS = HOUR;
const PROVE_AGAIN_MS = 5 * MINUTE;
/** What a set-up lacked may have been installed on the host since. */
const SET_UP_AGAIN_MS = 15 * MINUTE;

export async function requireDayBudget({ home }: Engine): Promise<void> {
  const { dailyBudget } = await readSettings(home);
  const today = dayOf(Date.now());
  const spent = totalUsd(
    totalOf((await readSpending(home)).filter(({ day, automatic }) => automatic && day === today)),
  );
  if (dailyBudget !== null && spent >= dailyBudget)
    throw new LidhopError('day_budget_spent', `Automatic handoffs have spent today’s ${formatUsd(dailyBudget)}.`);
}

export async function requireFence({ home }: Engine, session: SessionView): Promise<void> {
  const gap = await LOCAL_AGENTS[session.agent].fenceGap(placeOf(session), fenceCommands(home, session.agent));
  if (gap) throw new LidhopError('fence_missing', gap);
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
  /** A setting has changed. One that is armed stays so, and counts as ready again once the rehearsal has passed. */
  isRehearsing = false;
  readonly session: SessionView;
  readonly consent: Consent;
  private readonly call: HostCaller;
  private describedAt = 0;
  private proof?: { model: string; dueAt: number; unprovenBecause: string | null };
  private setUpAt = Date.now();
  private keyAt = Date.now();

  private constructor(
    private readonly engine: Engine,
    private readonly parts: Parts,
    readonly feed: StandbySync,
  ) {
    [this.session, this.consent] = [parts.session, parts.consent];
    this.call = engine.hosts.to(parts.plan.host);
  }

  static async open(engine: Engine, parts: Parts, onChange: () => void): Promise<Standby> {
    const { plan, consent, holds, cut, record } = parts;
    const watch = await RepoWatch.start(plan.cargo, consent.seenSecrets, onChange);
    return new Standby(
      engine,
      parts,
      new StandbySync(watch, { call: engine.hosts.to(plan.host), id: record.id, holds, cut }, onChange),
    );
  }

  get isUp(): boolean {
    return this.parts.lease.state?.state === 'standby';
  }

  /** What it would take over in spite of. */
  get warnings(): string[] {
    const { setup, rehearsal } = this.parts.lease.state ?? {};
    const ending = setup?.output.split('\n').slice(-3).join(' ').slice(-300);
    return [
      setup?.ok === false && `The set-up failed, so the agent may have to install what it needs: ${ending ?? ''}`,
      this.proof?.unprovenBecause && `The key is unchecked. ${this.proof.unprovenBecause}`,
      ...(rehearsal?.warnings ?? []),
    ].filter((warning) => typeof warning === 'string');
  }

  /** Has the key tried again before the standby is next armed. */
  doubtKey(): void {
    this.proof = undefined;
  }

  /** Ends its meter. Only while the lease is at rest. */
  async stop(): Promise<void> {
    const { lease, record, plan } = this.parts;
    this.isReady = false;
    await this.feed.setWorking(false, false);
    if (!this.isUp) return;
    lease.learn(await cacheState(this.engine.home, await this.call('dismiss', { id: record.id })));
    // At once: the lid often closes when a turn ends, and its VM would then be billed for a whole deadline.
    const cloud = plan.host.kind === 'cloud' && (await this.engine.hosts.cloud(plan.host));
    if (cloud) await cloud.rest(cloud.machine(record.id));
  }

  /** The keychain can prompt, so it is read again only when the user has saved a key since. */
  private async readNewKey(): Promise<void> {
    const { plan } = this.parts;
    if ((await keysChangedAt(this.engine.home)) <= this.keyAt) return;
    plan.key = await requireKey(this.engine.home, plan.cargo.agent);
    [this.keyAt, this.describedAt, this.proof] = [Date.now(), 0, undefined];
  }

  /** With the model that the rehearsal asked for. */
  private async proveKey(): Promise<void> {
    const { plan, lease, record } = this.parts;
    const asked = lease.state?.rehearsal?.model;
    const [model, earlier] = [asked ?? plan.model, this.proof];
    if (earlier?.model === model && Date.now() < earlier.dueAt) return;
    this.proof = undefined;
    const trial = { id: record.id, agent: plan.cargo.agent, key: plan.key, model, isGuess: !asked };
    const proof = await proveSavedKey(this.engine, this.call, trial).catch((error: unknown) => {
      // Only the API's own refusal takes back what is known.
      if (isOutOfReach(error)) this.proof = earlier;
      throw error;
    });
    // An API that was reached before is having an outage, which a takeover would wait out.
    if (!earlier) requireReachable(proof);
    const { unprovenBecause } = proof;
    this.proof = { model, unprovenBecause, dueAt: Date.now() + (unprovenBecause ? PROVE_AGAIN_MS : PROVE_EVERY_MS) };
  }

  private async describe(setup: string | null): Promise<void> {
    const { plan, lease, record } = this.parts;
    const { home } = this.engine;
    const { agent, place } = plan.cargo;
    const adapter = LOCAL_AGENTS[agent];
    await requireFence(this.engine, this.session);
    const transcript = await findTranscript(adapter, place);
    const { permissions, settings: agentSettings } = await adapter.facts(place, transcript, plan.spec.permissions);
    const [branch, keepsKey] = [this.feed.branch ?? plan.spec.branch, keepsKeys(await findHost(home, plan.host.name))];
    const session = { ...plan.spec, permissions, agentSettings, branch, setup, keepsKey };
    lease.learn(await cacheState(home, await this.call('standBy', { id: record.id, session, key: plan.key })));
    this.describedAt = Date.now();
  }

  /** A set-up that is running would be in a takeover's way, so an armed standby waits for the agent's next rest. */
  private async setUp(script: string, isWorking: boolean, progress: Progress): Promise<void> {
    const { lease, record } = this.parts;
    const [key, last] = [this.feed.setupKey(script), lease.state?.setup];
    const isWorthRepeating = last?.ok === false && !isWorking && Date.now() - this.setUpAt > SET_UP_AGAIN_MS;
    if ((last?.key === key && !isWorthRepeating) || !lease.isAtRest) return;
    this.isReady = false;
    progress('the set-up is running');
    lease.learn(await cacheState(this.engine.home, await this.call('setUp', { id: record.id, script, key })));
    this.setUpAt = Date.now();
  }

  private async rehearse(progress: Progress): Promise<void> {
    const { lease, record } = this.parts;
    const onStart = (): void => {
      this.isRehearsing = true;
      progress('the takeover is being rehearsed');
    };
    try {
      lease.learn(await rehearseIn(this.call, record.id, onStart));
    } catch (error) {
      if (hasCode(error, 'protocol'))
        throw new LidhopError('warden_outdated', 'An earlier release started the standby.');
      throw error;
    } finally {
      this.isRehearsing = false;
    }
  }

  /** A warden of an earlier release can't rehearse. The next call starts one of this release, on the same files. */
  async replaceWarden(): Promise<void> {
    await this.stop();
    await this.call('retire', { id: this.parts.record.id });
  }

  /** Its VM must outlive a takeover. */
  private async readyVm(): Promise<void> {
    const { plan, lease, record } = this.parts;
    if (plan.host.kind === 'cloud')
      await (await this.engine.hosts.cloud(plan.host)).readyToArm(record.id, lease.terms.leaseMs);
  }

  /** Returns false for one that stopped while its agent was idle, which is left so. */
  async bringUpToDate(isWorking: boolean, progress: Progress): Promise<boolean> {
    const { lease, plan } = this.parts;
    const isArming = isWorking && !lease.isArmed;
    await this.feed.setWorking(isWorking, isArming);
    if (!isWorking && !this.isUp && this.describedAt > 0) return (this.isReady = false);
    await this.readNewKey();
    const script = (await setupFor(plan.cargo.repo.root))?.script ?? null;
    const isOld = this.feed.isBehind && Date.now() - this.describedAt > DESCRIBE_EVERY_MS;
    if (isArming || isOld || !this.isUp || this.describedAt === 0 || script !== lease.state?.spec.setup)
      await this.describe(script);
    if (!this.feed.sent) progress('the repo is being sent');
    if (this.feed.isBehind) await this.feed.send();
    this.feed.followWithHistory();
    if (script !== null) await this.setUp(script, isWorking, progress);
    await this.rehearse(progress);
    await this.proveKey();
    if (!lease.isArmed) await this.readyVm();
    return (this.isReady = true);
  }
}
