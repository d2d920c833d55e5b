import type { AgentName } from '../../../shared/model/agents';
import type { ModelKey } from '../../../shared/model/credential';
import { type Host, hostFacts } from '../../../shared/model/host';
import { type AuthMode, type Payment, PLATFORM_AGENT } from '../../../shared/model/payment';
import type { Preflight } from '../../../shared/protocol/calls';
import type { HandoffPreview } from '../../../shared/view/handoff-views';
import { requireKey } from '../../store/keys';
import { noop } from '../../system/async';
import type { Engine } from '../engine';
import { likelyModel, proveSavedKey, requireReachable } from '../setup/key-proof';
import { applyPreflight, preflight, requireEnforceable } from './host-fit';
import { paymentFor } from './payment';
import { agentsOf, type SessionGroup, withoutFailing } from './session-group';
import type { DescribedSessions } from './session-spec';

function oncePerAgent<T>(work: (agent: AgentName) => Promise<T>): (agent: AgentName) => Promise<T> {
  const results = new Map<AgentName, Promise<T>>();
  return (agent) => {
    const result = results.get(agent) ?? work(agent);
    results.set(agent, result);
    return result;
  };
}

/** The keys of one handoff's agents. The keychain can prompt, so each is read once. */
export class AgentKeys {
  readonly of: (agent: AgentName) => Promise<ModelKey>;
  private readonly payments = new Map<AgentName, Payment>();

  constructor(
    private readonly engine: Engine,
    private readonly auth: AuthMode | undefined,
  ) {
    this.of = oncePerAgent((agent) => requireKey(engine.home, agent, this.payments.get(agent)));
  }

  /** Call this first: it finds out who pays for each agent. */
  withoutKeyless(group: SessionGroup): Promise<SessionGroup> {
    return withoutFailing(group, async (member) => {
      this.payments.set(member.agent, await paymentFor(this.engine.home, this.auth, member, group.moving));
      await this.of(member.agent);
    });
  }

  /** The key of the agent that a platform pays for, if there is one. */
  async ofPlatform(): Promise<ModelKey | undefined> {
    return this.payments.get(PLATFORM_AGENT)?.platform && this.of(PLATFORM_AGENT).catch(noop);
  }
}

/** Whether one host can run a handoff's agents. */
export class HostCheck {
  private readonly preflight: (agent: AgentName) => Promise<Preflight>;

  constructor(
    private readonly engine: Engine,
    private readonly host: Host,
    private readonly keys: AgentKeys,
  ) {
    this.preflight = oncePerAgent(async (agent) => preflight(engine, host, agent, await keys.of(agent)));
  }

  /**
   * Returns the group without the sessions of an agent that can't run there. With one agent there is nothing to choose,
   * so the host is asked while the repo is being read, and `finish` has its answer.
   */
  async begin(group: SessionGroup): Promise<SessionGroup> {
    if (agentsOf(group.moving).length === 1) {
      this.preflight(group.moving[0].agent).catch(noop);
      return group;
    }
    const check = oncePerAgent((agent) => this.preflight(agent).then(() => this.proveKey(agent)));
    return withoutFailing(group, ({ agent }) => check(agent));
  }

  /** Adds the host's warnings to the preview, or throws. */
  async finish(preview: HandoffPreview, sessions: DescribedSessions): Promise<void> {
    requireEnforceable(this.host, preview.network);
    for (const { agent, facts } of sessions)
      applyPreflight(this.host, await this.preflight(agent), preview, { agent, version: facts.version });
    preview.warnings = [...new Set(preview.warnings)];
  }

  /** Without a standing machine, a key can be tried only once there is a sandbox. */
  private async proveKey(agent: AgentName): Promise<void> {
    const { engine, host } = this;
    if (!hostFacts(host).hasStandingMachine) return;
    const trial = { agent, key: await this.keys.of(agent), model: likelyModel(agent), isGuess: true };
    requireReachable(await proveSavedKey(engine, engine.hosts.to(host), trial));
  }
}
