import { type IncomingMessage, type OutgoingHttpHeaders, request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { Duplex } from 'node:stream';
import { PROXY_WANTS_LOGIN, proxyAgentFor, proxyRefusal } from './proxy';

/** Opens a connection to the server, in place of the network. */
export type Connect = () => Duplex;

export interface HttpRequest {
  method: string;
  headers?: OutgoingHttpHeaders;
  body?: Buffer | string;
  /** Gives up after this long without a byte. */
  silenceMs: number;
  connect?: Connect;
  signal?: AbortSignal;
}

/** One request, through the machine's proxy if it has one. No redirect is followed, and no error names the URL's path. */
export async function sendRequest(url: URL, request: HttpRequest): Promise<IncomingMessage> {
  const { method, headers, body = '', silenceMs, connect, signal } = request;
  const sending = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, {
    method,
    signal,
    timeout: silenceMs,
    createConnection: connect,
    agent: connect ? undefined : await proxyAgentFor(url),
    headers: { ...headers, 'accept-encoding': 'identity', 'content-length': Buffer.byteLength(body) },
  });
  sending.on('timeout', () => sending.destroy(new Error('no answer')));
  const answer = await new Promise<IncomingMessage>((resolve, reject) =>
    sending.once('response', resolve).on('error', reject).end(body),
  );
  if (answer.statusCode !== PROXY_WANTS_LOGIN) return answer;
  answer.destroy();
  throw proxyRefusal(answer.statusCode, url.host);
}
