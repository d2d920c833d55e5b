import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { CloudHost } from '../../shared/model/host';
import type { Cloud } from '../hosts/cloud/cloud';
import { HostConnections } from '../hosts/connections';
import type { SshQuestions } from '../hosts/ssh/types';
import { startDebugLog } from '../store/log';
import { type Clock, systemClock } from '../system/clock';

/** What every use case works with. It does no terminal or window I/O: fronts pass in how to ask and tell. */
export interface Engine {
  home: string;
  clock: Clock;
  hosts: HostConnections;
  /** A file that exists for as long as this Lidhop is installed. */
  program: string;
}

export type Progress = (message: string) => void;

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

export function createEngine(questions: SshQuestions): Engine {
  const home = defaultHome();
  startDebugLog(home);
  // Every bundle that holds the engine sits beside the keeper's.
  const program = process.env.APPIMAGE ?? (__dirname.includes('.asar') ? process.execPath : __filename);
  const openCloud = async (host: CloudHost): Promise<Cloud> => {
    const [{ Cloud }, { openProvider }] = await Promise.all([
      import('../hosts/cloud/cloud'),
      import('../hosts/cloud/account'),
    ]);
    return new Cloud(engine, host, await openProvider(home, host));
  };
  const engine: Engine = {
    home,
    clock: systemClock,
    program,
    hosts: new HostConnections(home, join(__dirname, 'keeper.cjs.gz'), questions, openCloud),
  };
  return engine;
}
