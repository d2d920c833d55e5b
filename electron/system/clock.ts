import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { uptime } from 'node:os';
import type { Moment } from '../../shared/rules/claim';

export interface Timer {
  cancel(): void;
  /** Lets the process exit while the timer is pending. */
  unref(): Timer;
}

/** Time and timers, passed in so that a test can replace them. */
export interface Clock {
  /** Milliseconds since 1970. It jumps when the system's clock is set. */
  now(): number;
  /** Never goes back. On Linux it stands still while the machine sleeps. */
  monotonic(): number;
  /** The time since boot, which counts sleep and which the fence's shell script can read too. */
  sinceBoot(): Moment;
  after(milliseconds: number, action: () => void): Timer;
  every(milliseconds: number, action: () => void): Timer;
}

let bootId: string | undefined;

function readBootId(): string {
  if (process.platform === 'darwin')
    return execFileSync('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid']).toString().trim();
  return readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
}

function sinceBoot(): Moment {
  // Windows gives a boot no id, so a time from before a restart would pass for a later one. The date stands in there.
  if (process.platform === 'win32') return { boot: 'date', ms: Date.now() };
  return { boot: (bootId ??= readBootId()), ms: Math.round(uptime() * 1000) };
}

function timerOf(timeout: NodeJS.Timeout): Timer {
  return {
    cancel: () => clearTimeout(timeout),
    unref: () => timerOf(timeout.unref()),
  };
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  sinceBoot,
  after: (milliseconds, action) => timerOf(setTimeout(action, milliseconds)),
  every: (milliseconds, action) => timerOf(setInterval(action, milliseconds)),
};

/** Rejects with the signal's reason if that aborts first. */
export function sleep(clock: Clock, milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const onAbort = (): void => {
      timer.cancel();
      reject(signal?.reason as Error);
    };
    const timer = clock.after(milliseconds, () => {
      signal?.removeEventListener('abort', onAbort);
      resolve();
    });
    signal?.addEventListener('abort', onAbort, { once: true });
  });
}
