import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type Server,
  type ServerResponse,
} from 'node:http';
import type { AgentName } from '../../../shared/model/agents';
import type { ModelKey } from '../../../shared/model/credential';
import { messageOf } from '../../../shared/model/errors';
import type { Spec } from '../../../shared/model/spec';
import { backoffMs } from '../../../shared/rules/backoff';
import { DAY, MEGABYTE, MINUTE } from '../../../shared/text/quantities';
import { billedCallOf, costOfCall, highCostOfCall } from '../../models/call-cost';
import { KEY_HEADERS } from '../../models/credential';
import { connectionFault, faultOf, type ModelFault } from '../../models/faults';
import type { Charge } from '../../models/prices';
import {
  type BilledCall,
  type ForeignItemFilter,
  kindOfCall,
  type ModelProvider,
  type UsageReport,
} from '../../models/provider';
import { providerFor } from '../../models/registry';
import { readErrorBody, requestModel } from '../../models/request';
import { collect, limitBytes } from '../../system/byte-reader';
import { type Clock, sleep } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import type { Connect } from '../../system/http';
import { Admission } from './admission';
import { endToEndHeaders, rawResponse } from './http';
import { relayAnswer } from './model-relay';
import type { InterceptedCall } from './rehearsal-model';

/** What the proxy needs of the warden for one session. Only the conversation's own calls cause the events. */
export interface SessionAccess {
  session: number;
  agent: AgentName;
  platform?: ModelKey['platform'];
  /** Answers a call in the model's place, during a rehearsal. Returns whether it did. */
  intercept(call: InterceptedCall): boolean;
  /** The real key, or the reason why no call may be made now. */
  admit(): ModelKey | string;
  onRequest(): void;
  /** The model has begun to answer. */
  onAnswer(): void;
  onWholeAnswer(): void;
  /** `retryAt` is when the proxy tries again. Null means that the agent has been given the fault. */
  onFault(fault: ModelFault, retryAt: number | null): void;
  /** The conversation held items that were encrypted for another account, and goes on without them. */
  onForeignItems(): void;
}

/** What the proxy needs of the warden. The budget is one for all the sessions, and every call is charged to it. */
export interface ModelAccess {
  prices: Spec['prices'];
  clock: Clock;
  /** How the model API is reached. By default, over the network. */
  connect?: Connect;
  /** The session whose placeholder key a request carries. */
  callerOf(headers: IncomingHttpHeaders): SessionAccess | undefined;
  budgetLeftUsd(): number;
  /** Told what a call has cost beyond what was already reported for it. */
  onCharge(charge: Charge): void;
}

interface ProxiedCall {
  caller: SessionAccess;
  provider: ModelProvider;
  request: IncomingMessage;
  response: ServerResponse;
  path: string;
  body: Buffer;
  hungUp: AbortSignal;
}

/** A call that failed before any of its answer was passed on, and so can be made again. */
interface FailedAttempt {
  fault: ModelFault;
  answer?: IncomingMessage;
  errorBody?: string;
}

const LONGEST_REQUEST = 64 * MEGABYTE;
const MOST_CONNECTIONS = 128;
const UPSTREAM_SILENCE_MS = 15 * MINUTE;

function refuse(response: ServerResponse, status: number, message: string): void {
  if (response.headersSent) {
    response.destroy();
    return;
  }
  const body = JSON.stringify({ type: 'error', error: { type: 'lidhop_error', message: `Lidhop: ${message}` } });
  response.writeHead(status, { 'content-type': 'application/json', 'x-should-retry': String(status >= 500) }).end(body);
}

function passFailureOn(response: ServerResponse, { fault, answer, errorBody }: FailedAttempt): void {
  if (!answer) return refuse(response, 502, fault.detail);
  const headers = { ...endToEndHeaders(answer.headers, 'content-length') };
  if (fault.kind !== 'passing') headers['x-should-retry'] = 'false';
  response.writeHead(fault.status ?? 502, headers).end(errorBody);
}

class ModelProxy {
  private readonly admission: Admission;
  private readonly foreignItems = new Map<number, ForeignItemFilter | undefined>();
  /** Outages are kept by model, as rate limits are. An agent that hangs up and asks again still waits its turn. */
  private readonly outages = new Map<string, { failures: number; retryAt: number }>();

  constructor(private readonly access: ModelAccess) {
    this.admission = new Admission(() => access.budgetLeftUsd());
  }

