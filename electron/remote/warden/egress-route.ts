// Where a sandbox's connection may go, and by which way.
import { lookup } from 'node:dns/promises';
import ipaddr from 'ipaddr.js';
import { hasCode } from '../../../shared/model/errors';
import {
  type Egress,
  isAddress,
  isName,
  mayConnect,
  mayConnectByName,
  mayResolve,
} from '../../../shared/model/network-policy';
import { SECOND } from '../../../shared/text/quantities';
import { finishesWithin, noop } from '../../system/async';
import { proxyFor } from '../../system/proxy';

/** Behind a proxy, a host's DNS may never answer for a public name. */
const LOOKUP_BEHIND_PROXY_MS = 2 * SECOND;
const MOST_LOOKUPS = 128;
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

/** What routing needs of the host. */
export interface HostNetwork {
  addressesOf(name: string): Promise<string[]>;
  proxyFor: typeof proxyFor;
}

/** A lookup can't be cancelled, so those for one name are shared, and only so many may be under way. */
export function hostNetwork(): HostNetwork {
  const pending = new Map<string, Promise<string[]>>();
  return {
    proxyFor,
    addressesOf(name) {
      const earlier = pending.get(name);
      if (earlier) return earlier;
      if (pending.size >= MOST_LOOKUPS) return Promise.reject(new Error('too many names are being looked up.'));
      const addresses = lookup(name, { all: true })
        .then((found) => found.sort((a, b) => a.family - b.family).map(({ address }) => address))
        .finally(() => pending.delete(name));
      pending.set(name, addresses);
      return addresses;
    },
  };
}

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

/**
 * Whether a name is to resolve in the sandbox. One that the policy can't allow does, without being looked up: the denial
 * comes with the connection, when its port is known.
 */
export async function resolvesInSandbox(network: HostNetwork, egress: Egress, name: string): Promise<boolean> {
  if (!isName(name)) return false;
  if (!mayResolve(egress, name, null) || (await network.proxyFor(name, 443))) return true;
  try {
    await network.addressesOf(name);
    return true;
  } catch (error) {
    if (hasCode(error, 'ENOTFOUND', 'ENODATA')) return false;
    throw error;
  }
}
