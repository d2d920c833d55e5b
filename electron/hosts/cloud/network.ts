import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import {
  type AllowRule,
  mayResolve,
  type NetworkPolicy,
  parseAllowRule,
  PUBLIC_REGISTRIES,
  REGISTRIES,
  ruleForUrl,
} from '../../../shared/model/network-policy';
import { SECOND } from '../../../shared/text/quantities';
import { MODEL_APIS } from '../../models/model-apis';
import type { AllowedHosts } from './provider';
import type { SandboxVm } from './sandbox-vm';
import { runInVm } from './vm-link';

const CANARIES = ['example.com', 'example.org', 'example.net'];
const CANARY_TRIES = 3;

/** The warden is behind the provider's firewall too, so the model API is one of the rules. */
export function reachOf({ mode, allow }: NetworkPolicy, agent: AgentName, baseUrl: string | null): AllowedHosts {
  if (mode === 'open') return null;
  const model = ruleForUrl(baseUrl ?? MODEL_APIS[agent].defaultBaseUrl);
  const named = allow.flatMap((rule) =>
    rule === REGISTRIES ? Object.values(PUBLIC_REGISTRIES).flat().map(ruleForUrl) : parseAllowRule(rule),
  );
  return [model, ...named].filter(({ host }) => !/^(?:localhost|127\.[\d.]+|::1)$/.test(host));
}

/** An account's own rules can let everything out, whatever the VM's say. So a host that isn't allowed is tried. */
async function requireClosed(machine: SandboxVm, rules: AllowRule[]): Promise<void> {
  const { context, provider, host } = machine;
  const canary = CANARIES.find((name) => !mayResolve({ mode: 'allowlist', rules, ownAddresses: [] }, name, 80));
  if (!canary) return;
  const shell = provider.shellOf({ ...(await machine.known()), status: 'running' });
  for (let tries = 0; tries < CANARY_TRIES; tries++) {
    // A new rule takes a moment to hold.
    await sleep(tries * SECOND);
    if ((await runInVm(context, shell, `curl -fsS -m 4 -o /dev/null http://${canary}`)) !== null) return;
  }
  throw new LidhopError(
    'isolation_unavailable',
    `The VM can still reach ${canary}, so ${host.name} does not enforce this network policy.`,
    'Make the account’s own network policy deny by default, or use --network open.',
  );
}

/** `assumed` is what a VM that this computer didn't make is taken to have now. */
export async function applyReach(machine: SandboxVm, reach: AllowedHosts, assumed: AllowedHosts = null): Promise<void> {
  const { reaches } = await machine.note();
  const earlier = reaches.length > 0 ? reaches : [assumed];
  if (isDeepStrictEqual(earlier, [reach])) return;
  await machine.files.patch({ reaches: [...earlier, reach] });
  await machine.provider.setNetwork(await machine.known(), reach, earlier);
  if (reach) await requireClosed(machine, reach);
  await machine.files.patch({ reaches: [reach] });
}
