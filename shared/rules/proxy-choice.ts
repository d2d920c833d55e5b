// Which HTTP proxy a connection goes through, by the variables that curl, git and npm read.
import ipaddr from 'ipaddr.js';
import { isAddress, normalHost } from '../model/network-policy';

export type Variables = Partial<Record<string, string>>;

/** The lower-case name wins, as in curl. An empty value counts as none. */
function valueOf(variables: Variables, name: string): string | undefined {
  return variables[name]?.trim() || variables[name.toUpperCase()]?.trim() || undefined;
}

function isLoopback(host: string): boolean {
  return isAddress(host) ? ipaddr.process(host).range() === 'loopback' : /(?:^|\.)localhost$/.test(host);
}

/** One entry of NO_PROXY: `*`, a range, or an address or domain with an optional port. A domain covers its subdomains. */
function isCoveredBy(entry: string, host: string, port: number): boolean {
  if (entry === '*') return true;
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    const address = isAddress(host) ? ipaddr.process(host) : undefined;
    return address?.kind() === range[0].kind() && address.match(range);
  }
  const [, name = entry, onlyPort] = isAddress(entry) ? [] : (/^(.*):(\d+)$/.exec(entry) ?? []);
  if (onlyPort !== undefined && Number(onlyPort) !== port) return false;
  const domain = normalHost(name.replace(/^\*?\./, ''));
  return host === domain || (!isAddress(host) && host.endsWith(`.${domain}`));
}

/** The proxy's address as it is set, or undefined for a direct connection. Loopback is always direct. */
export function chooseProxy(
  variables: Variables,
  typedHost: string,
  port: number,
  isPlainHttp: boolean,
): string | undefined {
  const host = normalHost(typedHost);
  const exceptions = (valueOf(variables, 'no_proxy') ?? '').split(/[\s,]+/).filter(Boolean);
  if (isLoopback(host) || exceptions.some((entry) => isCoveredBy(entry, host, port))) return undefined;
  // ALL_PROXY often names a SOCKS proxy for other programs, on a machine that also has a direct way out.
  const general = valueOf(variables, 'all_proxy');
  const proxy =
    valueOf(variables, isPlainHttp ? 'http_proxy' : 'https_proxy') ??
    (/^socks/i.test(general ?? '') ? undefined : general);
  return proxy && (proxy.includes('://') ? proxy : `http://${proxy}`);
}
