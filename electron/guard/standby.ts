import { hasCode, isOutOfReach, LidhopError } from '../../shared/model/errors';
import { keepsKeys } from '../../shared/model/host';
import type { WardenState } from '../../shared/model/warden-state';
import { HOUR, MINUTE, SECOND } from '../../shared/text/quantities';
import type { SessionView } from '../../shared/view/handoff-views';
import { AGENT_DEFINITIONS } from '../agents/registry';
import type { Engine, Progress } from '../engine/engine';
import type { FileWatchers } from '../engine/file-watchers';
import type { HandoffPlan } from '../engine/handoff/plan';
import { setupFor } from '../engine/handoff/repo-terms';
import { rehearseIn } from '../engine/handoff/standby';
import { proveSavedKey, requireReachable } from '../engine/setup/key-proof';
import type { HostCaller } from '../hosts';
import { cacheState } from '../store/cached-state';
import type { Consent } from '../store/consents';
import { findHost } from '../store/hosts';
import { keysChangedAt, requireKey } from '../store/keys';
import type { Lease } from './lease';
import type { StandbySandbox } from './open-standby';
import { requireFence } from './preconditions';
import { RepoWatch } from './repo-watch';
import { StandbySync } from './standby-sync';

/** The user can change an agent's mode in mid-turn, and finding that out means reading its whole transcript. */
const DESCRIBE_EVERY_MS = 15 * SECOND;
const PROVE_KEY_EVERY_MS = HOUR;
const RETRY_UNPROVEN_KEY_MS = 5 * MINUTE;
/** A failed set-up is run again after this long, since what it lacked may have been installed on the host. */
const RETRY_SETUP_MS = 15 * MINUTE;

interface StandbyParts extends StandbySandbox {
  session: SessionView;
  consent: Consent;
  plan: HandoffPlan;
  lease: Lease;
}

/** One session's standby, and everything that must be true of it before it is armed. */
export class Standby {
  /** The standby could take over now. */
  isReady = false;
  /** A changed setting is being rehearsed. An armed standby stays armed, but shows as ready only once that has passed. */
  isRehearsing = false;
  private readonly call: HostCaller;
  /** When the warden was last sent the session's settings. Undefined if they have to be sent before anything else. */
  private describedAt?: number;
  private keyProof?: { model: string; expiresAt: number; unprovenBecause: string | null };
  private setUpAt: number;
  private keyReadAt: number;

  private constructor(
    private readonly engine: Engine,
    private readonly parts: StandbyParts,
    readonly sync: StandbySync,
  ) {
    this.call = engine.hosts.to(parts.plan.host);
    this.setUpAt = engine.clock.now();
    this.keyReadAt = engine.clock.now();
  }

  static async open(
    engine: Engine,
    parts: StandbyParts,
    fileWatchers: FileWatchers,
    onChange: () => void,
  ): Promise<Standby> {
    const { plan, consent, base, boundary, record } = parts;
    const { clock } = engine;
    const watch = await RepoWatch.start(plan.contents, {
      approvedSecrets: consent.seenSecrets,
      clock,
      fileWatchers,
      onChange,
    });
    const target = { call: engine.hosts.to(plan.host), id: record.id, base, boundary };
    return new Standby(engine, parts, new StandbySync(watch, target, clock, onChange));
  }

  get session(): SessionView {
    return this.parts.session;
  }

  private get isUp(): boolean {
    return this.parts.lease.state?.state === 'standby';
  }

  /** Problems that would not stop a takeover. */
  get warnings(): string[] {
    const { setup, rehearsal } = this.parts.lease.state ?? {};
    const warnings: string[] = [];
    if (setup?.ok === false) {
      const lastLines = setup.output.split('\n').slice(-3).join(' ').slice(-300);
      warnings.push(`The set-up failed, so the agent may have to install what it needs: ${lastLines}`);
    }
    if (this.keyProof?.unprovenBecause) warnings.push(`The key is unchecked. ${this.keyProof.unprovenBecause}`);
    return [...warnings, ...(rehearsal?.warnings ?? [])];
  }

  /** Whether the standby was opened for this session, under this very consent. */
  isFor(session: SessionView | undefined, consent: Consent | undefined): boolean {
    return this.parts.session.id === session?.id && this.parts.consent.at === consent?.at;
  }

  /** The key is then tried again before the standby is next armed. */
  forgetKeyProof(): void {
    this.keyProof = undefined;
  }

  /** Returns false if the standby has stopped and its agent is idle. It is then left stopped. */
  async bringUpToDate(isWorking: boolean, progress: Progress): Promise<boolean> {
    const { lease, plan } = this.parts;
    const { sync } = this;
    const isArming = isWorking && !lease.isArmed;
    await sync.setWorking(isWorking, isArming);
    if (!isWorking && !this.isUp && this.describedAt !== undefined) {
      this.isReady = false;
      return false;
    }
    await this.readKeyIfChanged();
    const script = (await setupFor(plan.contents.repo.root))?.script ?? null;
    if (isArming || !this.isUp || this.isDescriptionOld || script !== lease.state?.spec.setup)
      await this.describeSession(script);
    if (!sync.sent) progress('the repo is being sent');
    if (sync.isBehind) await sync.send();
    sync.startSendingHistory();
    if (script !== null) await this.setUp(script, isWorking, progress);
    await this.rehearse(progress);
    await this.proveKey();
    if (!lease.isArmed) await this.readyHost();
    this.isReady = true;
    return true;
  }

