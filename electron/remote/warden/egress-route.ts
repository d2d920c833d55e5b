// Where a sandbox's connection may go, and by which way.
import ipaddr from 'ipaddr.js';
import { type Egress, isAddress, mayConnect, mayConnectByName, mayResolve } from '../../../shared/model/network-policy';
import { SECOND } from '../../../shared/text/quantities';
import { finishesWithin, noop } from '../../system/async';
import type { HostNetwork } from './host-network';

/** Behind a proxy, a host's DNS may never answer for a public name. */
const LOOKUP_BEHIND_PROXY_MS = 2 * SECOND;
const WEB_PORTS = [80, 443];

/** `host` is as `normalHost` spells it. */
export interface Destination {
  host: string;
  port: number;
  isPlainHttp: boolean;
  /** The sandbox says that this is an agent's own update or telemetry call. That changes no decision. */
  isOwnCall?: boolean;
}

/** One way to a destination: to an address, or by name through the host's own proxy. */
export type Route = ({ address: string; proxy?: undefined } | { proxy: URL }) & {
  isAllowed: (egress: Egress) => boolean;
};

async function addressesIfKnown(network: HostNetwork, name: string): Promise<string[]> {
  let known: string[] = [];
  // A failure is the usual case on such a host.
  const asking = network.addressesOf(name).then((addresses) => (known = addresses), noop);
  await finishesWithin(asking, LOOKUP_BEHIND_PROXY_MS);
  return known;
}

/** The proxy's loopback is not the host's. And on the host, a database client would reach an internal server directly. */
function bypassesProxy(address: string, { port, isPlainHttp }: Destination): boolean {
  const range = ipaddr.process(address).range();
  return range === 'loopback' || (range !== 'unicast' && !isPlainHttp && !WEB_PORTS.includes(port));
}

/** The ways to try, in order. The caller leaves out those that the policy doesn't allow by then. */
export async function routesTo(network: HostNetwork, egress: Egress, destination: Destination): Promise<Route[]> {
  const { host, port, isPlainHttp } = destination;
  if (!mayResolve(egress, host, port)) return [];
  const proxy = await network.proxyFor(host, port, isPlainHttp);
  const addresses = isAddress(host)
    ? [host]
    : await (proxy ? addressesIfKnown(network, host) : network.addressesOf(host));
  const direct = addresses.map((address) => ({
    address,
    isAllowed: (now: Egress) => mayConnect(now, host, address, port),
  }));
  if (!proxy) return direct;
  if (addresses.length === 0) return [{ proxy, isAllowed: (now) => mayConnectByName(now, host, port) }];
  if (addresses.every((address) => bypassesProxy(address, destination))) return direct;
  // The proxy chooses among the addresses.
  return [{ proxy, isAllowed: (now) => direct.every(({ isAllowed }) => isAllowed(now)) }];
}
