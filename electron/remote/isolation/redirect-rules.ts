import { FORWARD_PREFIX, NAME_SERVER, REDIRECT_PREFIX, type RedirectPorts } from '../../../shared/protocol/network';
import {
  bigEndian16,
  localDefaultRoute,
  loopbackAddress,
  natTable,
  type NetlinkRequest,
  nft,
  PROTOCOLS,
  tcpRoutingRule,
} from './netlink';

const ROUTING_TABLE = 100;
const DNS_PORT = 53;

const addressBytes = (address: string): Buffer => Buffer.from(address.split('.').map(Number));
const LOCALHOST = addressBytes('127.0.0.1');

const isProtocol = (protocol: number): Buffer[] => [nft.loadProtocol, nft.equals(Buffer.from([protocol]))];
const isTo = (prefix: ArrayLike<number>): Buffer[] => [
  nft.loadDestination(prefix.length),
  nft.equals(Buffer.from(Array.from(prefix))),
];

/**
 * Sends a network namespace's DNS queries, and its TCP to anything but its own loopback, to the keeper's two ports.
 *
 * Node can't ask a socket for its original destination, so the rules put that in the two addresses that it can read:
 * the port in the local one, and the address in the remote one.
 */
export function redirectRules(ports: RedirectPorts): NetlinkRequest[] {
  const toKeeper = [
    nft.loadPorts,
    nft.maskAndXor(Buffer.from([0, 0, 255, 255]), Buffer.from([...REDIRECT_PREFIX, 0, 0])),
    nft.dnat(ports.tcp),
  ];
  const isTcp = isProtocol(PROTOCOLS.tcp);
  const isOutside = [nft.loadDestination(1), nft.differs(LOCALHOST.subarray(0, 1))];
  const isDns = [...isProtocol(PROTOCOLS.udp), nft.loadDestinationPort, nft.equals(bigEndian16(DNS_PORT))];
  return [
    natTable('lidhop', {
      output: [
        [...isTcp, ...isOutside, ...toKeeper],
        [...isTcp, ...isTo(FORWARD_PREFIX), ...toKeeper],
        [...isDns, ...isTo(addressBytes(NAME_SERVER)), nft.load(LOCALHOST), nft.dnat(ports.dns)],
      ],
      postrouting: [[...isTcp, ...isTo(REDIRECT_PREFIX), nft.loadOriginalDestination, nft.snat]],
    }),
    // With AI_ADDRCONFIG, glibc refuses IPv4 lookups on a machine that has no address but 127.0.0.1.
    loopbackAddress(addressBytes(NAME_SERVER)),
    localDefaultRoute(ROUTING_TABLE, LOCALHOST),
    // Last, so that after a failure no outside address leads to the sandbox's own servers. Only TCP gets the route:
    // UDP and ping go on failing at once.
    tcpRoutingRule(ROUTING_TABLE),
  ];
}
