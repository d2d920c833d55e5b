import { type IncomingMessage, type OutgoingHttpHeaders, request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { Duplex } from 'node:stream';
import type { ModelKey } from '../../shared/model/credential';
import { PROXY_WANTS_LOGIN, proxyAgentFor, proxyRefusal } from '../system/proxy';
import { apiUrlOf, authorizationHeaders, redactSecrets } from './credential';
import type { ModelProvider } from './provider';

const LONGEST_ERROR_BODY = 256 * 1024;

/** Opens a connection to the model API, in place of the network. */
export type ModelConnection = () => Duplex;

export interface ModelRequest {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body: Buffer | string;
  /** Gives up after this long without a byte. */
  silenceMs: number;
  connect?: ModelConnection;
}

/** The one place where the real key is put on a request. */
export async function requestModel(
  provider: ModelProvider,
  key: ModelKey,
  request: ModelRequest,
): Promise<IncomingMessage> {
  const { method, path, headers, body, silenceMs, connect } = request;
  const url = new URL(apiUrlOf(provider, key) + path);
  const sending = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, {
    method,
    timeout: silenceMs,
    createConnection: connect,
    agent: connect ? undefined : await proxyAgentFor(url),
    headers: {
      ...headers,
      'accept-encoding': 'identity',
      'content-length': Buffer.byteLength(body),
      ...authorizationHeaders(provider, key),
    },
  });
  sending.on('timeout', () => sending.destroy(new Error('no answer')));
  const answer = await new Promise<IncomingMessage>((resolve, reject) =>
    sending.once('response', resolve).on('error', reject).end(body),
  );
  if (answer.statusCode !== PROXY_WANTS_LOGIN) return answer;
  answer.destroy();
  throw proxyRefusal(answer.statusCode, url.host);
}

/** The body of an error answer, without the secrets that some gateways quote in it. */
export async function readErrorBody(answer: IncomingMessage, key: ModelKey): Promise<string> {
  let text = '';
  for await (const chunk of answer.setEncoding('utf8') as AsyncIterable<string>) {
    text += chunk;
    if (text.length > LONGEST_ERROR_BODY) break;
  }
  return redactSecrets(text, key);
}
