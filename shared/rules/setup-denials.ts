import { type NetworkPolicy, PUBLIC_REGISTRIES, REGISTRIES, ruleForUrl } from '../model/network-policy';
import { listSome } from '../text/quantities';

/** A download from GitHub goes through all of these, and a set-up gets only as far as the first. */
const GITHUB = ['github.com', 'api.github.com', 'release-assets.githubusercontent.com'];
const MOST_RULES = 12;

/** What to say under a failed set-up, given the hosts that the network policy denied it. */
export function adviceOnDenials(deniedHosts: readonly string[], { mode }: NetworkPolicy): string | undefined {
  const hosts = [...new Set(deniedHosts)];
  if (hosts.length === 0) return undefined;
  const registries = Object.values(PUBLIC_REGISTRIES).flatMap((urls) => urls.map((url) => ruleForUrl(url).host));
  const rules = hosts.flatMap((host) =>
    registries.includes(host) ? REGISTRIES : GITHUB.includes(host) ? GITHUB : host,
  );
  // The sandbox chose these names, and the user may paste them into a shell.
  const plain = [...new Set(rules)].filter((rule) => /^@?\w[\w.-]*$/.test(rule)).slice(0, MOST_RULES);
  const flags = [...(mode === 'none' ? ['--network allowlist'] : []), ...plain.map((rule) => `--allow ${rule}`)];
  return `The network policy denied ${listSome(hosts)}. Give \`lidhop handoff\` or \`lidhop network\` these flags: ${flags.join(' ')}`;
}
