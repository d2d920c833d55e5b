import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseAllowRule, REGISTRIES } from '../../../shared/model/network-policy';
import { isWardenOutside } from '../../../shared/model/spec';
import { hostsFile, planForwards } from './forwards';
import { hostRegistries } from './registries';
import type { Warden } from './warden';

const MOST_DENIALS = 50;

export function noteDenied(warden: Warden, host: string, port: number): void {
  const earlier = warden.state.denied.find((denial) => denial.host === host && denial.port === port);
  const others = warden.state.denied.filter((denial) => denial !== earlier);
  warden.record.update({
    denied: [...others, { host, port, count: (earlier?.count ?? 0) + 1, at: Date.now() }].slice(-MOST_DENIALS),
  });
}

/** Puts the sandbox's network policy into force, at the proxy first. */
export async function applyNetwork(warden: Warden): Promise<void> {
  const { network, isolation } = warden.state.spec;
  if (!isWardenOutside(isolation)) return;
  const registries = network.allow.includes(REGISTRIES) ? await hostRegistries() : undefined;
  const rules = [
    ...network.allow.filter((rule) => rule !== REGISTRIES).map(parseAllowRule),
    ...(registries?.rules ?? []),
  ];
  warden.egress?.setPolicy({ mode: network.mode, rules });
  if (!warden.box || warden.state.state === 'paused') return;

  const planned = planForwards(rules);
  const { npmrc = '', variables = {} } = registries ?? {};
  const listening = await warden.box.keeper('forward', { forwards: planned, npmrc, variables });
  const forwards = planned.filter((_, position) => listening[position]);
  // In place: the sandbox has this very file mounted.
  await writeFile(join(warden.paths.etc, 'hosts'), hostsFile(forwards));
  warden.record.update({ forwards });
}
