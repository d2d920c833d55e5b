// Servers for a sandbox to reach, all on the lab's loopback, and a client that knows nothing of proxies.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { shellQuote } from '../../shared/text/shell-quote';

/** `public.example.test`, which the network policy counts as public. */
export const PUBLIC = '192.88.100.1';
/** `db.internal.test`, which is the host itself. */
export const INTERNAL = '127.0.0.2';

export async function tcpServer(address, onConnection, port = 0) {
  const sockets = new Set();
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    sockets.add(socket.on('error', () => undefined));
    onConnection(socket);
  });
  await once(server.listen(port, address), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

/** Speaks first, and says how much it was sent only once the client has ended its output. */
export function countBytes(socket) {
  let count = 0;
  socket.write('got ');
  socket.on('data', (bytes) => (count += bytes.length)).on('end', () => socket.end(String(count)));
}

const CLIENT = `
  for (const target of process.argv.slice(1)) {
    const [host, port] = target.split(':');
    const socket = (await import('node:net')).connect({ host, port, allowHalfOpen: true }).end(Buffer.alloc(3e6));
    const isReset = ({ code }) => code === 'ECONNRESET' || code === 'EPIPE';
    const text = socket.toArray().then((chunks) => chunks.join(''), (error) => (isReset(error) ? 'reset' : error.code));
    console.log(await text);
  }`;
export const COUNTED = 'got 3000000';

/** A command that sends 3 MB to each `HOST:PORT` over plain TCP, and prints a line with its answer or the failure. */
export const sendTo = (...targets) => shellQuote('node', '--input-type=module', '-e', CLIENT, ...targets);
