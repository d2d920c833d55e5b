import { createServer } from 'node:net';
import { join } from 'node:path';
import * as z from 'zod';
import { LidhopError } from '../../shared/model/errors';
import { listSome, SECOND } from '../../shared/text/quantities';
import { writeFenceScript } from '../engine/auto/fence-script';
import {
  askGuard,
  endStandIn,
  GUARD_CALLS,
  guardConnectionLost,
  guardSocketPath,
  type GuardStatus,
  isGuardListening,
} from '../engine/auto/guard-client';
import type { Engine } from '../engine/engine';
import { type Power, watchPower } from '../power/watch';
import type { MessageWindow } from '../power/windows';
import { readConsents } from '../store/consents';
import { log } from '../store/log';
import { ignore } from '../system/async';
import { withLock } from '../system/lock';
import { listenOnSocket } from '../system/sockets';
import { dispatchTo } from '../wire/calls';
import { Peer, socketPipe } from '../wire/peer';
import { Guard, type GuardOptions } from './guard';
import { startWatchdog } from './watchdog';

export { askGuard, type GuardStatus };

/** A stand-in that can't even start must not be started again and again. */
const STAND_IN_TRIAL_MS = 10 * SECOND;

/** What only the Electron app can add to the system's own events. */
export interface AppPowers {
  hasOtherDisplay?: () => boolean;
  makeWindow?: () => MessageWindow;
}

export function stillArmed(repos: string[]): LidhopError {
  const hint =
    'Its sandbox takes over when the lease runs out, and the agent here is held. To go on here, run `lidhop keep`.';
  return new LidhopError('host_unreachable', `The standby of ${listSome(repos)} could not be disarmed.`, hint);
}

export interface RunningGuard {
  guard: Guard;
  power: Power;
  status(): GuardStatus;
  /** Returns the repos whose standbys could not be disarmed. */
  close(): Promise<string[]>;
}

export interface ServiceOptions extends Omit<GuardOptions, 'sleepTrouble'>, AppPowers {
  /** Makes it a stand-in, and is called when another guard wants its place. */
  onAskedToMakeWay?: () => void;
}

export async function startGuard(engine: Engine, options: ServiceOptions): Promise<RunningGuard> {
  const { home } = engine;
  const isStandIn = options.onAskedToMakeWay !== undefined;
  const server = createServer();
  if (!isStandIn) await endStandIn(home);
  await withLock(join(home, 'locks', 'guard'), 'Another guard is starting.', async () => {
    if (await isGuardListening(home)) throw new LidhopError('guard_running', 'A guard is running already.');
    await listenOnSocket(server, guardSocketPath(home));
  });
  // The app may have been moved or upgraded.
  if ((await readConsents(home)).length > 0) await writeFenceScript(engine);
  const guard: Guard = new Guard(engine, {
    ...options,
    sleepTrouble: () => power.trouble(),
    onChange() {
      power.setArmed(guard.isArmed);
      options.onChange();
    },
  });
  const power = watchPower(
    { sleep: () => guard.sleep(), wake: () => guard.wake(), hasOtherDisplay: options.hasOtherDisplay },
    options.makeWindow,
    () => options.onChange(),
  );
  let callOffWatchdog: () => void = ignore;
  const onFailure = (error: Error): void => log(home, `guard: its watchdog failed: ${error.message}`);
  const watching = setTimeout(
    () => (callOffWatchdog = startWatchdog(options.leaseMs, onFailure)),
    isStandIn ? STAND_IN_TRIAL_MS : 0,
  );
  const status = (): GuardStatus => ({ protections: guard.protections(), sleepTrouble: power.trouble(), isStandIn });
  const dispatch = dispatchTo(GUARD_CALLS, {
    status: () => guard.refresh().then(status),
    protections: () => guard.refresh().then(() => guard.protections()),
    makeWay: () => void options.onAskedToMakeWay?.(),
  });
  server.on('connection', (socket) => new Peer(socketPipe(socket), { dispatch, lost: guardConnectionLost }));
  return {
    guard,
    power,
    status,
    close: () =>
      guard.close().finally(() => {
        clearTimeout(watching);
        callOffWatchdog();
        power.close();
        server.close();
      }),
  };
}
