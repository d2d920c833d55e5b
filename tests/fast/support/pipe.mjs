import { duplexPair } from 'node:stream';

/** Two connected ends in memory, enough like sockets for Node's HTTP client and server. */
export function socketPair() {
  const ends = duplexPair();
  ends.forEach((end, index) => {
    const other = ends[1 - index];
    for (const method of ['setTimeout', 'setNoDelay', 'setKeepAlive']) end[method] = () => end;
    // What was written before a close still arrives.
    end.once('close', () => {
      if (!end.writableFinished) other.push(null);
    });
  });
  return ends;
}

/** Two connected `Pipe`s, one for each `Peer`. */
export function pipePair() {
  return socketPair().map((end) => ({ readable: end, writable: end, close: () => end.destroy() }));
}

/** Opens a connection to an HTTP server that listens nowhere. */
export function connectTo(server) {
  const [client, accepted] = socketPair();
  server.emit('connection', accepted);
  return client;
}
