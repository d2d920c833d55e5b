import { request } from 'node:http';
import { createServer, type Server, type Socket } from 'node:net';
import { formatAllowRule } from '../../../shared/model/network-policy';
import type { Forward } from '../../../shared/model/warden-state';
import { ignore } from '../../system/async';
import { connectToSocket, listenOnLoopback, splice } from '../../system/sockets';

function relayServer(reach: () => Promise<Socket>): Server {
  return createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    client.on('error', ignore);
    reach().then(
      (other) => (client.destroyed ? other.destroy() : splice(client, other)),
      () => client.destroy(),
    );
  });
}

/** Gives one of the warden's sockets a loopback URL, which is what agents and tools understand. */
export async function relayToWarden(socketPath: string): Promise<string> {
  return `http://127.0.0.1:${await listenOnLoopback(relayServer(() => connectToSocket(socketPath)))}`;
}

function tunnel(socketPath: string, target: string): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const asking = request({ socketPath, method: 'CONNECT', path: target, agent: false });
    asking.on('error', reject).end();
    asking.once('connect', ({ statusCode }, socket: Socket, head: Buffer) => {
      if (statusCode !== 200) return reject(new Error(`${target} was refused.`, { cause: socket.destroy() }));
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

  /** Returns which of them are listening. One whose port the agent has taken is not. */
  async replace(socketPath: string, forwards: readonly Forward[]): Promise<boolean[]> {
    for (const server of this.servers) server.close();
    this.servers = forwards.map((forward) => relayServer(() => tunnel(socketPath, formatAllowRule(forward))));
    const listening = this.servers.map((server, position) =>
      listenOnLoopback(server, forwards[position]?.port, forwards[position]?.address),
    );
    return (await Promise.allSettled(listening)).map(({ status }) => status === 'fulfilled');
  }
}
