import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { ModelKey } from '../../../shared/model/credential';
import { messageOf } from '../../../shared/model/errors';
import type { Spec } from '../../../shared/model/spec';
import { backoffMs } from '../../../shared/rules/backoff';
import { DAY, MEGABYTE, MINUTE } from '../../../shared/text/quantities';
import { type BilledCall, billedCallOf, costOfCall, highCostOfCall, type UsageReport } from '../../models/call-cost';
import { connectionFault, faultOf, type ModelFault } from '../../models/faults';
import { kindOfCall, MODEL_APIS, type ModelApi } from '../../models/model-apis';
import { isUnreadableError } from '../../models/openai/encrypted-items';
import type { Charge } from '../../models/prices';
import { type ModelConnection, readComplaint, requestModel } from '../../models/request';
import { ignore } from '../../system/async';
import { collect, limitBytes } from '../../system/byte-reader';
import { type Clock, sleep } from '../../system/clock';
import { Admission } from './admission';
import { ForeignItems } from './foreign-items';
import { endToEnd, rawResponse } from './http';
import { relayAnswer } from './model-relay';

/** What the proxy needs of the warden. Only calls of the conversation itself are reported, charges aside. */
export interface ModelAccess {
  spec: Pick<Spec, 'agent' | 'prices'>;
  placeholderKey: string;
  clock: Clock;
  /** How the model API is reached. By default, over the network. */
  connect?: ModelConnection;
  /** Answers a call in the model's place, during a rehearsal. Returns whether it did. */
  intercept(body: Buffer, response: ServerResponse): boolean;
  /** The real key, or the reason why no call may be made now. */
  admit(): ModelKey | string;
  budgetLeftUsd(): number;
  onRequest(): void;
  /** The model has begun to answer. */
  onAnswer(): void;
  onWholeAnswer(): void;
  /** `retryAt` is when the proxy tries again. Null means that the agent has been given the fault. */
  onFault(fault: ModelFault, retryAt: number | null): void;
  /** The conversation held items that were encrypted for another account, and goes on without them. */
  onForeignItems(): void;
  /** Told what a call has cost beyond what was already reported for it. */
  onCharge(charge: Charge): void;
}

interface Call {
  request: IncomingMessage;
  response: ServerResponse;
  path: string;
  body: Buffer;
  hungUp: AbortSignal;
}

/** A call that failed before any of its answer was passed on, and so can be made again. */
interface Failure {
  fault: ModelFault;
  answer?: IncomingMessage;
  complaint?: string;
}

const LONGEST_REQUEST = 64 * MEGABYTE;
const MOST_CONNECTIONS = 64;
const UPSTREAM_SILENCE_MS = 15 * MINUTE;

function refuse(response: ServerResponse, status: number, message: string): void {
  if (response.headersSent) return void response.destroy();
  const body = JSON.stringify({ type: 'error', error: { type: 'lidhop_error', message: `Lidhop: ${message}` } });
  response.writeHead(status, { 'content-type': 'application/json', 'x-should-retry': String(status >= 500) }).end(body);
}

function passFailureOn(response: ServerResponse, { fault, answer, complaint }: Failure): void {
  if (!answer) return refuse(response, 502, fault.said);
  const headers = { ...endToEnd(answer.headers, 'content-length') };
  if (fault.kind !== 'passing') headers['x-should-retry'] = 'false';
  response.writeHead(fault.status ?? 502, headers).end(complaint);
}

class ModelProxy {
  private readonly api: ModelApi;
  private readonly admission: Admission;
  private readonly foreignItems = new ForeignItems();
  /** By model, as rate limits are. An agent that hangs up and asks again still waits its turn. */
  private readonly outages = new Map<string, { failures: number; retryAt: number }>();

  constructor(private readonly access: ModelAccess) {
    this.api = MODEL_APIS[access.spec.agent];
    this.admission = new Admission(() => access.budgetLeftUsd());
  }

