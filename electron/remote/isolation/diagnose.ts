import type { Check } from '../../../shared/protocol/calls';
import { SET_UP_HOST } from '../../../shared/rules/host-setup';
import { logIgnored } from '../../system/debug-log';
import { readText, realPathOrSame } from '../../system/files';
import { findProgram, run } from '../../system/run';
import { emptySandboxArguments, ISOLATED_NODE } from './bubblewrap';

export const KERNEL_SETTINGS = [
  'kernel/apparmor_restrict_unprivileged_userns',
  'kernel/unprivileged_userns_clone',
  'user/max_user_namespaces',
];

const persist = (setting: string): string =>
  `echo ${setting} | sudo tee /etc/sysctl.d/60-lidhop.conf && sudo sysctl --system`;

const SYSTEM_BUBBLEWRAP = '/usr/bin/bwrap';
const RESTRICTED_PROFILE = '/etc/apparmor.d/bwrap-userns-restrict';
/** An earlier release printed a profile for this file that lets any user make namespaces, by way of bubblewrap. */
const UNCONFINED_PROFILE = '/etc/apparmor.d/bwrap';

/**
 * Ubuntu's own profile lets bubblewrap make a namespace, and takes every capability from what runs in it. It covers only
 * the system's bubblewrap, since a user could replace one in their home folder. Ubuntu 25.04 and later have it already.
 */
function apparmorFix(program: string): string {
  return [
    'sudo apt-get install -y bubblewrap apparmor-profiles',
    `{ [ -e ${RESTRICTED_PROFILE} ] || sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict ${RESTRICTED_PROFILE}; }`,
    `sudo apparmor_parser -r ${RESTRICTED_PROFILE}`,
    ...(program === SYSTEM_BUBBLEWRAP ? [] : ['rm -f ~/.lidhop/runtime/bin/bwrap']),
  ].join(' && ');
}

/** The one-time fix for a bubblewrap that won't start, from the values of `KERNEL_SETTINGS`. */
export function bubblewrapFix(
  program: string,
  [apparmor, clone, mostNamespaces]: readonly (string | undefined)[],
): string {
  if (apparmor === '1') return apparmorFix(program);
  if (clone === '0') return persist('kernel.unprivileged_userns_clone=1');
  if (mostNamespaces === '0') return persist('user.max_user_namespaces=15000');
  return 'Allow user namespaces (a container must be started with them allowed), or add the host with --isolation none.';
}

/** Starts a real sandbox and runs Node in it. */
export async function checkBubblewrap(): Promise<Check> {
  const name = 'sandbox';
  const program = await findProgram('bwrap');
  if (!program) {
    const fix = process.platform === 'linux' ? SET_UP_HOST : 'Use a Linux host, or --isolation none.';
    return { name, status: 'fail', detail: 'bubblewrap is not installed', fix };
  }
  const { code, stderr } = await run(program, [...(await emptySandboxArguments()), ISOLATED_NODE, '--version'], {
    env: {},
    timeoutMs: 15_000,
  });
  if (code === 0) return { name, status: 'ok', detail: 'bubblewrap started one' };
  const settings = await Promise.all(
    KERNEL_SETTINGS.map((path) =>
      readText(`/proc/sys/${path}`).then((text) => text?.trim(), logIgnored(`read the kernel setting ${path}`)),
    ),
  );
  return {
    name,
    status: 'fail',
    detail: `bubblewrap can’t start one (${stderr.trim()})`,
    // AppArmor knows a program by its real path.
    fix: bubblewrapFix(await realPathOrSame(program), settings),
  };
}

/** Nothing, unless the host has the profile that an earlier release printed. */
export async function checkApparmor(): Promise<Check[]> {
  const profile = await readText(UNCONFINED_PROFILE).catch(logIgnored(`read ${UNCONFINED_PROFILE}`));
  const program = /^profile bwrap (.+) flags=\(unconfined\)/m.exec(profile ?? '')?.[1];
  if (program === undefined) return [];
  const detail = `${UNCONFINED_PROFILE} lifts the restriction on user namespaces for every user`;
  const fix = `sudo apparmor_parser -R ${UNCONFINED_PROFILE}; sudo rm ${UNCONFINED_PROFILE} && ${apparmorFix(program)}`;
  return [{ name: 'AppArmor', status: 'warn', detail, fix }];
}
