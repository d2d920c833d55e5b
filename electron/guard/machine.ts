import { type FileWatchers, systemFileWatchers } from '../engine/file-watchers';
import { watchPower } from '../power/watch';
import { openControlSocket } from './control-socket';
import { startWatchdog } from './watchdog';

/** Everything that ties the guard to the computer that it runs on, apart from `engine.clock`. A test replaces it. */
export interface GuardMachine {
  fileWatchers: FileWatchers;
  watchPower: typeof watchPower;
  openControlSocket: typeof openControlSocket;
  startWatchdog: typeof startWatchdog;
}

export const thisMachine: GuardMachine = {
  fileWatchers: systemFileWatchers,
  watchPower,
  openControlSocket,
  startWatchdog,
};
