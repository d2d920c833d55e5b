import { createServer, type Server, type Socket } from 'node:net';
import { noop } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { connectToSocket, listenOnLoopback, splice } from '../../system/sockets';

export function relayServer(connectOnward: (client: Socket) => Promise<Socket>): Server {
  return createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    // The socket closes after an error, and `splice` passes that on to the other side.
    client.on('error', noop);
    connectOnward(client).then(
      (other) => (client.destroyed ? other.destroy() : splice(client, other)),
      (error: unknown) => {
        logIgnored('pass a connection on to the host')(error);
        // A plain close would read as an empty answer from the server.
        if (!client.destroyed) client.resetAndDestroy();
      },
    );
  });
}

/** Gives one of the warden's sockets a loopback URL, which is what agents and tools understand. */
export async function relayToWarden(socketPath: string): Promise<string> {
  return `http://127.0.0.1:${await listenOnLoopback(relayServer(() => connectToSocket(socketPath)))}`;
}
