import type { Check } from '../../../shared/protocol/calls';
import { SET_UP_HOST } from '../../../shared/rules/host-setup';
import { shellQuote } from '../../../shared/text/shell-quote';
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

/** The one-time fix for a bubblewrap that won't start, from the values of `KERNEL_SETTINGS`. */
export function bubblewrapFix(
  program: string,
  [apparmor, clone, mostNamespaces]: readonly (string | undefined)[],
): string {
  if (apparmor === '1') {
    const profile = ['abi <abi/4.0>,', `profile bwrap ${program} flags=(unconfined) {`, '  userns,', '}'];
    return `printf '%s\\n' ${shellQuote(...profile)} | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`;
  }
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
