// The kernel's netlink messages, as far as redirect-rules.ts needs them. The numbers are from linux/netlink.h,
// linux/rtnetlink.h, linux/fib_rules.h and linux/netfilter/nf_tables.h. Headers are in the byte order of x64 and arm64.

/** Messages that are sent at once, on a socket of one netlink protocol. */
export interface NetlinkRequest {
  /** For an error message. */
  what: string;
  protocol: number;
  bytes: Buffer;
}

const NETLINK_ROUTE = 0;
const NETLINK_NETFILTER = 12;
const REQUEST = 0x1;
const ACK = 0x4;
const CREATE = 0x400;
const APPEND = 0x800;
const NESTED = 0x8000;
const AF_INET = 2;
const RT_SCOPE_HOST = 254;
/** The index of `lo` in every network namespace. */
const LOOPBACK = 1;
export const PROTOCOLS = { tcp: 6, udp: 17 };

export const bigEndian16 = (value: number): Buffer => Buffer.from([value >> 8, value & 0xff]);
const bigEndian32 = (value: number): Buffer => Buffer.concat([bigEndian16(value >>> 16), bigEndian16(value & 0xffff)]);
const littleEndian16 = (value: number): Buffer => bigEndian16(value).reverse();
const littleEndian32 = (value: number): Buffer => bigEndian32(value).reverse();

type Value = number | string | Buffer | Buffer[];

function encode(value: Value): Buffer {
  if (typeof value === 'number') return bigEndian32(value);
  if (typeof value === 'string') return Buffer.from(`${value}\0`);
  return Array.isArray(value) ? Buffer.concat(value) : value;
}

function attribute(type: number, value: Value): Buffer {
  const body = encode(value);
  const header = [body.length + 4, Array.isArray(value) ? type | NESTED : type].map(littleEndian16);
  return Buffer.concat([...header, body, Buffer.alloc(-body.length & 3)]);
}

const attributes = (values: Record<number, Value>): Buffer[] =>
  Object.entries(values).map(([type, value]) => attribute(Number(type), value));

function message(type: number, flags: number, header: number[], values: Record<number, Value> = {}): Buffer {
  const body = Buffer.concat([Buffer.from(header), ...attributes(values)]);
  const start = [littleEndian32(body.length + 16), littleEndian16(type), littleEndian16(REQUEST | flags)];
  return Buffer.concat([...start, Buffer.alloc(8), body]);
}

/** `ip address add ADDRESS/32 dev lo` */
export function loopbackAddress(address: Buffer): NetlinkRequest {
  const RTM_NEWADDR = 20;
  const IFA_LOCAL = 2;
  const header = [AF_INET, 32, 0, RT_SCOPE_HOST, ...littleEndian32(LOOPBACK)];
  const bytes = message(RTM_NEWADDR, ACK | CREATE, header, { [IFA_LOCAL]: address });
  return { what: 'an address', protocol: NETLINK_ROUTE, bytes };
}

/** `ip route add local default dev lo src SOURCE table TABLE` */
export function localDefaultRoute(table: number, source: Buffer): NetlinkRequest {
  const RTM_NEWROUTE = 24;
  const RTPROT_BOOT = 3;
  const RTN_LOCAL = 2;
  const RTA_OIF = 4;
  const RTA_PREFSRC = 7;
  const header = [AF_INET, 0, 0, 0, table, RTPROT_BOOT, RT_SCOPE_HOST, RTN_LOCAL, 0, 0, 0, 0];
  const values = { [RTA_OIF]: littleEndian32(LOOPBACK), [RTA_PREFSRC]: source };
  return { what: 'a route', protocol: NETLINK_ROUTE, bytes: message(RTM_NEWROUTE, ACK | CREATE, header, values) };
}

/** `ip rule add ipproto tcp table TABLE` */
export function tcpRoutingRule(table: number): NetlinkRequest {
  const RTM_NEWRULE = 32;
  const FR_ACT_TO_TBL = 1;
  const FRA_IP_PROTO = 22;
  const header = [AF_INET, 0, 0, 0, table, 0, 0, FR_ACT_TO_TBL, 0, 0, 0, 0];
  const bytes = message(RTM_NEWRULE, ACK | CREATE, header, { [FRA_IP_PROTO]: Buffer.from([PROTOCOLS.tcp]) });
  return { what: 'policy routing', protocol: NETLINK_ROUTE, bytes };
}

