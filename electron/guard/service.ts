import { createServer } from 'node:net';
import { join } from 'node:path';
import * as z from 'zod';
import { LidhopError } from '../../shared/model/errors';
import { method } from '../../shared/protocol/calls';
import { protectionSchema, sleepTroubleSchema } from '../../shared/rules/protection';
import { listSome, SECOND } from '../../shared/text/quantities';
import type { Engine } from '../engine/engine';
import { type Power, watchPower } from '../power/watch';
import type { MessageWindow } from '../power/windows';
import { readConsents } from '../store/consents';
import { log } from '../store/log';
import { repoKey } from '../store/records';
import { ignore, pollUntil } from '../system/async';
import { withLock } from '../system/lock';
import { connectToSocket, listenOnSocket } from '../system/sockets';
import { type Caller, callerFor, dispatchTo } from '../wire/calls';
import { Peer, socketPipe } from '../wire/peer';
import { writeFenceScript } from './fence-script';
import { Guard, type GuardOptions } from './guard';
import { startWatchdog } from './watchdog';

// One guard runs at a time. Its socket is both the lock and the way for commands to ask it.

const statusSchema = z.object({
  protections: z.array(protectionSchema),
  sleepTrouble: sleepTroubleSchema,
  /** The watchdog started it, and it makes way for any other. */
  isStandIn: z.boolean(),
});
export type GuardStatus = z.infer<typeof statusSchema>;

const GUARD_CALLS = {
  status: method({}, statusSchema),
  /** All that a guard of an earlier release answers, and its commands ask. */
  protections: method({}, statusSchema.shape.protections),
  /** A stand-in disarms and ends. Any other guard does nothing. */
  makeWay: method({}, z.null()),
};
const ANSWER_MS = 10 * SECOND;
const MAKE_WAY_MS = 15 * SECOND;
/** A stand-in that can't even start must not be started again and again. */
const STAND_IN_TRIAL_MS = 10 * SECOND;

const socketOf = (home: string): string =>
  process.platform === 'win32' ? `\\\\.\\pipe\\lidhop-guard-${repoKey(home)}` : join(home, 'guard.sock');

const lost = (): LidhopError => new LidhopError('no_guard', 'The guard does not answer.');

async function withGuard<T>(
  home: string,
  ask: (call: Caller<typeof GUARD_CALLS>) => Promise<T>,
): Promise<T | undefined> {
  const socket = await connectToSocket(socketOf(home)).catch(ignore);
  if (!socket) return undefined;
  const peer = new Peer(socketPipe(socket), { lost });
  peer.expectLife(ANSWER_MS);
  return ask(callerFor(GUARD_CALLS, peer))
    .catch(ignore)
    .finally(() => peer.close());
}

/** What the running guard says, after a fresh look. Undefined if none runs. */
export function askGuard(home: string): Promise<GuardStatus | undefined> {
  return withGuard(home, (call) =>
    call('status', {}).catch(async () => ({
      protections: await call('protections', {}),
      sleepTrouble: null,
      isStandIn: false,
    })),
  );
}

async function isListening(home: string): Promise<boolean> {
  const socket = await connectToSocket(socketOf(home)).catch(ignore);
  socket?.destroy();
  return socket !== undefined;
}

export async function endStandIn(home: string): Promise<void> {
  if (!(await askGuard(home))?.isStandIn) return;
  await withGuard(home, (call) => call('makeWay', {}));
  await pollUntil(async () => !(await isListening(home)), MAKE_WAY_MS);
}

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
    if (await isListening(home)) throw new LidhopError('guard_running', 'A guard is running already.');
    await listenOnSocket(server, socketOf(home));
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
  server.on('connection', (socket) => new Peer(socketPipe(socket), { dispatch, lost }));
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
