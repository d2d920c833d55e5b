import type { IncomingMessage } from 'node:http';
import { LidhopError, messageOf } from '../../shared/model/errors';
import { SECOND } from '../../shared/text/quantities';
import { type HttpRequest, sendRequest } from '../system/http';

const SILENCE_MS = 20 * SECOND;

/** How a test replaces the network, and how a request is given up. */
export type Transport = Pick<HttpRequest, 'connect' | 'signal'>;

/** The service answered, and did not take the request. */
export class ServiceRefusal extends LidhopError {
  /** The same request may be taken later. */
  readonly isPassing: boolean;

  constructor(
    server: string,
    readonly status: number,
    readonly retryAfterMs: number,
  ) {
    const isPassing = status >= 500 || status === 429 || status === 408;
    const isDenied = status === 401 || status === 403;
    const advice = isDenied
      ? 'Add it again, with an access token that may write there.'
      : 'Check the URL, and add it again.';
    super('notify_failed', `${server} answered ${status}.`, isPassing ? 'Try again later.' : advice);
    this.isPassing = isPassing;
  }
}

/** Fails unless the answer is a success, whose body the caller reads or drops. An answer's text is never quoted: it may repeat the URL. */
export async function askService(
  url: URL,
  request: Omit<HttpRequest, 'silenceMs'> & Partial<HttpRequest>,
): Promise<IncomingMessage> {
  const answer = await sendRequest(url, { silenceMs: SILENCE_MS, ...request }).catch((error: unknown) => {
    const hint = 'Check the URL, and that the host can reach it.';
    throw new LidhopError('notify_failed', `${url.host} can’t be reached: ${messageOf(error)}.`, hint);
  });
  const { statusCode = 0, headers } = answer;
  if (statusCode >= 200 && statusCode < 300) return answer;
  answer.destroy();
  throw new ServiceRefusal(url.host, statusCode, (Number(headers['retry-after']) || 0) * SECOND);
}

export async function postJson(
  url: URL,
  value: unknown,
  headers: Record<string, string>,
  transport: Transport,
): Promise<void> {
  const json = { 'content-type': 'application/json', 'user-agent': 'lidhop', ...headers };
  (await askService(url, { method: 'POST', headers: json, body: JSON.stringify(value), ...transport })).destroy();
}
