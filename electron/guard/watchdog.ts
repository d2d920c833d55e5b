import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { ownCommand } from '../system/launcher';

// If the guard dies while the laptop is awake, an armed standby takes the silence for sleep, and repeats steps that the
// laptop has run. So a small process waits on a pipe from the guard, and starts a stand-in if the pipe closes before
// the guard has written a line to it.

/** The watchdog is a shell, so that it survives somebody killing every Node or Electron process. */
const POSIX_WATCHDOG = ['sh', '-c', 'read -r _ || exec "$@"', 'sh'];
const WINDOWS_WATCHDOG = [
  process.execPath,
  '-e',
  `process.stdin.on('data', () => process.exit()).on('end', () => require('child_process').spawn(process.argv[1], process.argv.slice(2), { detached: true, windowsHide: true, stdio: 'ignore' }).unref())`,
  '--',
];

/** Returns the function that ends the watchdog without starting a stand-in. */
export function startWatchdog(leaseMs: number | undefined, onFailure: (error: Error) => void): () => void {
  const standIn = ownCommand('guard', '--stand-in', ...(leaseMs ? ['--lease', `${leaseMs / 1000}s`] : []));
  const [program = '', ...args] = process.platform === 'win32' ? WINDOWS_WATCHDOG : POSIX_WATCHDOG;
  const child = spawn(program, [...args, standIn.program, ...standIn.args], {
    env: standIn.env,
    cwd: '/',
    detached: true,
    windowsHide: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  child.on('error', onFailure).unref();
  (child.stdin as Socket).on('error', onFailure).unref();
  return () => child.stdin.end('\n');
}
