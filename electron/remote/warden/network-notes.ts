import { formatAllowRule, isAddress } from '../../../shared/model/network-policy';
import { isWardenOutside } from '../../../shared/model/spec';
import type { WardenState } from '../../../shared/model/warden-state';
import { listSome } from '../../../shared/text/quantities';

const PLAIN_TCP =
  'Any program can connect over TCP; UDP and ping don’t work. Names resolve to stand-in addresses, and a connection that is denied or can’t be made opens and is then reset, so an open port proves nothing.';
const PROXY_ONLY = 'Programs must use the proxy in HTTP_PROXY: there is no DNS, and no git over SSH.';

/** What the agent is told of its network. */
export function networkNotes({
  spec: { network, isolation },
  forwards,
  plainTcp,
}: Pick<WardenState, 'spec' | 'forwards'> & { plainTcp?: boolean }): string[] {
  if (isolation === 'none') return [];
  const allowed = listSome(network.allow, 30);
  if (network.mode !== 'open' && !allowed) return ['There is no network.'];
  const summary =
    network.mode === 'open'
      ? `The public internet${allowed && ` and ${allowed}`} can be reached.`
      : `Only these hosts can be reached: ${allowed}.`;
  if (!isWardenOutside(isolation)) return [summary];
  // Only IPv4 is redirected.
  const moved = forwards.filter(
    ({ host, address }) => isAddress(host) && host !== address && (!plainTcp || host.includes(':')),
  );
  return [
    summary,
    plainTcp ? PLAIN_TCP : PROXY_ONLY,
    ...moved.map(
      (forward) => `For plain TCP to ${formatAllowRule(forward)}, connect to ${forward.address}:${forward.port}.`,
    ),
  ];
}
