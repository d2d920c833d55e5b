import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import type { ListeningPort, PortPair } from '../../../shared/model/ports';
import type { SandboxHandle } from '../../hosts';
import { finishesWithin, noop } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { incomingBytes, listenOnLoopback, writeAndEnd } from '../../system/sockets';

/** A browser may look for `localhost` at either address. */
const LOOPBACK = { v4: '127.0.0.1', v6: '::1' };
/** For each connection. Many of them must not keep key presses waiting behind their uploads. */
const MOST_IN_FLIGHT = 256 * 1024;
const PROBE_MS = 500;

export interface PortForward {
  remotePort: number;
  localPort: number;
  url: string;
  close(): void;
}

export function listPorts({ call, record }: SandboxHandle): Promise<ListeningPort[]> {
  return call('ports', { id: record.id }).catch((error: unknown) => {
    if (!hasCode(error, 'protocol')) throw error;
    throw new LidhopError(
      'wrong_state',
      `An earlier release of Lidhop started ${record.id}, so its ports can’t be reached.`,
      'Bring the work back, and hand off again.',
    );
  });
}

/** macOS lets a program listen on the loopback address while another has the same port on all addresses, so this asks. */
async function isAnswered(port: number, host: string): Promise<boolean> {
  const socket = connect({ port, host });
  let isConnected = false;
  // A reset, unlike an orderly end, crashes a server that has no error handler.
  socket
    .on('connect', () => (isConnected = true))
    .resume()
    .end();
  await finishesWithin(once(socket, 'close').catch(noop), PROBE_MS);
  socket.destroy();
  return isConnected;
}

/** Returns the port, or undefined if it is taken. With 0, the system chooses one. */
async function listenOnLocalhost([v4, v6]: [Server, Server], wanted: number): Promise<number | undefined> {
  if (wanted && ((await isAnswered(wanted, LOOPBACK.v4)) || (await isAnswered(wanted, LOOPBACK.v6)))) return undefined;
  const port = await listenOnLoopback(v4, wanted, LOOPBACK.v4).catch((error: unknown) => {
    if (!hasCode(error, 'EADDRINUSE', 'EACCES')) throw error;
  });
  if (port) await listenOnLoopback(v6, port, LOOPBACK.v6).catch(logIgnored('listen on the IPv6 loopback address'));
  return port ?? undefined;
}

async function carry({ call, record }: SandboxHandle, port: number, socket: Socket): Promise<void> {
  const failed = new AbortController();
  socket.on('error', (error) => failed.abort(error));
  socket.on('close', () => socket.writableFinished || failed.abort());
  const streams = {
    input: incomingBytes(socket),
    output: (bytes: AsyncIterable<Buffer>) => writeAndEnd(socket, bytes),
  };
  try {
    await call('port', { id: record.id, port }, { ...streams, signal: failed.signal, mostInFlight: MOST_IN_FLIGHT });
  } finally {
    socket.destroy();
  }
}

/**
 * Serves a sandbox's port on this computer's loopback. A connection that fails ends alone, so the forward outlasts a
 * restart of the server, and this computer's sleep.
 */
export async function forwardPort(
  sandbox: SandboxHandle,
  { remote, local }: PortPair,
  onFailure: (error: LidhopError) => void = noop,
): Promise<PortForward> {
  const sockets = new Set<Socket>();
  const serve = (socket: Socket): void => {
    sockets.add(socket);
    carry(sandbox, remote, socket)
      .catch((error: unknown) => {
        // Browsers and servers drop connections all the time, which is nothing to tell the user.
        if (error instanceof LidhopError && !hasCode(error, 'internal', 'cancelled')) onFailure(error);
        logIgnored(`forward a connection to port ${remote} of ${sandbox.record.id}`)(error);
      })
      .finally(() => sockets.delete(socket));
  };
  const newServer = (): Server => createServer({ allowHalfOpen: true, noDelay: true }, serve);
  const servers: [Server, Server] = [newServer(), newServer()];
  const localPort =
    (await listenOnLocalhost(servers, local ?? remote)) ?? (local ? undefined : await listenOnLocalhost(servers, 0));
  if (!localPort)
    throw new LidhopError(
      'port_taken',
      `Port ${local ?? remote} is in use on this computer, or reserved.`,
      `Name another after the colon, or give only ${remote} to have a free one chosen.`,
    );
  return {
    remotePort: remote,
    localPort,
    url: `http://localhost:${localPort}`,
    close() {
      for (const server of servers) server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
