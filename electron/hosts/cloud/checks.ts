import { PROVIDERS, untriedCaveat } from '../../../shared/model/cloud-providers';
import type { CloudHost } from '../../../shared/model/host';
import type { Check } from '../../../shared/protocol/calls';
import { formatUsd, listSome } from '../../../shared/text/quantities';
import type { Provider } from './provider';

/** Checks the tools and the sign-in. This starts no VM, and so costs nothing. */
export async function checkAccount(host: CloudHost, provider: Provider): Promise<Check[]> {
  const facts = PROVIDERS[host.provider];
  const tools = await provider.check();
  if (tools.some(({ status }) => status === 'fail')) return tools;
  const vms = await provider.list([]);
  const billed = vms.filter(({ status }) => status === 'running' || status === 'changing');
  const rate = formatUsd(billed.reduce((sum, { size }) => sum + facts.rate(size), 0));
  const billedIds = billed.map(({ id }) => id);
  const running = billed.length > 0 ? `${listSome(billedIds, 10)} running, at ${rate} an hour` : 'none running';
  return [
    ...tools,
    { name: 'account', status: 'ok', detail: 'signed in' },
    { name: 'VMs', status: 'ok', detail: `${vms.length} of Lidhop’s; ${running}` },
    { name: 'sizes', status: 'ok', detail: `a VM each; small costs ${formatUsd(facts.rate('small'))} an hour` },
    { name: 'provider', status: 'warn', detail: untriedCaveat(host.provider) },
  ];
}
