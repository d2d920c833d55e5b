import { createServer } from 'node:net';
import { join } from 'node:path';
import * as z from 'zod';
import { LidhopError } from '../../../shared/errors';
import { type Protection, protectionSchema } from '../../../shared/protection';
import { method } from '../../../shared/protocol';
import { listSome, SECOND } from '../../../shared/quantities';
import { type Power, watchPower } from '../../power/watch';
import type { MessageWindow } from '../../power/windows';
import { ignore } from '../../system/async';
import { withLock } from '../../system/lock';
import { connectToSocket, listenOnSocket } from '../../system/sockets';
import { callerFor, dispatchTo } from '../../wire/calls';
import { Peer, socketPipe } from '../../wire/peer';
import type { Engine } from '../engine';
import { readConsents } from '../store/consents';
import { repoKey } from '../store/records';
import { writeFenceScript } from './fence-script';
import { Guard, type GuardOptions } from './guard';

// One guard runs at a time. Its socket is both the lock and the way for commands to ask it.

const GUARD_CALLS = { protections: method({}, z.array(protectionSchema)) };
const ANSWER_MS = 10 * SECOND;

const socketOf = (home: string): string =>
  process.platform === 'win32' ? `\\\\.\\pipe\\lidhop-guard-${repoKey(home)}` : join(home, 'guard.sock');

const lost = (): LidhopError => new LidhopError('no_guard', 'The guard does not answer.');

/** What the running guard says, after a fresh look. Undefined if none runs. */
export async function askGuard(home: string): Promise<Protection[] | undefined> {
  const socket = await connectToSocket(socketOf(home)).catch(ignore);
  if (!socket) return undefined;
  const peer = new Peer(socketPipe(socket), { lost });
  peer.expectLife(ANSWER_MS);
  return callerFor(GUARD_CALLS, peer)('protections', {})
    .catch(ignore)
    .finally(() => peer.close());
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
  /** Returns the repos whose standbys could not be disarmed. */
  close(): Promise<string[]>;
}

export async function startGuard(engine: Engine, options: GuardOptions & AppPowers): Promise<RunningGuard> {
  const path = socketOf(engine.home);
  const server = createServer();
  await withLock(join(engine.home, 'locks', 'guard'), 'Another guard is starting.', async () => {
    const other = await connectToSocket(path).catch(ignore);
    other?.destroy();
    if (other) throw new LidhopError('guard_running', 'A guard is running already.');
    await listenOnSocket(server, path);
  });
  // The app may have been moved or upgraded.
  if ((await readConsents(engine.home)).length > 0) await writeFenceScript(engine);
  const guard: Guard = new Guard(engine, {
    ...options,
    onChange() {
      power.setArmed(guard.isArmed);
      options.onChange();
    },
  });
  const power = watchPower(
    { sleep: () => guard.sleep(), wake: () => guard.wake(), hasOtherDisplay: options.hasOtherDisplay },
    options.makeWindow,
  );
  const dispatch = dispatchTo(GUARD_CALLS, { protections: () => guard.look().then(() => guard.protections()) });
  server.on('connection', (socket) => new Peer(socketPipe(socket), { dispatch, lost }));
  return {
    guard,
    power,
    close: () =>
      guard.close().finally(() => {
        power.close();
        server.close();
      }),
  };
}
