// Forges' addresses and git's remote URLs, as people write them.
import { LidhopError } from '../../shared/model/errors';

/** These have no path of their own, so whatever follows the name is a page or a repo. */
const PUBLIC_FORGES = ['github.com', 'gitlab.com', 'codeberg.org', 'gitea.com'];
/** GitHub's own service, as opposed to a server that a company runs. Its API has a name of its own. */
const GITHUB_CLOUD = /^(?:github\.com|[\w-]+\.ghe\.com)$/;

function parseUrl(text: string): URL | undefined {
  try {
    return new URL(text);
  } catch {
    return undefined;
  }
}

export const isGitHubCloud = (baseUrl: string): boolean => GITHUB_CLOUD.test(new URL(baseUrl).host);

export function apiOriginOf(baseUrl: string): string {
  const { origin, host } = new URL(baseUrl);
  return isGitHubCloud(baseUrl) ? `https://api.${host}` : origin;
}

/** The forge's front page, also from its name alone or its API's URL. The error repeats nothing, which may be a token. */
export function cleanForgeUrl(typed: string): string {
  const text = typed.trim();
  const url = parseUrl(text.includes('://') ? text : `https://${text}`);
  const isNamed = text.includes('://') || /[.:]/.test(text);
  if (!url || !isNamed || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    const hint = 'Give the address of its front page, such as --base-url https://github.com';
    throw new LidhopError('usage', 'A forge’s URL must be a plain http or https URL, with no login or query.', hint);
  }
  const service = url.host.replace(/^(?:api|www)\./, '');
  if (PUBLIC_FORGES.includes(service) || GITHUB_CLOUD.test(service)) return `https://${service}`;
  return url.origin + url.pathname.replace(/(?:\/api\/v\d)?\/*$/, '');
}

export interface Remote {
  isSsh: boolean;
  /** Over SSH it is a name without a port, and may be an alias. */
  host: string;
  path: string;
}

/** Undefined for a remote that is neither SSH nor HTTP, such as a folder. */
export function parseRemote(remoteUrl: string): Remote | undefined {
  const url = remoteUrl.includes('://') ? parseUrl(remoteUrl) : undefined;
  if (url && /^https?:$/.test(url.protocol)) return { isSsh: false, host: url.host, path: url.pathname };
  if (url)
    return /^(?:git\+)?ssh/.test(url.protocol) ? { isSsh: true, host: url.hostname, path: url.pathname } : undefined;
  const [, host, path] = /^(?:[^@/:]+@)?(\w[\w.+-]+):(?!:|\/\/)(.+)$/.exec(remoteUrl) ?? [];
  return host && path ? { isSsh: true, host, path } : undefined;
}

/** The repo's path on the forge, or undefined if the remote is somewhere else. */
export function repoOn(baseUrl: string, { isSsh, host, path }: Remote): string | undefined {
  const forge = new URL(baseUrl);
  const names = isSsh
    ? ['', 'ssh.', 'altssh.'].map((prefix) => prefix + forge.hostname)
    : [forge.host, `www.${forge.host}`];
  // A forge under a path has that path only in its HTTP URLs.
  const prefix = isSsh ? '' : forge.pathname.replace(/\/$/, '');
  if (!names.includes(host.toLowerCase()) || (prefix && !path.startsWith(`${prefix}/`))) return undefined;
  const repo = path.slice(prefix.length).replace(/^\/+|(?:\.git)?\/*$/g, '');
  return repo.split('/').every((part) => /^[\w.+~-]+$/.test(part) && !/^\.+$/.test(part)) ? repo : undefined;
}
