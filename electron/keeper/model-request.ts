import { type ClientRequest, type IncomingMessage, type OutgoingHttpHeaders, request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { LidhopError, messageOf } from '../../shared/errors';
import { AGENT_TITLES, type AgentName, type ModelKey, PROVIDER_HELD_KEY } from '../../shared/spec';
import { MODEL_APIS } from '../agents/model-apis';

const PROBE_MS = 8000;

/** The one place where the real key is put on a request. */
export function requestModel(
  agent: AgentName,
  key: ModelKey,
  method: string,
  path: string,
  headers: OutgoingHttpHeaders,
): ClientRequest {
  const api = MODEL_APIS[agent];
  const url = new URL((key.baseUrl ?? api.defaultBaseUrl).replace(/\/+$/, '') + path);
  // A provider that holds the key puts it on at its proxy, so the request must not go around that.
  const proxy = key.key === PROVIDER_HELD_KEY && (process.env.HTTPS_PROXY || process.env.https_proxy);
  return (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, {
    method,
    ...(proxy && { agent: new HttpsProxyAgent(proxy) }),
    headers: { ...headers, ...api.headers(key.key) },
  });
}

export function responseTo(request: ClientRequest, body: Buffer | string): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => request.once('response', resolve).on('error', reject).end(body));
}

export function keyRejected(agent: AgentName): LidhopError {
  return new LidhopError(
    'key_rejected',
    `The model API rejected the ${AGENT_TITLES[agent]} key.`,
    `Save a working one with \`lidhop key set ${agent}\`.`,
  );
}

/** Asks for something free. Any answer but 401 will do: gateways differ in what else they serve. */
export async function probeKey(agent: AgentName, key: ModelKey): Promise<void> {
  const request = requestModel(agent, key, 'POST', MODEL_APIS[agent].probePath, { 'content-type': 'application/json' });
  const timer = setTimeout(() => request.destroy(new Error('no answer')), PROBE_MS);
  try {
    const response = await responseTo(request, '{}').catch((error: unknown) => {
      const url = key.baseUrl ?? MODEL_APIS[agent].defaultBaseUrl;
      throw new LidhopError('model_unreachable', `The host can’t reach the model API at ${url}: ${messageOf(error)}.`);
    });
    response.destroy();
    if (response.statusCode === 401) throw keyRejected(agent);
  } finally {
    clearTimeout(timer);
  }
}
