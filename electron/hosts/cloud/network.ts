import { isDeepStrictEqual } from 'node:util';
import { LidhopError } from '../../../shared/model/errors';
import {
  type AllowRule,
  mayResolve,
  type NetworkPolicy,
  ruleForUrl,
  rulesOf,
} from '../../../shared/model/network-policy';
import { SECOND } from '../../../shared/text/quantities';
import { sleep } from '../../system/clock';
import type { AllowedHosts } from './provider';
import type { SandboxVm } from './sandbox-vm';
import { runInVm } from './vm-link';

/** Hosts that exist and that no policy is likely to allow. */
const CANARIES = ['example.com', 'example.org', 'example.net'];
const CANARY_TRIES = 3;

/** The warden is behind the provider's firewall too, so the model APIs are among the rules. */
export function allowedHostsOf({ mode, allow }: NetworkPolicy, ...modelUrls: string[]): AllowedHosts {
  if (mode === 'open') return null;
  return [...modelUrls.map(ruleForUrl), ...rulesOf({ allow })].filter(
    ({ host }) => !/^(?:localhost|127\.[\d.]+|::1)$/.test(host),
  );
}

/** An account's own rules can let everything out, whatever the VM's say. So a host that isn't allowed is tried. */
async function requireClosed(vm: SandboxVm, rules: AllowRule[]): Promise<void> {
  const { context, provider, host } = vm;
  const canary = CANARIES.find((name) => !mayResolve({ mode: 'allowlist', rules, ownAddresses: [] }, name, 80));
  if (!canary) return;
  const shell = provider.shellOf({ ...(await vm.lastListed()), status: 'running' });
  for (let tries = 0; tries < CANARY_TRIES; tries++) {
    // A new rule takes a moment to hold.
    await sleep(context.clock, tries * SECOND);
    if ((await runInVm(context, shell, `curl -fsS -m 4 -o /dev/null http://${canary}`)) !== null) return;
  }
  throw new LidhopError(
    'isolation_unavailable',
    `The VM can still reach ${canary}, so ${host.name} does not enforce this network policy.`,
    'Make the account’s own network policy deny by default, or use --network open.',
  );
}

/**
 * Changes the VM's firewall. Both the old and the new list are on record until the change has been verified. `assumed`
 * is what a VM that another computer made is taken to allow now.
 */
export async function applyAllowedHosts(
  vm: SandboxVm,
  allowed: AllowedHosts,
  assumed: AllowedHosts = null,
): Promise<void> {
  const { reaches } = await vm.record();
  const earlier = reaches.length > 0 ? reaches : [assumed];
  if (isDeepStrictEqual(earlier, [allowed])) return;
  await vm.files.patch({ reaches: [...earlier, allowed] });
  await vm.provider.setNetwork(await vm.lastListed(), allowed, earlier);
  if (allowed) await requireClosed(vm, allowed);
  await vm.files.patch({ reaches: [allowed] });
}
