import { createServer } from 'node:net';
import { join } from 'node:path';
import { LidhopError } from '../../shared/model/errors';
import {
  endStandIn,
  GUARD_CALLS,
  guardConnectionLost,
  guardSocketPath,
  isGuardListening,
} from '../engine/auto/guard-client';
import { withLock } from '../system/lock';
import { listenOnSocket } from '../system/sockets';
import { dispatchTo, type Handlers } from '../wire/calls';
import { type Dispatch, Peer, socketPipe } from '../wire/peer';

export interface ControlSocket {
  /** `wrap` is called for each connection, and may answer more calls. */
  serve(handlers: Handlers<typeof GUARD_CALLS>, wrap?: (dispatch: Dispatch) => Dispatch): void;
  close(): void;
}

/** Makes this process the only guard, or fails with `guard_running`. A stand-in makes way, unless this is one too. */
export async function openControlSocket(home: string, isStandIn: boolean): Promise<ControlSocket> {
  const server = createServer();
  if (!isStandIn) await endStandIn(home);
  await withLock(join(home, 'locks', 'guard'), 'The Lidhop app or another `lidhop guard` is starting.', async () => {
    if (await isGuardListening(home))
      throw new LidhopError('guard_running', 'The Lidhop app or `lidhop guard` is running already.');
    await listenOnSocket(server, guardSocketPath(home));
  });
  return {
    serve(handlers, wrap = (dispatch) => dispatch) {
      const dispatch = dispatchTo(GUARD_CALLS, handlers);
      server.on(
        'connection',
        (socket) => new Peer(socketPipe(socket), { dispatch: wrap(dispatch), lost: guardConnectionLost }),
      );
    },
    close: () => server.close(),
  };
}
