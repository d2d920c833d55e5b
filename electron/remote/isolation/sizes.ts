import { freemem, userInfo } from 'node:os';
import { type SizeName, SIZES } from '../../../shared/model/spec';
import { GIGABYTE } from '../../../shared/text/quantities';
import { logIgnored } from '../../system/debug-log';
import { exists, readText } from '../../system/files';
import { outputOf } from '../../system/run';

const READ_OWN_LIMITS = 'cd "/sys/fs/cgroup$(sed -n s/^0:://p /proc/self/cgroup)" && cat memory.max cpu.max';

/** Runs a program under the user's own systemd, and not as part of the login. */
export const USER_SCOPE = ['systemd-run', '--user', '--scope', '--quiet', '--collect'];

export function scopeCommand(size: SizeName, ...properties: string[]): string[] {
  const { cpus, gibibytes } = SIZES[size];
  const limits = [`MemoryMax=${gibibytes}G`, 'MemorySwapMax=0', `CPUQuota=${cpus * 100}%`, ...properties];
  return [...USER_SCOPE, ...limits.flatMap((limit) => ['-p', limit]), '--'];
}

/** systemd accepts limits that it has no controller for, so only what the kernel reports from inside counts. */
export function showsLimits(report: string | undefined, { cpus, gibibytes }: (typeof SIZES)[SizeName]): boolean {
  const [memory, quota, period] = (report ?? '').split(/\s+/).map(Number);
  return memory === gibibytes * GIGABYTE && Number(quota) / Number(period) === cpus;
}

export const ENABLE_LINGER = 'sudo loginctl enable-linger "$USER"';

/** Without lingering, the user's scopes end with their last login, and so would the agent. */
export const isLingering = (): Promise<boolean> => exists(`/var/lib/systemd/linger/${userInfo().username}`);

/** The command prefix that holds a sandbox to its size, or null where the size can only be advisory. */
export async function sizeEnforcer(size: SizeName): Promise<string[] | null> {
  if (!process.env.XDG_RUNTIME_DIR || !(await isLingering())) return null;
  // Newer systemd ends a whole scope when one process in it runs out of memory. Older ones don't know the setting.
  for (const [program = '', ...args] of [scopeCommand(size, 'OOMPolicy=continue'), scopeCommand(size)]) {
    if (showsLimits(await outputOf(program, [...args, 'sh', '-c', READ_OWN_LIMITS]), SIZES[size]))
      return [program, ...args];
  }
  return null;
}

async function procNumber(file: string, name: string): Promise<number | undefined> {
  const text = await readText(file).catch(logIgnored(`read ${file}`));
  const match = new RegExp(`^${name}:? +(\\d+)`, 'm').exec(text ?? '');
  return match ? Number(match[1]) : undefined;
}

/** In bytes. macOS counts its file cache as used, so without /proc at least a gigabyte is assumed. */
export async function availableMemory(): Promise<number> {
  const kibibytes = await procNumber('/proc/meminfo', 'MemAvailable');
  return kibibytes === undefined ? Math.max(freemem(), GIGABYTE) : kibibytes * 1024;
}

/** How many processes the kernel has killed for lack of memory since it started. */
export async function outOfMemoryKills(): Promise<number> {
  return (await procNumber('/proc/vmstat', 'oom_kill')) ?? 0;
}
