import { homedir } from 'node:os';
import type { Option } from 'commander';
import { flag } from './flags';

/** The user's shell has turned `~/sdk` into a path of this computer's, but the host's home folder was meant. */
function withTilde(path: string): string {
  const home = homedir();
  return path === home || path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}

export const toolsFlag = (): Option =>
  flag(
    '--tools <dir>',
    'a folder of the host’s that sandboxes may read and run programs from, or none; repeats',
  ).argParser((value, earlier: string[] = []) => [...earlier, withTilde(value)]);
