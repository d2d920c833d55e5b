import type { Check } from '../../shared/protocol/calls';
import { findProgram, outputOf } from './run';

const INSTALLERS = {
  'apt-get': 'sudo apt-get install -y',
  dnf: 'sudo dnf install -y',
  pacman: 'sudo pacman -S',
  apk: 'sudo apk add',
  zypper: 'sudo zypper install',
  brew: 'brew install',
};

/** git 2.31, as major × 100 + minor: the first with settings by environment variable and `rev-list --disk-usage`. */
const OLDEST_GIT = 231;

/** The shell command that installs a package on this machine, or a sentence if its package manager is unknown. */
export async function packageInstallCommand(name: string): Promise<string> {
  for (const [manager, command] of Object.entries(INSTALLERS))
    if (await findProgram(manager)) return `${command} ${name}`;
  return `Install ${name} with the system’s package manager.`;
}

export async function checkTool(name: string, versionFlag: string): Promise<Check> {
  const version = await outputOf(name, [versionFlag]);
  if (version !== undefined) return { name, status: 'ok', detail: version };
  return { name, status: 'fail', detail: `${name} is not installed`, fix: await packageInstallCommand(name) };
}

export async function checkGit(): Promise<Check> {
  const check = await checkTool('git', '--version');
  const [, major, minor] = /(\d+)\.(\d+)/.exec(check.detail) ?? [];
  if (check.status === 'fail' || Number(major) * 100 + Number(minor) >= OLDEST_GIT) return check;
  return { ...check, status: 'fail', detail: `${check.detail} is too old`, fix: 'Install git 2.31 or later.' };
}
