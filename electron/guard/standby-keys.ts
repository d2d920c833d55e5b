import { type AgentName, FORGE_KEY } from '../../shared/model/agents';
import type { ModelKey } from '../../shared/model/credential';
import { isOutOfReach } from '../../shared/model/errors';
import type { Host } from '../../shared/model/host';
import { type Payment, PLATFORM_AGENT } from '../../shared/model/payment';
import { HOUR, MINUTE } from '../../shared/text/quantities';
import type { Engine } from '../engine/engine';
import type { SessionToMove } from '../engine/handoff/contents';
import { preflight } from '../engine/handoff/host-fit';
import { paymentFor } from '../engine/handoff/payment';
import type { HandoffPlan } from '../engine/handoff/plan';
import { type KeyTrial, proveSavedKey, requireReachable } from '../engine/setup/key-proof';
import { forgeTokenFor, keysChangedAt, requireKey } from '../store/keys';

const PROVE_EVERY_MS = HOUR;
const RETRY_UNPROVEN_MS = 5 * MINUTE;

/** The keys of a standby's agents, and whether each was seen to work from its host. */
export class StandbyKeys {
  private readonly keys = new Map<AgentName | typeof FORGE_KEY, ModelKey | undefined>();
  private readonly proofs = new Map<AgentName, { model: string; expiresAt: number; unprovenBecause: string | null }>();
  /** The agents that the host was seen to have. */
  private readonly runnable = new Set<AgentName>();
  private readonly host: Host;
  private readonly spec: HandoffPlan['spec'];
  private readAt: number;
  /** The platform that the key of `PLATFORM_AGENT` is for. */
  private platform: Payment['platform'];

  constructor(
    private readonly engine: Engine,
    { host, spec, keys }: HandoffPlan,
  ) {
    this.host = host;
    this.spec = spec;
    this.platform = spec.platform;
    this.keys.set(spec.agent, keys.key).set(FORGE_KEY, keys.otherKeys[FORGE_KEY]);
    this.runnable.add(spec.agent);
    this.readAt = engine.clock.now();
  }

  /** Returns whether the user has saved a key since the keys were read. */
  async forgetIfChanged(): Promise<boolean> {
    if ((await keysChangedAt(this.engine.home)) <= this.readAt) return false;
    this.readAt = this.engine.clock.now();
    this.keys.clear();
    this.forgetProofs();
    return true;
  }

  forgetProofs(): void {
    this.proofs.clear();
  }

  /** As `of`, for a session that may have run on another platform than the ones before it. */
  async admit(session: SessionToMove, all: readonly SessionToMove[]): Promise<void> {
    const { agent } = session;
    const { platform } = await paymentFor(this.engine.home, this.spec.auth, session, all);
    if (agent === PLATFORM_AGENT && platform?.name !== this.platform?.name) {
      this.platform = platform;
      this.keys.delete(agent);
      this.proofs.delete(agent);
    }
    await this.of(agent);
  }

  /** Fails unless the agent has a key, and the host has the agent. */
  async of(agent: AgentName): Promise<ModelKey> {
    const key =
      this.keys.get(agent) ??
      (await requireKey(this.engine.home, agent, { auth: this.spec.auth, platform: this.platform }));
    this.keys.set(agent, key);
    if (!this.runnable.has(agent)) await preflight(this.engine, this.host, agent, key);
    this.runnable.add(agent);
    return key;
  }

  async forgeToken(): Promise<ModelKey | undefined> {
    if (!this.keys.has(FORGE_KEY)) this.keys.set(FORGE_KEY, await forgeTokenFor(this.engine.home, this.spec));
    return this.keys.get(FORGE_KEY);
  }

  whyUnproven(agent: AgentName): string | null {
    return this.proofs.get(agent)?.unprovenBecause ?? null;
  }

  /** Tries a key from the host, unless it was tried lately. */
  async prove(trial: Omit<KeyTrial, 'key'>): Promise<void> {
    const { engine } = this;
    const { agent, model } = trial;
    const earlier = this.proofs.get(agent);
    if (earlier?.model === model && engine.clock.now() < earlier.expiresAt) return;
    const key = await this.of(agent);
    this.proofs.delete(agent);
    const proof = await proveSavedKey(engine, engine.hosts.to(this.host), { ...trial, key }).catch((error: unknown) => {
      // A host that can't be reached says nothing about the key. Only the API's own refusal does.
      if (earlier && isOutOfReach(error)) this.proofs.set(agent, earlier);
      throw error;
    });
    // An API that was reached before is having an outage, which a takeover would wait out.
    if (!earlier) requireReachable(proof);
    const { unprovenBecause } = proof;
    const expiresAt = engine.clock.now() + (unprovenBecause ? RETRY_UNPROVEN_MS : PROVE_EVERY_MS);
    this.proofs.set(agent, { model, unprovenBecause, expiresAt });
  }
}
