import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { LidhopError } from './errors';

export const NETWORK_MODES = ['open', 'allowlist', 'none'] as const;
export const REGISTRIES = '@registries';

/** What `@registries` means where a host has no settings of its own. */
export const PUBLIC_REGISTRIES = {
  npm: ['https://registry.npmjs.org', 'https://registry.yarnpkg.com'],
  pip: ['https://pypi.org', 'https://files.pythonhosted.org'],
  go: ['https://proxy.golang.org', 'https://sum.golang.org'],
  cargo: ['https://index.crates.io', 'https://static.crates.io'],
  others: ['https://rubygems.org', 'https://index.rubygems.org', 'https://repo.maven.apache.org'],
  /** mise's lists of versions, and Node, Rust and Go themselves. GitHub is left out, since anybody can upload there. */
  toolchains: [
    'https://mise-versions.jdx.dev',
    'https://nodejs.org',
    'https://sh.rustup.rs',
    'https://static.rust-lang.org',
    'https://dl.google.com',
  ],
};

export const networkPolicySchema = z.object({ mode: z.enum(NETWORK_MODES), allow: z.array(z.string()) });
export type NetworkPolicy = z.infer<typeof networkPolicySchema>;

export interface AllowRule {
  /** A name, `*.name` or an address. */
  host: string;
  /** Null is any port. */
  port: number | null;
}

const NAME = /^(?:\*\.)?(?:[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9])?\.)*[a-z](?:[a-z0-9_-]{0,61}[a-z0-9])?$/;

export function isAddress(host: string): boolean {
  return ipaddr.IPv4.isValidFourPartDecimal(host) || ipaddr.IPv6.isValid(host);
}

/** `host` is as `normalHost` spells it. */
export const isName = (host: string): boolean => host.length <= 253 && !host.startsWith('*') && NAME.test(host);

export function normalHost(host: string): string {
  const bare = host
    .toLowerCase()
    .replace(/^\[(.*)\]$/, '$1')
    .replace(/\.$/, '');
  return isAddress(bare) ? ipaddr.process(bare).toString() : bare;
}

export function parseAllowRule(text: string): AllowRule {
  const trimmed = text.trim();
  const parts = ipaddr.IPv6.isValid(trimmed) ? [trimmed, trimmed] : /^(\[.*\]|[^:]*)(?::(\d{1,5}))?$/.exec(trimmed);
  const host = normalHost(parts?.[1] ?? '');
  const port = parts?.[2] === undefined ? null : Number(parts[2]);
  if (host.length > 253 || !(isAddress(host) || NAME.test(host)) || port === 0 || (port ?? 0) > 65535) {
    const hint = `Write it like example.com, *.example.com, db.internal:5432 or ${REGISTRIES}, with no scheme or path.`;
    throw new LidhopError('usage', `"${text}" is not a host to allow.`, hint);
  }
  return { host, port };
}

/** The rule that allows an http or https URL, as `URL` spells it. */
export function ruleForUrl(url: string): AllowRule {
  const [, scheme, host = '', port] = /^(https?):\/\/(\[.*?\]|[^:/]*)(?::(\d+))?/.exec(url) ?? [];
  return { host: normalHost(host), port: Number(port ?? (scheme === 'https' ? 443 : 80)) };
}

export function formatAllowRule({ host, port }: AllowRule): string {
  if (port === null) return host;
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Checks a policy as the user typed it and returns it in its canonical spelling. */
export function normalPolicy({ mode, allow }: NetworkPolicy): NetworkPolicy {
  if (mode === 'none' && allow.length > 0) {
    throw new LidhopError('usage', 'The network "none" allows no hosts.', 'Use --network allowlist with --allow.');
  }
  const rules = allow.map((text) => (text.trim() === REGISTRIES ? REGISTRIES : formatAllowRule(parseAllowRule(text))));
  return { mode, allow: [...new Set(rules)] };
}

export interface Egress {
  mode: NetworkPolicy['mode'];
  rules: readonly AllowRule[];
  /** The host's own addresses. Even a public one leads to services that trust local callers. */
  ownAddresses: readonly string[];
}

function hasRule({ rules }: Egress, port: number | null, test: (host: string) => boolean): boolean {
  return rules.some((rule) => (rule.port === null || port === null || rule.port === port) && test(rule.host));
}

const matchesWildcard = (name: string) => (host: string) => host.startsWith('*.') && name.endsWith(host.slice(1));

/**
 * A lookup is itself a message to whoever runs the name's DNS, so a name that can't be allowed is never resolved.
 * A null `port` asks whether any port could be.
 */
export function mayResolve(egress: Egress, host: string, port: number | null): boolean {
  if (egress.mode !== 'allowlist') return egress.mode === 'open';
  const name = normalHost(host);
  return hasRule(egress, port, (rule) => rule === name || matchesWildcard(name)(rule));
}

/** A policy's rules, with the public registries in place of `@registries`. */
export const rulesOf = ({ allow }: Pick<NetworkPolicy, 'allow'>): AllowRule[] =>
  allow.flatMap((rule) =>
    rule === REGISTRIES ? Object.values(PUBLIC_REGISTRIES).flat().map(ruleForUrl) : parseAllowRule(rule),
  );

/** Whether one of the policy's rules names this host and port. */
export const isNamedBy = (policy: NetworkPolicy, { host, port }: AllowRule): boolean =>
  mayResolve({ mode: 'allowlist', rules: rulesOf(policy), ownAddresses: [] }, host, port);

/** Decides on the address that a name resolved to, since anyone's DNS can point at a private one. */
export function mayConnect(egress: Egress, host: string, address: string, port: number): boolean {
  if (!mayResolve(egress, host, port)) return false;
  const name = normalHost(host);
  const target = normalHost(address);
  const range = ipaddr.process(target).range();
  const isOwn = egress.ownAddresses.some((own) => normalHost(own) === target);
  if (range === 'unicast' && !isOwn) return true;
  if (hasRule(egress, port, (rule) => rule === name || rule === target)) return true;
  // A wildcard may cover a company's internal names, but never the host itself or its metadata service.
  const isInternal = range === 'private' || range === 'uniqueLocal' || range === 'carrierGradeNat';
  return isInternal && !isOwn && hasRule(egress, port, matchesWildcard(name));
}

/** Names that never lead to the public internet. */
const INTERNAL_NAME = /^[^.]*$|\.(?:localhost|localdomain|local|internal|intranet|lan|corp|home|home\.arpa)$/;

/** Decides on a name with no address to check, such as one that only the host's own HTTP proxy can resolve. */
export function mayConnectByName(egress: Egress, host: string, port: number | null): boolean {
  const name = normalHost(host);
  if (!isName(name) || !mayResolve(egress, name, port)) return false;
  return !INTERNAL_NAME.test(name) || mayResolve({ ...egress, mode: 'allowlist' }, name, port);
}