const expression = (name: string, values: Record<number, Value>): Buffer =>
  attribute(1, attributes({ 1: name, 2: attributes(values) }));
const data = (bytes: Buffer): Buffer[] => attributes({ 1: bytes });
const REGISTER = 1;
const PORT_REGISTER = 2;

/**
 * The steps of an nftables rule. A `load` fills the register that the other steps read. The keys are the expression's
 * attributes, such as NFTA_PAYLOAD_DREG, _BASE, _OFFSET and _LEN.
 */
export const nft = {
  loadProtocol: expression('meta', { 1: REGISTER, 2: 16 }),
  loadDestination: (length: number): Buffer => expression('payload', { 1: REGISTER, 2: 1, 3: 16, 4: length }),
  /** The source port, and then the destination port. */
  loadPorts: expression('payload', { 1: REGISTER, 2: 2, 3: 0, 4: 4 }),
  loadDestinationPort: expression('payload', { 1: REGISTER, 2: 2, 3: 2, 4: 2 }),
  loadOriginalDestination: expression('ct', { 1: REGISTER, 2: 20, 3: Buffer.from([0]) }),
  load: (bytes: Buffer): Buffer => expression('immediate', { 1: REGISTER, 2: data(bytes) }),
  equals: (bytes: Buffer): Buffer => expression('cmp', { 1: REGISTER, 2: 0, 3: data(bytes) }),
  differs: (bytes: Buffer): Buffer => expression('cmp', { 1: REGISTER, 2: 1, 3: data(bytes) }),
  maskAndXor: (mask: Buffer, xor: Buffer): Buffer =>
    expression('bitwise', { 1: REGISTER, 2: REGISTER, 3: mask.length, 4: data(mask), 5: data(xor) }),
  snat: expression('nat', { 1: 0, 2: AF_INET, 3: REGISTER }),
  dnat: (port: number): Buffer =>
    Buffer.concat([
      expression('immediate', { 1: PORT_REGISTER, 2: data(bigEndian16(port)) }),
      expression('nat', { 1: 1, 2: AF_INET, 3: REGISTER, 5: PORT_REGISTER }),
    ]),
};

const NAT_HOOKS = { output: { number: 3, priority: -100 }, postrouting: { number: 4, priority: 100 } };

/** An IPv4 table with a NAT chain on each hook. The kernel makes all of it or none. */
export function natTable(table: string, rules: Record<keyof typeof NAT_HOOKS, Buffer[][]>): NetlinkRequest {
  const NFTABLES = 10;
  const BATCH_BEGIN = 16;
  const BATCH_END = 17;
  const NEWTABLE = 0;
  const NEWCHAIN = 3;
  const NEWRULE = 6;
  const create = (type: number, values: Record<number, Value>, flags = 0): Buffer =>
    message((NFTABLES << 8) | type, CREATE | APPEND | flags, [AF_INET, 0, 0, 0], values);
  const chains = Object.entries(NAT_HOOKS).map(([chain, { number, priority }]) =>
    create(NEWCHAIN, { 1: table, 3: chain, 4: attributes({ 1: number, 2: priority }), 7: 'nat' }),
  );
  const inChains = Object.entries(rules).flatMap(([chain, list]) => list.map((steps) => ({ chain, steps })));
  // An error is always answered. With only the last message acknowledged, the first answer is that of the whole batch.
  const newRules = inChains.map(({ chain, steps }, position) =>
    create(NEWRULE, { 1: table, 2: chain, 4: steps }, position === inChains.length - 1 ? ACK : 0),
  );
  const batch = (type: number): Buffer => message(type, 0, [0, 0, 0, NFTABLES]);
  const messages = [batch(BATCH_BEGIN), create(NEWTABLE, { 1: table }), ...chains, ...newRules, batch(BATCH_END)];
  return { what: 'nftables NAT', protocol: NETLINK_NETFILTER, bytes: Buffer.concat(messages) };
}
