import { randomBytes, timingSafeEqual } from 'node:crypto';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { type WebSocket, WebSocketServer } from 'ws';
import * as z from 'zod';
import { hasCode, LidhopError } from '../../shared/model/errors';
import type { App } from '../app/app';
import { connectClient } from '../app/client';
import { pageFile } from '../app/page-files';
import { logIgnored } from '../system/debug-log';
import { listenOnLoopback } from '../system/sockets';

const requestSchema = z.object({ number: z.number(), method: z.unknown(), params: z.unknown() });
const LONGEST_MESSAGE = 32 * 1024 * 1024;

const newSecret = (): string => randomBytes(24).toString('base64url');
const matchesSecret = (given: string | null, secret: string): boolean =>
  given !== null &&
  Buffer.byteLength(given) === secret.length &&
  timingSafeEqual(Buffer.from(given), Buffer.from(secret));

function serveSocket(app: App, socket: WebSocket): void {
  const send = (message: object): void => socket.send(JSON.stringify(message));
  const client = connectClient(app, (event) => send({ event }));
  socket.on('error', logIgnored('talk to the browser')).once('close', () => client.close());
  socket.on('message', (data: Buffer) => {
    try {
      const { number, method, params } = requestSchema.parse(JSON.parse(data.toString()));
      void client.call(method, params).then((reply) => send({ number, reply }));
    } catch (error) {
      logIgnored('read a request from the browser')(error);
      socket.close();
    }
  });
}

/** Serves the window to a browser on this computer. `launchUrl` works once, since a command line is no secret. */
export async function serveBrowser(app: App, wantedPort: number): Promise<{ url: string; launchUrl: string }> {
  const token = newSecret();
  let ticket = newSecret();
  // Undefined for a foreign request. The Host header gives away a site that has pointed its own name at loopback.
  const ownUrlOf = ({ headers: { host, origin }, url = '' }: IncomingMessage): URL | undefined => {
    const isOwn = [`127.0.0.1:${port}`, `localhost:${port}`].includes(host ?? '') && url.startsWith('/');
    return isOwn && (origin === undefined || origin === `http://${host ?? ''}`)
      ? new URL(`http://${host ?? ''}${url}`)
      : undefined;
  };
  const answer = async (request: IncomingMessage, response: ServerResponse): Promise<unknown> => {
    const address = ownUrlOf(request);
    if (address && matchesSecret(address.searchParams.get('ticket'), ticket)) {
      ticket = newSecret();
      return response.writeHead(303, { location: `/?token=${token}` }).end();
    }
    const isPage = address?.pathname === '/' || address?.pathname.endsWith('.html');
    if (!address || (isPage && !matchesSecret(address.searchParams.get('token'), token)))
      return response
        .writeHead(403, { 'content-type': 'text/plain' })
        .end('Open the address that `lidhop ui` printed.\n');
    const file = await pageFile(address.pathname);
    return response.writeHead(file ? 200 : 404, file?.headers).end(file?.body);
  };

  const sockets = new WebSocketServer({ noServer: true, maxPayload: LONGEST_MESSAGE });
  const server = createServer((request, response) => {
    answer(request, response).catch((error: unknown) => {
      logIgnored('answer the browser')(error);
      response.destroy();
    });
  });
  server.on('upgrade', (request, socket, head) => {
    const isAllowed =
      request.headers.origin !== undefined &&
      matchesSecret(ownUrlOf(request)?.searchParams.get('token') ?? null, token);
    if (isAllowed) sockets.handleUpgrade(request, socket, head, (opened) => serveSocket(app, opened));
    else
      socket.on('error', logIgnored('refuse a WebSocket')).end('HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n');
  });
  const port = await listenOnLoopback(server, wantedPort).catch((error: unknown) => {
    throw hasCode(error, 'EADDRINUSE')
      ? new LidhopError('busy', `Port ${wantedPort} is in use.`, 'Choose another, or leave --port out.')
      : error;
  });
  return { url: `http://127.0.0.1:${port}/?token=${token}`, launchUrl: `http://127.0.0.1:${port}/?ticket=${ticket}` };
}