  /** Stops the sandbox, and with it its cost. Call this only while the lease is released. */
  async stop(): Promise<void> {
    const { record, plan } = this.parts;
    this.isReady = false;
    await this.sync.setWorking(false, false);
    if (!this.isUp) return;
    await this.noteState(await this.call('dismiss', { id: record.id }));
    // This can't wait: the lid often closes when a turn ends, and a cloud's VM would then be billed for a whole deadline.
    await (await this.engine.hosts.driver(plan.host)).stopIfIdle(record.id);
  }

  /** A warden of an earlier release can't rehearse. The next call starts one of this release, on the same files. */
  async replaceWarden(): Promise<void> {
    await this.stop();
    await this.call('retire', { id: this.parts.record.id });
  }

  private get isDescriptionOld(): boolean {
    if (this.describedAt === undefined) return true;
    return this.sync.isBehind && this.engine.clock.now() - this.describedAt > DESCRIBE_EVERY_MS;
  }

  private async noteState(state: WardenState): Promise<void> {
    this.parts.lease.noteState(await cacheState(this.engine.home, state));
  }

  /** The keychain can prompt, so it is read again only when the user has saved a key since. */
  private async readKeyIfChanged(): Promise<void> {
    const { plan } = this.parts;
    if ((await keysChangedAt(this.engine.home)) <= this.keyReadAt) return;
    plan.key = await requireKey(this.engine.home, plan.contents.agent);
    this.keyReadAt = this.engine.clock.now();
    this.describedAt = undefined;
    this.keyProof = undefined;
  }

  /** Tries the key from the host, with the model that the agent asked for in the rehearsal. */
  private async proveKey(): Promise<void> {
    const { plan, lease, record } = this.parts;
    const { clock } = this.engine;
    const rehearsedModel = lease.state?.rehearsal?.model;
    const model = rehearsedModel ?? plan.model;
    const earlier = this.keyProof;
    if (earlier?.model === model && clock.now() < earlier.expiresAt) return;
    this.keyProof = undefined;
    const trial = { id: record.id, agent: plan.contents.agent, key: plan.key, model, isGuess: !rehearsedModel };
    const proof = await proveSavedKey(this.engine, this.call, trial).catch((error: unknown) => {
      // A host that can't be reached says nothing about the key. Only the API's own refusal does.
      if (isOutOfReach(error)) this.keyProof = earlier;
      throw error;
    });
    // An API that was reached before is having an outage, which a takeover would wait out.
    if (!earlier) requireReachable(proof);
    const { unprovenBecause } = proof;
    const expiresAt = clock.now() + (unprovenBecause ? RETRY_UNPROVEN_KEY_MS : PROVE_KEY_EVERY_MS);
    this.keyProof = { model, unprovenBecause, expiresAt };
  }

  /** Sends the warden the session's present settings and the key. That also starts a stopped standby. */
  private async describeSession(setup: string | null): Promise<void> {
    const { plan, record } = this.parts;
    const { agent, place } = plan.contents;
    await requireFence(this.engine, this.session);
    const { permissions, settings: agentSettings } = await AGENT_DEFINITIONS[agent].readFacts(
      place,
      plan.spec.permissions,
    );
    const branch = this.sync.branch ?? plan.spec.branch;
    const keepsKey = keepsKeys(await findHost(this.engine.home, plan.host.name));
    const session = { ...plan.spec, permissions, agentSettings, branch, setup, keepsKey };
    await this.noteState(await this.call('standBy', { id: record.id, session, key: plan.key }));
    this.describedAt = this.engine.clock.now();
  }

  /** A running set-up would be in a takeover's way, so an armed standby puts it off until the agent is next idle. */
  private async setUp(script: string, isWorking: boolean, progress: Progress): Promise<void> {
    const { lease, record } = this.parts;
    const { clock } = this.engine;
    const key = this.sync.setupKey(script);
    const last = lease.state?.setup;
    const isWorthRepeating = last?.ok === false && !isWorking && clock.now() - this.setUpAt > RETRY_SETUP_MS;
    if ((last?.key === key && !isWorthRepeating) || !lease.isReleased) return;
    this.isReady = false;
    progress('the set-up is running');
    await this.noteState(await this.call('setUp', { id: record.id, script, key }));
    this.setUpAt = clock.now();
  }

  private async rehearse(progress: Progress): Promise<void> {
    const { lease, record } = this.parts;
    const onStart = (): void => {
      this.isRehearsing = true;
      progress('the takeover is being rehearsed');
    };
    try {
      lease.noteState(await rehearseIn(this.call, record.id, onStart));
    } catch (error) {
      if (hasCode(error, 'protocol'))
        throw new LidhopError('warden_outdated', 'An earlier release started the standby.');
      throw error;
    } finally {
      this.isRehearsing = false;
    }
  }

  /** Where a host limits a sandbox's lifetime, as a cloud does, enough of it must be left for a takeover. */
  private async readyHost(): Promise<void> {
    const { plan, lease, record } = this.parts;
    await (await this.engine.hosts.driver(plan.host)).readyToArm(record.id, lease.terms.leaseMs);
  }
}
