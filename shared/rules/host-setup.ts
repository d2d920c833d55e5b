import type { Host } from '../model/host';
import type { HostProgram } from '../model/host-programs';
import type { Check } from '../protocol/calls';

/** The fix of a check that set-up puts right. The laptop adds the host's name. */
export const SET_UP_HOST = 'lidhop host setup';
export const SET_UP_HINT = `Run \`${SET_UP_HOST}\`, which installs it without root.`;

export const isFixedBySetup = ({ fix }: Pick<Check, 'fix'>): boolean => fix?.startsWith(SET_UP_HOST) === true;

/** The failed checks of a host that only has to be set up. */
export const awaitingSetup = (checks: readonly Check[]): Check[] =>
  checks.filter((check) => check.status === 'fail' && isFixedBySetup(check));

/** What a host itself must have. A container's image brings its own git and tmux. */
export function programsNeededBy({ isolation }: Host): HostProgram[] {
  if (isolation === 'container') return ['node'];
  return isolation === 'bubblewrap' ? ['node', 'git', 'tmux', 'bwrap'] : ['node', 'git', 'tmux'];
}

/** Where Lidhop's folder on a host has the programs that set-up installed. Its `bin` comes first on the PATH. */
export const RUNTIME_FOLDER = 'runtime';

/** Where in `RUNTIME_FOLDER` a program is that was installed for images that lack it, and not for the host itself. */
export const imageLinksFolder = (program: string): string => `for-images/${program}`;

/** What conda-forge's programs need. Debian 10, Ubuntu 20.04 and RHEL 8 have it. */
export const OLDEST_GLIBC = '2.28';

/** For shell scripts: whether a host's or an image's programs are new enough. */
export const SHELL_CHECKS = {
  /** A `case` pattern for what `node -v` prints. */
  nodeVersions: 'v18.1[5-9].*|v18.2[0-9].*|v19.*|v[2-9][0-9].*',
  git: String.raw`git --version | grep -Ev ' (1\.|2\.([0-9]|[12][0-9]|30)(\.|$))'`,
  glibc: `{ getconf GNU_LIBC_VERSION || echo glibc 0; echo glibc ${OLDEST_GLIBC}; } 2>/dev/null | sort -V | head -n 1 | grep -qxF 'glibc ${OLDEST_GLIBC}'`,
};

/** The variables by which a host's downloads find their way out. */
export const DOWNLOAD_VARIABLES =
  '(https?|all|no)_proxy|npm_config_(registry|proxy|https_proxy|noproxy|cafile)|CONDA_CHANNEL_ALIAS|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|(CURL|REQUESTS)_CA_BUNDLE';

/** For a program's output, which may quote the URL of a proxy or a mirror. */
export const withoutUrlCredentials = (text: string): string => text.replace(/(:\/\/)[^\s/]*@/g, '$1');

/** Keeps Lidhop's programs on a host small. All of them have it, since V8 takes its code cache only under the same flags. */
export const HOST_NODE_FLAG = '--max-semi-space-size=2';
