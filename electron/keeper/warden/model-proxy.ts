import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { messageOf } from '../../../shared/errors';
import { MEGABYTE, MINUTE } from '../../../shared/quantities';
import type { ModelKey, Spec } from '../../../shared/spec';
import { MODEL_APIS } from '../../agents/model-apis';
import { type Charge, chargeFor, readUsage } from '../../agents/prices';
import { ignore } from '../../system/async';
import { collect, limitBytes } from '../../system/byte-reader';
import { requestModel, responseTo } from '../model-request';
import { endToEnd, rawResponse } from './http';
import { UsageReader } from './usage-reader';

export interface ModelAccess {
  spec: Pick<Spec, 'agent' | 'prices'>;
  placeholderKey: string;
  /** The real key, or the reason why no call may be made now. */
  admit(): ModelKey | string;
  onRequest(): void;
  onAnswer(status: number): void;
  /** Told what a call has cost beyond what was already reported for it. */
  onCharge(charge: Charge): void;
}

const LONGEST_REQUEST = 64 * MEGABYTE;
const MOST_CONNECTIONS = 32;
const UPSTREAM_SILENCE_MS = 15 * MINUTE;
const BYTES_PER_TOKEN = 4;

function refuse(response: ServerResponse, status: number, message: string): void {
  if (response.headersSent) return void response.destroy();
  const body = JSON.stringify({ type: 'error', error: { type: 'lidhop_error', message: `Lidhop: ${message}` } });
  response.writeHead(status, { 'content-type': 'application/json', 'x-should-retry': String(status >= 500) }).end(body);
}

/** Passes an answer on and meters it. It is read to its end even if the agent hangs up, since that is where the usage is. */
async function meter(
  access: ModelAccess,
  requestBody: Buffer,
  answer: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const api = MODEL_APIS[access.spec.agent];
  const isStream = answer.headers['content-type']?.includes('event-stream') ?? false;
  const reader = new UsageReader(isStream);
  const asked = /"model" *: *"([^"]{1,200})"/.exec(requestBody.toString('utf8', 0, 2000))?.[1] ?? '';
  let [charged, priced]: [number, unknown] = [0, undefined];
  const settle = (isOver: boolean): void => {
    const { model = asked, usage: report } = reader.read();
    if (report === priced && !isOver) return;
    priced = report;
    const usage = report && readUsage(api, model, report);
    if (!usage && !isOver) return;
    const guess = { input_tokens: Math.ceil(requestBody.length / BYTES_PER_TOKEN), output_tokens: 0 };
    const { usd, estimated } = chargeFor(api, model, usage ?? guess, access.spec.prices);
    if (usd > charged) access.onCharge({ usd: usd - charged, estimated: estimated || !usage });
    charged = Math.max(charged, usd);
  };
  try {
    for await (const chunk of answer as AsyncIterable<Buffer>) {
      reader.push(chunk);
      // Before the agent sees it, so that its next call meets a budget that is up to date.
      if (isStream) settle(false);
      response.write(chunk);
    }
  } finally {
    settle(true);
  }
}

async function handle(access: ModelAccess, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const api = MODEL_APIS[access.spec.agent];
  const { method = '', headers } = request;
  const { pathname, search } = new URL(request.url ?? '', 'http://sandbox');
  const isBilled = api.billed.test(`${method} ${pathname}`);
  // Without isolation, other users of the host can reach the port that leads here.
  if (![headers['x-api-key'], headers.authorization?.replace(/^Bearer /, '')].includes(access.placeholderKey)) {
    return refuse(response, 403, 'this is not the sandbox’s placeholder key.');
  }
  if (!isBilled && !api.free.test(`${method} ${pathname}`))
    return refuse(response, 404, 'only model requests are passed on.');

  const body = await collect(limitBytes(request, LONGEST_REQUEST, () => new Error('the request is too large')));
  const key = access.admit();
  if (typeof key === 'string') return refuse(response, 402, key);
  if (isBilled) access.onRequest();
  const passed = {
    ...endToEnd(headers, 'authorization', 'x-api-key'),
    'accept-encoding': 'identity',
    'content-length': body.length,
  };
  const upstream = requestModel(access.spec.agent, key, method, pathname + search, passed);
  upstream.setTimeout(UPSTREAM_SILENCE_MS, () => upstream.destroy(new Error('the model API went silent')));
  const answer = await responseTo(upstream, body);
  const status = answer.statusCode ?? 502;
  if (isBilled) access.onAnswer(status);

  if (status >= 300) {
    // Some gateways quote the key in their complaint.
    const complaint = (await collect(answer)).toString().replaceAll(key.key, '[the key]');
    return void response.writeHead(status, endToEnd(answer.headers, 'content-length')).end(complaint);
  }
  response.writeHead(status, endToEnd(answer.headers, 'content-length'));
  if (isBilled) await meter(access, body, answer, response);
  else response.write(await collect(answer));
  response.end();
}

/** Swaps the sandbox's placeholder for the real key, on model requests only, and meters them. */
export function createModelProxy(access: ModelAccess): Server {
  const server = createServer({ requestTimeout: 0 }, (request, response) => {
    handle(access, request, response).catch((error: unknown) => refuse(response, 502, messageOf(error)));
  });
  server.maxConnections = MOST_CONNECTIONS;
  // Codex tries a WebSocket first, and takes this answer as the sign to use HTTP, which can be metered.
  return server.on('upgrade', (_request, socket) =>
    socket.on('error', ignore).end(rawResponse('426 Upgrade Required')),
  );
}