  async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = '', headers } = request;
    const { pathname, search } = new URL(request.url ?? '', 'http://sandbox');
    const caller = this.access.callerOf(headers);
    // Without isolation, other users of the host can reach the port that leads here.
    if (!caller) return refuse(response, 403, 'this is not the sandbox’s placeholder key.');
    const provider = providerFor(caller);
    const kind = kindOfCall(provider, `${method} ${pathname}`);
    if (!kind && !provider.routes.free.test(`${method} ${pathname}`))
      return refuse(response, 404, 'only model requests are passed on.');

    const hangUp = new AbortController();
    response.once('close', () => hangUp.abort());
    const body = await collect(limitBytes(request, LONGEST_REQUEST, () => new Error('the request is too large')));
    const call = { caller, provider, request, response, path: pathname + search, body, hungUp: hangUp.signal };
    const billed = kind && billedCallOf(provider, kind, body, pathname);
    if (billed?.kind === 'conversation') return this.converse(call, billed);
    // The agent goes on without a search, an image or a token count, so these are never held.
    const failure = await (billed ? this.attemptInTurn(call, billed) : this.attempt(call));
    if (failure) passFailureOn(response, failure);
  }

  /** Holds the call through a fault that passes, so that the agent, its subagents and its commands live on. */
  private async converse(call: ProxiedCall, billed: BilledCall): Promise<void> {
    const { outages } = this;
    const { caller, provider } = call;
    const isStream = provider.routes.callInPath?.(call.path).isStream;
    if (caller.intercept({ ...call, model: billed.model, isStream, format: provider.answers })) return;
    if (!this.foreignItems.has(caller.session))
      this.foreignItems.set(caller.session, provider.createForeignItemFilter?.());
    const foreignItems = this.foreignItems.get(caller.session);
    caller.onRequest();
    for (;;) {
      const waitMs = (outages.get(billed.model)?.retryAt ?? 0) - this.access.clock.now();
      if (waitMs > 0) await sleep(this.access.clock, waitMs, call.hungUp);
      const body = foreignItems?.removeFrom(call.body) ?? call.body;
      const failure = await this.attemptInTurn({ ...call, body }, billed);
      if (!failure) return;
      const { fault, errorBody = '' } = failure;
      if (foreignItems?.learnFrom(call.body, errorBody)) {
        caller.onForeignItems();
        continue;
      }
      const isHeld = fault.kind === 'passing' && !provider.isLeftToAgent?.(billed, fault.status);
      caller.onFault(fault, isHeld ? this.postpone(billed.model, fault) : null);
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

  private attemptInTurn(call: ProxiedCall, billed: BilledCall): Promise<FailedAttempt | undefined> {
    const estimateUsd = highCostOfCall(call.provider, billed, this.access.prices);
    return this.admission.run(estimateUsd, call.hungUp, () => this.attempt(call, billed));
  }

  /** Makes the call once. Returns undefined if the agent has had an answer. */
  private async attempt(call: ProxiedCall, billed?: BilledCall): Promise<FailedAttempt | undefined> {
    const { caller, provider, request, response, path, body, hungUp } = call;
    const key = caller.admit();
    if (typeof key === 'string') {
      refuse(response, 402, key);
      return undefined;
    }
    let answer: IncomingMessage;
    try {
      const method = request.method ?? '';
      const headers = endToEndHeaders(request.headers, ...KEY_HEADERS);
      const upstream = { method, path, headers, body, silenceMs: UPSTREAM_SILENCE_MS, connect: this.access.connect };
      answer = await requestModel(provider, key, upstream);
      const status = answer.statusCode ?? 502;
      if (status >= 300) {
        const errorBody = await readErrorBody(answer, key);
        return { fault: faultOf(status, answer.headers, errorBody), answer, errorBody };
      }
    } catch (error) {
      return { fault: connectionFault(error) };
    }
    const isConversation = billed?.kind === 'conversation';
    if (isConversation) {
      this.outages.delete(billed.model);
      caller.onAnswer();
    }
    const onUsage = billed && this.meterFor(provider, billed);
    const fault = await relayAnswer(provider.answers, answer, response, hungUp, onUsage);
    if (isConversation && fault) caller.onFault(fault, null);
    else if (isConversation) caller.onWholeAnswer();
    return undefined;
  }

  /** Charges a call as its usage comes in. */
  private meterFor(provider: ModelProvider, billed: BilledCall): (report: UsageReport, isOver: boolean) => void {
    let chargedUsd = 0;
    let pricedUsage: unknown;
    return (report, isOver) => {
      if (report.usage === pricedUsage && !isOver) return;
      pricedUsage = report.usage;
      const { usd, estimated } = costOfCall(provider, billed, report, this.access.prices);
      if (usd > chargedUsd) this.access.onCharge({ usd: usd - chargedUsd, estimated });
      chargedUsd = Math.max(chargedUsd, usd);
      this.admission.noteCost(chargedUsd);
    };
  }
}

/** Swaps a session's placeholder for its agent's real key, on model requests only, and meters them. */
export function createModelProxy(access: ModelAccess): Server {
  const proxy = new ModelProxy(access);
  const server = createServer({ requestTimeout: 0 }, (request, response) => {
    proxy.handle(request, response).catch((error: unknown) => refuse(response, 502, messageOf(error)));
  });
  server.maxConnections = MOST_CONNECTIONS;
  // An agent that tries a WebSocket first takes this answer as the sign to use HTTP, which can be metered.
  return server.on('upgrade', (_request, socket) =>
    socket.on('error', logIgnored('refuse a WebSocket to the model API')).end(rawResponse('426 Upgrade Required')),
  );
}
