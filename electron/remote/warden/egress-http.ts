import { once } from 'node:events';
import { type IncomingMessage, request as httpRequest, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { noop } from '../../system/async';
import { agentThrough, PROXY_WANTS_LOGIN, proxyRefusal } from '../../system/proxy';
import { endToEndHeaders } from './http';

/** A connection to the server, or else the host's own proxy. `track` is given the request to that, and may refuse it. */
type Way = { socket: Socket } | { proxy: URL; track(request: Writable): void };

/** Passes a sandbox's plain HTTP request on, and the answer back. */
export async function forwardHttp(
  request: IncomingMessage,
  response: ServerResponse,
  url: URL,
  way: Way,
): Promise<void> {
  // A request to the host's proxy carries its credentials. TRACE echoes a request, and so do Squid's error pages.
  const isViaProxy = 'proxy' in way;
  if (isViaProxy && request.method === 'TRACE') throw new Error('TRACE is not passed on to the host’s proxy.');
  // The client's socket is watched, since a response that waits behind another is not told when that closes.
  const ending = new AbortController();
  const { signal } = ending;
  const end = (): void => ending.abort();
  request.socket.setMaxListeners(0).once('close', end);
  try {
    if (request.socket.destroyed) return;
    const upstream = httpRequest(url.origin, {
      ...(isViaProxy ? { agent: agentThrough(way.proxy, url) } : { createConnection: () => way.socket }),
      method: request.method,
      path: url.pathname + url.search,
      headers: { ...endToEndHeaders(request.headers), host: url.host },
      signal,
    });
    // A failure is thrown below, while waiting for the response or while passing it on.
    upstream.on('error', noop);
    if (isViaProxy) way.track(upstream);
    const [answer] = (await once(request.pipe(upstream), 'response')) as [IncomingMessage];
    if (isViaProxy && (answer.statusCode === PROXY_WANTS_LOGIN || answer.headers['x-squid-error']))
      throw proxyRefusal(answer.statusCode, url.host);
    response.writeHead(answer.statusCode ?? 502, endToEndHeaders(answer.headers));
    await Promise.race([pipeline(answer, response), once(signal, 'abort')]);
  } finally {
    request.socket.off('close', end);
    end();
    if (!isViaProxy) way.socket.destroy();
  }
}
