import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** Lidhop's own folder on this computer. */
export function defaultHome(
  env: NodeJS.ProcessEnv = process.env,
  platform: string = process.platform,
  home = homedir(),
): string {
  if (env.LIDHOP_HOME) return resolve(env.LIDHOP_HOME);
  if (platform === 'darwin') return join(home, 'Library', 'Application Support', 'Lidhop');
  if (platform === 'win32') return join(env.LOCALAPPDATA || join(home, 'AppData', 'Local'), 'Lidhop');
  return join(env.XDG_DATA_HOME || join(home, '.local', 'share'), 'lidhop');
}
