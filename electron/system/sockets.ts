import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { type AddressInfo, connect, type Server, type Socket } from 'node:net';
import { basename, dirname } from 'node:path';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { hasCode } from '../../shared/model/errors';
import { logIgnored } from './debug-log';

/**
 * A socket's path may have only about a hundred bytes, and a home folder can use those up. Binding and connecting
 * are synchronous, so they are done by short name from inside the folder.
 */
function byShortName<T>(path: string, use: (name: string) => T): T {
  if (Buffer.byteLength(path) < 100) return use(path);
  process.chdir(dirname(path));
  try {
    return use(`./${basename(path)}`);
  } finally {
    process.chdir('/');
  }
}

export async function connectToSocket(path: string): Promise<Socket> {
  const socket = byShortName(path, (name) => connect({ path: name, allowHalfOpen: true }));
  await once(socket, 'connect');
  return socket;
}

export async function listenOnSocket(server: Server, path: string): Promise<void> {
  // On Windows the path names a pipe, which leaves no file behind.
  if (process.platform !== 'win32') await rm(path, { force: true });
  await once(
    byShortName(path, (name) => server.listen(name)),
    'listening',
  );
}

export async function listenOnLoopback(server: Server, port = 0, address = '127.0.0.1'): Promise<number> {
  await once(server.listen(port, address), 'listening');
  return (server.address() as AddressInfo).port;
}

/** Carries bytes both ways. When one side ends its output, the other side's input ends; a failure closes both sides. */
export function splice(a: Duplex, b: Duplex): void {
  for (const [from, to] of [
    [a, b],
    [b, a],
  ] as const) {
    from.pipe(to);
    from.on('error', (error) => {
      if (!hasCode(error, 'ECONNRESET', 'EPIPE')) logIgnored('relay a connection')(error);
      to.destroy();
    });
    from.on('close', () => {
      if (!from.readableEnded) to.destroy();
    });
  }
}

/** What arrives on a socket. Unlike plain iteration, reaching the end leaves it open for writing. */
export const incomingBytes = (socket: Socket): AsyncIterable<Buffer> => socket.iterator({ destroyOnReturn: false });

/** Ends only the socket's output. */
export const writeAndEnd = (socket: Socket, bytes: AsyncIterable<Buffer>): Promise<void> => pipeline(bytes, socket);
