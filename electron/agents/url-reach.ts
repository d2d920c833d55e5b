import type { SetupGap } from '../../shared/model/agent-setup';
import {
  isAddress,
  mayConnect,
  mayResolve,
  type NetworkPolicy,
  parseAllowRule,
  REGISTRIES,
  ruleForUrl,
} from '../../shared/model/network-policy';

const THIS_COMPUTER = /^(?:(?:.+\.)?localhost|127\.[\d.]+|0\.0\.0\.0|::1?|host\.docker\.internal)$/;

/** Why a sandbox can't reach the URL of a hook or an MCP server. Undefined if it can, or if the URL doesn't say. */
export function whyUnreachable(
  url: string,
  { mode, allow }: NetworkPolicy,
): Pick<SetupGap, 'reason' | 'fix'> | undefined {
  const { host, port } = ruleForUrl(
    url
      .replace(/^ws/, 'http')
      .replace(/(?<=:\/\/)[^/]*@/, '')
      .replace(/[?#].*/, ''),
  );
  if (host === '' || port === null || host.includes('$')) return undefined;
  const egress = { mode, rules: allow.filter((rule) => rule !== REGISTRIES).map(parseAllowRule), ownAddresses: [] };
  // With `--allow localhost:PORT` the user says that the host serves it too.
  if (THIS_COMPUTER.test(host) && !egress.rules.some((rule) => rule.host === host && rule.port === port))
    return { reason: `it is served by this computer, on the port ${port}` };
  if (isAddress(host) ? mayConnect(egress, host, host, port) : mayResolve(egress, host, port)) return undefined;
  const flags = `${mode === 'none' ? '--network allowlist ' : ''}--allow ${host}`;
  return { reason: `the sandbox may not connect to ${host}`, fix: `To let it, add ${flags}.` };
}
