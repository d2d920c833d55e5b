import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { uptime } from 'node:os';
import type { Moment } from '../../shared/claim';

let bootId: string | undefined;

function readBootId(): string {
  if (process.platform === 'linux') return readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  if (process.platform === 'darwin')
    return execFileSync('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid']).toString().trim();
  return 'unknown';
}

/** The time since boot, which counts sleep and which the fence's shell script can read too. */
export function moment(): Moment {
  return { boot: (bootId ??= readBootId()), ms: Math.round(uptime() * 1000) };
}
