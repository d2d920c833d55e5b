// The terminal of another process.
import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { outputOf } from './run';

export interface ProcessTerminal {
  device: string;
  /** The process has the terminal now, and was not suspended with Ctrl-Z. */
  isInForeground: boolean;
}

/** Reads the columns `tty`, `pgid` and `tpgid` of `ps`, which shows a missing terminal as question marks. */
export function parseTerminal(line: string): ProcessTerminal | undefined {
  const [, name, group, foregroundGroup] = /^\s*(\w[\w/]*) +(\d+) +(\d+)\s*$/.exec(line) ?? [];
  return name ? { device: `/dev/${name}`, isInForeground: group === foregroundGroup } : undefined;
}

export async function terminalOf(pid: number): Promise<ProcessTerminal | undefined> {
  if (process.platform === 'win32') return undefined;
  return parseTerminal((await outputOf('ps', ['-o', 'tty=,pgid=,tpgid=', '-p', String(pid)])) ?? '');
}

/** Never waits, even for a terminal that was stopped with Ctrl-S. */
export function writeToTerminal(device: string, text: string): void {
  const file = openSync(device, constants.O_WRONLY | constants.O_NOCTTY | constants.O_NONBLOCK);
  try {
    writeSync(file, text);
  } finally {
    closeSync(file);
  }
}
