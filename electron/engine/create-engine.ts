import { join } from 'node:path';
import { useFolderFacts } from '../checkpoint/git/plain-folders';
import {
  bootstrapGate,
  Connector,
  type DriverContext,
  HostConnections,
  type OpenGate,
  type SshQuestions,
} from '../hosts';
import { startDebugLog } from '../store/log';
import { type Clock, systemClock } from '../system/clock';
import { defaultHome } from '../system/default-home';
import type { Engine } from './engine';
import { folderFactsOf } from './known-folders';
import { pull } from './sandboxes/pull';

export { defaultHome };

/** What a test replaces, to run the real engine against hosts that are in memory. */
export interface EngineOptions extends Pick<DriverContext, 'providerOf'> {
  home?: string;
  clock?: Clock;
  openGate?: OpenGate;
}

export function createEngine(questions: SshQuestions, options: EngineOptions = {}): Engine {
  const { home = defaultHome(), clock = systemClock, providerOf } = options;
  startDebugLog(home);
  useFolderFacts(folderFactsOf(home));
  // Every bundle that holds the engine is in the same folder as the program that is uploaded to hosts.
  const hostProgram = join(__dirname, 'keeper.cjs.gz');
  const openGate = options.openGate ?? bootstrapGate(hostProgram);
  const engine: Engine = {
    home,
    clock,
    program: process.env.APPIMAGE ?? (__dirname.includes('.asar') ? process.execPath : __filename),
    hostProgram,
    hosts: new HostConnections({
      home,
      clock,
      connector: new Connector(home, clock, questions, openGate),
      pullWork: (sandbox, state) => pull(engine, sandbox, state),
      providerOf,
    }),
  };
  return engine;
}