  async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = '', headers } = request;
    const { pathname, search } = new URL(request.url ?? '', 'http://sandbox');
    const kind = kindOfCall(this.api, `${method} ${pathname}`);
    // Without isolation, other users of the host can reach the port that leads here.
    if (![headers['x-api-key'], headers.authorization?.replace(/^Bearer /, '')].includes(this.access.placeholderKey))
      return refuse(response, 403, 'this is not the sandbox’s placeholder key.');
    if (!kind && !this.api.free.test(`${method} ${pathname}`))
      return refuse(response, 404, 'only model requests are passed on.');

    const hangUp = new AbortController();
    response.once('close', () => hangUp.abort());
    const body = await collect(limitBytes(request, LONGEST_REQUEST, () => new Error('the request is too large')));
    const call = { request, response, path: pathname + search, body, hungUp: hangUp.signal };
    if (kind === 'conversation') return this.converse(call, billedCallOf(kind, body));
    // The agent goes on without a search, a picture or a count, so these are never held.
    const failure = await (kind ? this.attemptInTurn(call, billedCallOf(kind, body)) : this.attempt(call));
    if (failure) passFailureOn(response, failure);
  }

  /** Holds the call through a fault that passes, so that the agent, its subagents and its commands live on. */
  private async converse(call: Call, billed: BilledCall): Promise<void> {
    const { access, outages } = this;
    if (access.intercept(call.body, call.response)) return;
    access.onRequest();
    for (;;) {
      const waitMs = (outages.get(billed.model)?.retryAt ?? 0) - this.access.clock.now();
      if (waitMs > 0) await sleep(access.clock, waitMs, call.hungUp);
      const failure = await this.attemptInTurn({ ...call, body: this.foreignItems.removeFrom(call.body) }, billed);
      if (!failure) return;
      const { fault, complaint = '' } = failure;
      if (isUnreadableError(complaint) && this.foreignItems.learnFrom(call.body)) {
        access.onForeignItems();
        continue;
      }
      // Fast mode has a limit of its own, which Claude Code answers by going on at the usual speed.
      const isHeld = fault.kind === 'passing' && !(billed.isFast && [429, 529].includes(fault.status ?? 0));
      access.onFault(fault, isHeld ? this.postpone(billed.model, fault) : null);
      if (!isHeld) return passFailureOn(call.response, failure);
    }
  }

  /** Returns when the model is tried again. */
  private postpone(model: string, { retryAfterMs }: ModelFault): number {
    const earlier = this.outages.get(model) ?? { failures: 0, retryAt: 0 };
    // Calls that failed together count once.
    const failures = earlier.failures + (this.access.clock.now() >= earlier.retryAt ? 1 : 0);
    const waitMs = Math.max(backoffMs(failures), Math.min(retryAfterMs ?? 0, DAY));
    const retryAt = Math.max(earlier.retryAt, this.access.clock.now() + waitMs);
    this.outages.set(model, { failures, retryAt });
    return retryAt;
  }

  private attemptInTurn(call: Call, billed: BilledCall): Promise<Failure | undefined> {
    const estimateUsd = highCostOfCall(this.api, billed, this.access.spec.prices);
    return this.admission.run(estimateUsd, call.hungUp, () => this.attempt(call, billed));
  }

  /** Undefined once the agent has had an answer. */
  private async attempt(call: Call, billed?: BilledCall): Promise<Failure | undefined> {
    const { request, response, path, body, hungUp } = call;
    const key = this.access.admit();
    if (typeof key === 'string') return void refuse(response, 402, key);
    let answer: IncomingMessage;
    try {
      const [method, headers] = [request.method ?? '', endToEnd(request.headers, 'authorization', 'x-api-key')];
      const upstream = { method, path, headers, body, silenceMs: UPSTREAM_SILENCE_MS, connect: this.access.connect };
      answer = await requestModel(this.access.spec.agent, key, upstream);
      const status = answer.statusCode ?? 502;
      if (status >= 300) {
        const complaint = await readComplaint(answer, key);
        return { fault: faultOf(status, answer.headers, complaint), answer, complaint };
      }
    } catch (error) {
      return { fault: connectionFault(error) };
    }
    const isConversation = billed?.kind === 'conversation';
    if (isConversation) {
      this.outages.delete(billed.model);
      this.access.onAnswer();
    }
    const fault = await relayAnswer(answer, response, hungUp, billed && this.meterFor(billed));
    if (isConversation && fault) this.access.onFault(fault, null);
    else if (isConversation) this.access.onWholeAnswer();
    return undefined;
  }

  /** Charges a call as its usage comes in. */
  private meterFor(billed: BilledCall): (report: UsageReport, isOver: boolean) => void {
    let [chargedUsd, priced]: [number, unknown] = [0, undefined];
    return (report, isOver) => {
      if (report.usage === priced && !isOver) return;
      priced = report.usage;
      const { usd, estimated } = costOfCall(this.api, billed, report, this.access.spec.prices);
      if (usd > chargedUsd) this.access.onCharge({ usd: usd - chargedUsd, estimated });
      chargedUsd = Math.max(chargedUsd, usd);
      this.admission.noteCost(chargedUsd);
    };
  }
}

/** Swaps the sandbox's placeholder for the real key, on model requests only, and meters them. */
export function createModelProxy(access: ModelAccess): Server {
  const proxy = new ModelProxy(access);
  const server = createServer({ requestTimeout: 0 }, (request, response) => {
    proxy.handle(request, response).catch((error: unknown) => refuse(response, 502, messageOf(error)));
  });
  server.maxConnections = MOST_CONNECTIONS;
  // Codex tries a WebSocket first, and takes this answer as the sign to use HTTP, which can be metered.
  return server.on('upgrade', (_request, socket) =>
    socket.on('error', ignore).end(rawResponse('426 Upgrade Required')),
  );
}
