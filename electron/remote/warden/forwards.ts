import { type AllowRule, isAddress } from '../../../shared/model/network-policy';
import type { Forward } from '../../../shared/model/warden-state';
import { FORWARD_PREFIX } from '../../../shared/protocol/network';

const isLoopback = (host: string): boolean => host === '::1' || (isAddress(host) && host.startsWith('127.'));

/**
 * Gives each allowed `HOST:PORT` an address on the sandbox's own loopback. That is how the host's `localhost` is reached,
 * and the only plain TCP where connections can't be redirected. There a name is pointed at its address in /etc/hosts.
 */
export function planForwards(rules: readonly AllowRule[]): Forward[] {
  const hosts = [...new Set(rules.map((rule) => rule.host))];
  const addressOf = (host: string): string => {
    if (host === 'localhost') return '127.0.0.1';
    if (isLoopback(host)) return host;
    const number = hosts.indexOf(host);
    return [...FORWARD_PREFIX, Math.floor(number / 250), (number % 250) + 1].join('.');
  };
  // Only root may listen on the ports below 1024. Their clients, mostly HTTP ones, use the proxy.
  return rules.flatMap(({ host, port }) =>
    port === null || port < 1024 || host.startsWith('*') ? [] : [{ host, port, address: addressOf(host) }],
  );
}

export function hostsFile(forwards: readonly Forward[]): string {
  const named = forwards
    .filter(({ host }) => !isAddress(host) && host !== 'localhost')
    .map(({ address, host }) => `${address} ${host}\n`);
  return ['127.0.0.1 localhost sandbox\n', ...new Set(named)].join('');
}
