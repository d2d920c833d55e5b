import { createServer } from 'node:net';
import { LidhopError } from '../../../shared/model/errors';
import { asLost, cutOffAt, isUp, withoutWarden } from '../../../shared/model/warden-state';
import { WARDEN_CALLS } from '../../../shared/protocol/calls';
import { deferred, ignore } from '../../system/async';
import { listenOnSocket } from '../../system/sockets';
import { dispatchTo } from '../../wire/calls';
import { Peer, socketPipe } from '../../wire/peer';
import { ownProgram, sandboxPaths } from '../paths';
import { isWiped, readSavedState } from '../saved-state';

import { wardenHandlers } from './handlers';
import { KeptKey } from './kept-key';
import { finishWork } from './lifecycle';
import { EventLog } from './log';
import { powerOff } from './power';
import { StateRecord } from './record';
import { startClock } from './scheduler';
import { Warden } from './warden';

/** A command makes several calls, each on a connection of its own. */
const LINGER_MS = 1500;

/** The host is shutting down. The state stays "running", which the next reader knows to mean a restart. */
function shutDown(warden: Warden): Promise<void> {
  const { record } = warden;
  return warden.steps.run(async () => {
    // First, since the host may not wait for the agent to end.
    record.update({ cutOff: record.state.cutOff ?? cutOffAt(record.state, Date.now()) });
    await finishWork(warden);
    if (record.state.agentState !== 'interrupted') record.update({ cutOff: undefined });
    await powerOff(warden);
  });
}

/** Watches over one sandbox for as long as it is up or anyone is asking about it. */
export async function runWarden(hostFolder: string, id: string): Promise<void> {
  const paths = sandboxPaths(hostFolder, id);
  const saved = withoutWarden(await readSavedState(paths));
  const record = new StateRecord(paths.state, saved);
  record.update({ ...((await isWiped(paths, saved)) && asLost(saved)), program: ownProgram() });
  await record.report();
  const warden = new Warden(paths, record, await EventLog.open(paths.log));
  const keptKey = new KeptKey(warden);
  void keptKey.follow();

  let [connections, usedAt, isRetired] = [0, Date.now(), false];
  const flush = (): Promise<unknown> => Promise.all([record.close(), warden.log.flushed()]);
  const handlers = wardenHandlers(warden, keptKey, async () => {
    isRetired = true;
    server.close();
    await flush();
  });
  const dispatch = dispatchTo(WARDEN_CALLS, handlers);
  const server = createServer((socket) => {
    connections++;
    void new Peer(socketPipe(socket), {
      dispatch,
      lost: () => new LidhopError('cancelled', 'The laptop went away.'),
    }).closed.then(() => {
      connections--;
      usedAt = Date.now();
    });
  });
  await listenOnSocket(server, paths.socket);
  startClock(warden);

  const done = deferred();
  const isUnused = (): boolean =>
    connections === 0 && (isRetired || (!isUp(warden.state) && !warden.box && Date.now() - usedAt > LINGER_MS));
  const exitIfUnused = async (): Promise<void> => {
    await record.report();
    if (!isUnused()) return;
    server.close();
    done.resolve();
  };
  setInterval(() => isUnused() && void warden.steps.run(exitIfUnused), LINGER_MS / 3);
  process.once('SIGTERM', () => void shutDown(warden).catch(ignore).then(done.resolve));
  await done.promise;
  await flush();
}
