import { type IncomingMessage, type OutgoingHttpHeaders, request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { Duplex } from 'node:stream';
import { HttpsProxyAgent } from 'https-proxy-agent';
import type { AgentName } from '../../shared/model/agents';
import { type ModelKey, PROVIDER_HELD_KEY } from '../../shared/model/credential';
import { MODEL_APIS } from './model-apis';

const LONGEST_COMPLAINT = 256 * 1024;
/** A shorter header value is a word such as "true", and hiding it would garble the text. */
const SHORTEST_SECRET = 8;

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

export const baseUrlOf = (agent: AgentName, { baseUrl }: ModelKey): string =>
  (baseUrl ?? MODEL_APIS[agent].defaultBaseUrl).replace(/\/+$/, '');

/** The one place where the real key is put on a request. */
export function requestModel(agent: AgentName, key: ModelKey, request: ModelRequest): Promise<IncomingMessage> {
  const { method, path, headers, body, silenceMs, connect } = request;
  const url = new URL(baseUrlOf(agent, key) + path);
  // A provider that holds the key puts it on at its proxy, so the request must not go around that.
  const proxy = key.key === PROVIDER_HELD_KEY && (process.env.HTTPS_PROXY || process.env.https_proxy);
  const sending = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, {
    method,
    timeout: silenceMs,
    createConnection: connect,
    ...(proxy && { agent: new HttpsProxyAgent(proxy) }),
    headers: {
      ...headers,
      'accept-encoding': 'identity',
      'content-length': Buffer.byteLength(body),
      ...MODEL_APIS[agent].headers(key),
      ...key.headers,
    },
  });
  sending.on('timeout', () => sending.destroy(new Error('no answer')));
  return new Promise((resolve, reject) => sending.once('response', resolve).on('error', reject).end(body));
}

/** The body of an error answer, without the secrets that some gateways quote in it. */
export async function readComplaint(answer: IncomingMessage, { key, headers = {} }: ModelKey): Promise<string> {
  let text = '';
  for await (const chunk of answer.setEncoding('utf8') as AsyncIterable<string>)
    if ((text += chunk).length > LONGEST_COMPLAINT) break;
  const secrets = [key, ...Object.values(headers).filter((value) => value.length >= SHORTEST_SECRET)];
  return secrets.reduce((left, secret) => left.replaceAll(secret, '[the key]'), text);
}
