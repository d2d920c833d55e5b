import { createServer } from 'node:net';
import { isUp } from '../../../shared/model/warden-state';
import { mayBeWoken } from '../../../shared/rules/warden/status';
import { deferred } from '../../system/async';
import { systemClock } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import { listenOnSocket } from '../../system/sockets';
import { socketPipe } from '../../wire/peer';
import { requireAgent } from '../agent-programs';
import { outOfMemoryKills } from '../isolation/sizes';
import { sandboxPaths } from '../paths';
import { stopForHostShutdown } from './lifecycle';
import { openWarden } from './open';
import { startSandbox } from './sandbox-process';
import type { WardenEnvironment } from './warden';

/** A command makes several calls, each on a connection of its own, so an unused warden waits this long for the next. */
const LINGER_MS = 1500;

/** The warden's process. It watches over one sandbox for as long as that is up, or may be woken, or anyone is asking about it. */
export async function runWarden(hostFolder: string, id: string): Promise<void> {
  const paths = sandboxPaths(hostFolder, id);
  const clock = systemClock;
  const server = createServer();
  let isRetired = false;
  const environment: WardenEnvironment = {
    paths,
    clock,
    startSandbox,
    outOfMemoryKills,
    requireAgent: (agent) => requireAgent(hostFolder, agent),
  };
  const opened = await openWarden(environment, () => {
    isRetired = true;
    server.close();
  });
  const { warden, notifier } = opened;

  let connections = 0;
  let usedAt = clock.now();
  server.on('connection', (socket) => {
    connections++;
    void opened.serve(socketPipe(socket)).then(() => {
      connections--;
      usedAt = clock.now();
    });
  });
  await listenOnSocket(server, paths.socket);

  const done = deferred();
  function isUnused(): boolean {
    const isOff = !isUp(warden.state) && !warden.sandbox && !mayBeWoken(warden, clock.now()) && !notifier.isBusy;
    return connections === 0 && (isRetired || (isOff && clock.now() - usedAt > LINGER_MS));
  }
  async function exitIfUnused(): Promise<void> {
    await warden.store.report();
    if (!isUnused()) return;
    server.close();
    done.resolve();
  }
  clock.every(LINGER_MS / 3, () => {
    if (isUnused()) void warden.withLock(exitIfUnused);
  });
  process.once('SIGTERM', () => {
    const stopping = warden.withLock(stopForHostShutdown).catch(logIgnored('stop cleanly at shutdown'));
    void stopping.then(() => notifier.sendLastMessages()).then(done.resolve);
  });
  await done.promise;
  await opened.close();
}
