import { request } from 'node:http';
import { createServer, type Server, type Socket } from 'node:net';
import { formatAllowRule } from '../../../shared/model/network-policy';
import type { Forward } from '../../../shared/model/warden-state';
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

function tunnel(socketPath: string, target: string): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const connecting = request({ socketPath, method: 'CONNECT', path: target, agent: false });
    connecting.on('error', reject).end();
    connecting.once('connect', ({ statusCode }, socket: Socket, head: Buffer) => {
      if (statusCode !== 200) {
        socket.destroy();
        return reject(new Error(`${target} was refused.`));
      }
      socket.allowHalfOpen = true;
      // Some servers speak first, and their greeting can arrive with the proxy's answer.
      if (head.length > 0) socket.unshift(head);
      resolve(socket);
    });
  });
}

/** Listeners that carry plain TCP through the warden's proxy. */
export class Forwarders {
  private servers: Server[] = [];

  /** Returns, for each forward, whether it is listening. It isn't if the agent has taken its port. */
  async replace(socketPath: string, forwards: readonly Forward[]): Promise<boolean[]> {
    for (const server of this.servers) server.close();
    this.servers = forwards.map((forward) => relayServer(() => tunnel(socketPath, formatAllowRule(forward))));
    const listening = this.servers.map((server, position) =>
      listenOnLoopback(server, forwards[position]?.port, forwards[position]?.address),
    );
    return (await Promise.allSettled(listening)).map(({ status }) => status === 'fulfilled');
  }
}
