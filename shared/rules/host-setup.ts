import type { Host } from '../model/host';
import type { Check } from '../protocol/calls';

/** The fix of a check that set-up puts right. The laptop adds the host's name. */
export const SET_UP_HOST = 'lidhop host setup';
export const SET_UP_HINT = `Run \`${SET_UP_HOST}\`, which installs it without root.`;

export const isFixedBySetup = ({ fix }: Pick<Check, 'fix'>): boolean => fix?.startsWith(SET_UP_HOST) === true;

/** The failed checks of a host that only has to be set up. */
export const awaitingSetup = (checks: readonly Check[]): Check[] =>
  checks.filter((check) => check.status === 'fail' && isFixedBySetup(check));

export type HostProgram = 'node' | 'git' | 'tmux' | 'bwrap';

/** What a host itself must have. A container's image brings its own git and tmux. */
export function programsNeededBy({ isolation }: Host): HostProgram[] {
  if (isolation === 'container') return ['node'];
  return isolation === 'bubblewrap' ? ['node', 'git', 'tmux', 'bwrap'] : ['node', 'git', 'tmux'];
}

/** Where Lidhop's folder on a host has the programs that set-up installed. Its `bin` comes first on the PATH. */
export const RUNTIME_FOLDER = 'runtime';

/** The variables by which a host's downloads find their way out. */
export const DOWNLOAD_VARIABLES =
  '(https?|all|no)_proxy|npm_config_(registry|proxy|https_proxy|noproxy|cafile)|CONDA_CHANNEL_ALIAS|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|(CURL|REQUESTS)_CA_BUNDLE';

/** For a program's output, which may quote the URL of a proxy or a mirror. */
export const withoutUrlCredentials = (text: string): string => text.replace(/(:\/\/)[^\s/]*@/g, '$1');
