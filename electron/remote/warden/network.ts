import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { type AllowRule, type NetworkPolicy, parseAllowRule, REGISTRIES } from '../../../shared/model/network-policy';
import { isOnPlan } from '../../../shared/model/payment';
import { agentsOf, isWardenOutside, type Spec } from '../../../shared/model/spec';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { logIgnored } from '../../system/debug-log';
import { hostsFile, planForwards } from './forwards';
import { hostRegistries } from './registries';
import type { SandboxProcess } from './sandbox-process';
import type { LockedWarden, Warden } from './warden';

/** The model is always in reach. On a plan, the agent calls it itself. */
const vendorRules = (spec: Spec): AllowRule[] =>
  (isOnPlan(spec) ? agentsOf(spec) : []).flatMap((agent) =>
    AGENT_DEFINITIONS[agent].login.hosts.map((host) => ({ host, port: 443 })),
  );

/** Puts the sandbox's network policy into force, at the proxy first. */
export async function applyNetwork(warden: Warden): Promise<void> {
  const { network, isolation } = warden.state.spec;
  if (!isWardenOutside(isolation)) return;
  const registries = network.allow.includes(REGISTRIES) ? await hostRegistries() : undefined;
  const rules = [
    ...network.allow.filter((rule) => rule !== REGISTRIES).map(parseAllowRule),
    ...(registries?.rules ?? []),
  ];
  const toVendors = vendorRules(warden.state.spec);
  const mode = network.mode === 'none' && toVendors.length > 0 ? 'allowlist' : network.mode;
  warden.processes.egress?.setPolicy({ mode, rules: [...rules, ...toVendors] });
  if (!warden.sandbox || warden.state.state === 'paused') return;

  const planned = planForwards(rules);
  const { npmrc = '', variables = {} } = registries ?? {};
  const isRedirected = warden.state.plainTcp ?? false;
  const listening = await warden.sandbox.keeper('forward', { forwards: planned, isRedirected, npmrc, variables });
  const forwards = planned.filter((_, position) => listening[position]);
  // The file is written in place, not replaced, because the sandbox has it mounted.
  await writeFile(join(warden.paths.etc, 'hosts'), hostsFile(isRedirected ? [] : forwards));
  warden.apply({ type: 'forwardsOpened', forwards });
}

/** For a sandbox that has just started, and has run nothing yet. One that can't be redirected still has the proxy. */
export async function openNetwork(warden: Warden, { keeper, redirect }: SandboxProcess): Promise<void> {
  if (redirect) {
    const plainTcp = await redirect(await keeper('listenForRedirects', {})).then(
      () => true,
      logIgnored('give the sandbox DNS and plain TCP'),
    );
    warden.apply({ type: 'redirectTried', plainTcp: plainTcp ?? false });
  }
  await applyNetwork(warden);
}

export async function changeNetwork(warden: LockedWarden, network: NetworkPolicy): Promise<void> {
  if (warden.state.spec.isolation === 'none') {
    throw new LidhopError(
      'isolation_unavailable',
      'A sandbox without isolation has no network policy.',
      'Use a host with bubblewrap.',
    );
  }
  warden.apply({ type: 'networkChanged', network });
  await applyNetwork(warden);
}
