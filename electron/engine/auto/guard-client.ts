// One guard runs at a time, in the app or as `lidhop guard`. Its socket is both its lock and the way to ask it.
import type { Socket } from 'node:net';
import { join } from 'node:path';
import * as z from 'zod';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { method } from '../../../shared/protocol/calls';
import { protectionSchema, sleepTroubleSchema } from '../../../shared/rules/protection';
import { SECOND } from '../../../shared/text/quantities';
import { repoKey } from '../../store/repos';
import { pollUntil } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { connectToSocket } from '../../system/sockets';
import { type Caller, callerFor } from '../../wire/calls';
import { Peer, socketPipe } from '../../wire/peer';

const statusSchema = z.object({
  protections: z.array(protectionSchema),
  sleepTrouble: sleepTroubleSchema,
  /** The watchdog started this guard in place of one that was killed. It makes way for any other. */
  isStandIn: z.boolean(),
});
export type GuardStatus = z.infer<typeof statusSchema>;

export const GUARD_CALLS = {
  status: method({}, statusSchema),
  /** The only call that the guards and commands of some earlier releases know. */
  protections: method({}, statusSchema.shape.protections),
  /** A stand-in disarms and ends. Any other guard does nothing. */
  makeWay: method({}, z.null()),
};
const ANSWER_TIMEOUT_MS = 10 * SECOND;
const MAKE_WAY_TIMEOUT_MS = 15 * SECOND;

export const guardSocketPath = (home: string): string =>
  process.platform === 'win32' ? `\\\\.\\pipe\\lidhop-guard-${repoKey(home)}` : join(home, 'guard.sock');

export const guardConnectionLost = (): LidhopError =>
  new LidhopError('no_guard', 'The Lidhop that runs in the background does not answer.');

export async function connectToGuard(home: string): Promise<Socket | undefined> {
  try {
    return await connectToSocket(guardSocketPath(home));
  } catch (error) {
    // These two codes only mean that no guard runs.
    if (!hasCode(error, 'ENOENT', 'ECONNREFUSED')) logIgnored('connect to the guard')(error);
    return undefined;
  }
}

async function withGuard<T>(
  home: string,
  ask: (call: Caller<typeof GUARD_CALLS>) => Promise<T>,
): Promise<T | undefined> {
  const socket = await connectToGuard(home);
  if (!socket) return undefined;
  const peer = new Peer(socketPipe(socket), { lost: guardConnectionLost });
  peer.expectLife(ANSWER_TIMEOUT_MS);
  return ask(callerFor(GUARD_CALLS, peer))
    .catch(logIgnored('ask the guard'))
    .finally(() => peer.close());
}

/** The running guard's status, after it has read the sessions and consents again. Undefined if no guard runs. */
export function askGuard(home: string): Promise<GuardStatus | undefined> {
  return withGuard(home, async (call) => {
    const status = await call('status', {}).catch(logIgnored('get the guard’s full status'));
    return status ?? { protections: await call('protections', {}), sleepTrouble: null, isStandIn: false };
  });
}

export async function isGuardListening(home: string): Promise<boolean> {
  const socket = await connectToGuard(home);
  socket?.destroy();
  return socket !== undefined;
}

/** If the running guard is a stand-in, asks it to disarm and end, and waits for that. */
export async function endStandIn(home: string): Promise<void> {
  if (!(await askGuard(home))?.isStandIn) return;
  await withGuard(home, (call) => call('makeWay', {}));
  await pollUntil(async () => !(await isGuardListening(home)), MAKE_WAY_TIMEOUT_MS);
}
