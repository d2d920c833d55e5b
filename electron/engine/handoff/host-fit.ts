import type { AgentName } from '../../../shared/model/agents';
import { lifeFor, mostVmUsd, PROVIDERS, untriedCaveat } from '../../../shared/model/cloud-providers';
import type { ModelKey } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { type Host, hostFacts, keepsKeys, rateOf, requireTakesLogins, toolsOf } from '../../../shared/model/host';
import { SIZES, type Spec } from '../../../shared/model/spec';
import type { Terms } from '../../../shared/model/terms';
import type { Preflight } from '../../../shared/protocol/calls';
import { requireCapacity } from '../../../shared/rules/host-capacity';
import { isOlderVersion } from '../../../shared/rules/provisioning';
import { formatBytes, formatUsd, GIGABYTE } from '../../../shared/text/quantities';
import type { HandoffPreview } from '../../../shared/view/handoff-views';
import type { Engine } from '../engine';

// Whether a host can take a handoff, and what the user should know of it first.

/** The part of a sandbox's spec that its host decides. */
export function hostTerms(
  host: Host,
  size: Spec['size'],
): Pick<Spec, 'isolation' | 'image' | 'tools' | 'usdPerHour' | 'keepsKey'> {
  return {
    isolation: host.isolation,
    image: host.image,
    tools: toolsOf(host),
    usdPerHour: rateOf(host, size),
    keepsKey: keepsKeys(host),
  };
}

export function requireEnforceable(host: Host, { mode }: Spec['network']): void {
  if (host.isolation !== 'none' || mode === 'open') return;
  throw new LidhopError(
    'isolation_unavailable',
    `${host.name} does not isolate, so it can’t enforce the network "${mode}".`,
    'Use a host that isolates, or --network open.',
  );
}

export async function preflight(engine: Engine, host: Host, agent: AgentName, key: ModelKey): Promise<Preflight> {
  if (key.isLogin) requireTakesLogins(host);
  return engine.hosts.to(host)('preflight', { agent, isolation: host.isolation, image: host.image, key });
}

/** Adds the host's warnings to the preview, or throws. `version` is that of the agent that wrote the session. */
export function applyPreflight(
  host: Host,
  answer: Preflight,
  preview: HandoffPreview,
  { agent, version }: { agent: AgentName; version: string | null },
): void {
  const { bytes, size } = preview;
  const { freeMemory, freeDisk, sizeEnforceable, agentVersion } = answer;
  requireCapacity(freeMemory, freeDisk, bytes);
  preview.sizeEnforced = sizeEnforceable;
  if (version && isOlderVersion(agentVersion, version)) {
    preview.warnings.push(
      `${host.name} has ${agent} ${agentVersion}, older than this session’s ${version}. \`lidhop host setup\` brings it level.`,
    );
  }
  if (freeMemory < SIZES[size].gibibytes * GIGABYTE)
    preview.warnings.push(`${host.name} has ${formatBytes(freeMemory)} of memory free, less than the size ${size}.`);
  if (host.isolation === 'container' && !sizeEnforceable)
    preview.warnings.push(`The container engine on ${host.name} ignores limits, so the size is advisory.`);
}

export function cloudWarnings(host: Host | undefined, { size, deadline, budget, network }: Terms): string[] {
  const provider = host && hostFacts(host).provider;
  if (!host || !provider) return [];
  const { title, ceiling, ceilingMs, networkCaveat, caveats } = PROVIDERS[provider];
  const usdPerHour = rateOf(host, size);
  return [
    `The VM costs ${formatUsd(usdPerHour)} an hour until Lidhop sees the agent finish, or else until the deadline.`,
    'In a VM the agent could get around its budget and read any key that is there. The provider’s deadline still holds.',
    lifeFor(deadline, { budgetUsd: budget, usdPerHour }) > ceilingMs &&
      `${title} stops a VM ${ceiling}. The agent is ended just before that, even ahead of its deadline.`,
    ...caveats,
    network !== 'open' && networkCaveat,
    untriedCaveat(provider),
  ].filter((warning) => warning !== false);
}

/** Names a host that may be fallen back on, with what that would add to the bill. */
export function describeFallbackHost(host: Host, { size, deadline, budget }: Terms): string {
  const usdPerHour = rateOf(host, size);
  const { provider, outlivesSleep } = hostFacts(host);
  if (provider)
    return `${host.name} (up to ${formatUsd(mostVmUsd(deadline, { budgetUsd: budget, usdPerHour }))} for its VM)`;
  if (!outlivesSleep) return `${host.name} (this machine)`;
  if (host.isolation === 'none') return `${host.name} (not isolated)`;
  return usdPerHour > 0 ? `${host.name} (${formatUsd(usdPerHour)} an hour)` : host.name;
}
