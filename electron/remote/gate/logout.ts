// With `KillUserProcesses=yes`, logind ends all that an SSH login has started when that login ends, as it does at sleep.
import { userInfo } from 'node:os';
import type { Check } from '../../../shared/protocol/calls';
import { exists } from '../../system/files';
import { outputOf } from '../../system/run';
import { ENABLE_LINGER, isLingering, USER_SCOPE } from '../isolation/sizes';

const LOGIND = ['org.freedesktop.login1', '/org/freedesktop/login1', 'org.freedesktop.login1.Manager'];
const SETTINGS = ['KillUserProcesses', 'KillOnlyUsers', 'KillExcludeUsers'];

/** `settings` is what busctl prints for `SETTINGS`, such as `b true`, `as 0` and `as 1 "root"`, a line each. */
export function killsProcessesOf(user: string, settings: string): boolean {
  const [usually, only = '', excluded = ''] = settings.split('\n');
  const isIn = (list: string): boolean => list.includes(JSON.stringify(user));
  // With no list of its own, logind spares root.
  if (isIn(excluded) || (excluded === 'as 0' && user === 'root')) return false;
  return only === 'as 0' ? usually === 'b true' : isIn(only);
}

async function endsAtLogout(): Promise<boolean> {
  if (!process.env.SSH_CONNECTION || !process.env.XDG_SESSION_ID || !(await exists('/run/systemd/system')))
    return false;
  const settings = await outputOf('busctl', ['get-property', ...LOGIND, ...SETTINGS]);
  return settings !== undefined && killsProcessesOf(userInfo().username, settings);
}

/** Nothing on a host that lets a login's programs run on. */
export async function checkLogout(): Promise<Check[]> {
  const name = 'logout';
  if (!(await endsAtLogout())) return [];
  if (await isLingering()) return [{ name, status: 'ok', detail: 'sandboxes run outside the SSH login' }];
  const detail = 'sandboxes would end with the SSH login, and so when the laptop sleeps (KillUserProcesses=yes)';
  return [{ name, status: 'fail', detail, fix: ENABLE_LINGER }];
}

/** The command prefix with which a program outlives this login. It is usually empty. */
export const outsideLogin = async (): Promise<string[]> => ((await endsAtLogout()) ? [...USER_SCOPE, '--'] : []);
