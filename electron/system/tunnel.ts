import { once } from 'node:events';
import { type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import type { Socket } from 'node:net';
import { connectToSocket } from './sockets';

/** Connects to `target`, a host and port, through the HTTP proxy that listens on a socket file. */
export async function tunnelThrough(
  socketPath: string,
  target: string,
  headers: OutgoingHttpHeaders = {},
): Promise<Socket> {
  const proxy = await connectToSocket(socketPath);
  const asking = request({ method: 'CONNECT', path: target, headers, createConnection: () => proxy });
  const [{ statusCode }, socket, head] = (await once(asking.end(), 'connect')) as [IncomingMessage, Socket, Buffer];
  if (statusCode !== 200) {
    socket.destroy();
    throw new Error(`${target} ${statusCode === 403 ? 'was refused' : 'could not be reached'}.`);
  }
  // Some servers speak first, and their greeting can arrive with the proxy's answer.
  if (head.length > 0) socket.unshift(head);
  return socket;
}
