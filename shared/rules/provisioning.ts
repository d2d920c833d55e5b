import { shellQuote } from '../text/shell-quote';

/** Installs Debian packages in a VM of Lidhop's own, whose user is root or has sudo. */
export function installScript(packages: readonly string[]): string {
  const install = `apt-get update -qq && apt-get install -qq -y --no-install-recommends ${shellQuote(...packages)}`;
  return `$([ "$(id -u)" = 0 ] || echo sudo -nE) env DEBIAN_FRONTEND=noninteractive ${shellQuote('sh', '-c', install)}`;
}

/** Nothing is older than a version that is only a name, such as "latest". */
export const isOlderVersion = (version: string, than: string): boolean =>
  /^\d/.test(than) && version.localeCompare(than, 'en', { numeric: true }) < 0;
