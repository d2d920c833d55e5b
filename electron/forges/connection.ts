import { once } from 'node:events';
import { type IncomingHttpHeaders, type IncomingMessage, request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { pipeline } from 'node:stream/promises';
import type { ForgeToken } from '../../shared/model/credential';
import { LidhopError, messageOf } from '../../shared/model/errors';
import { MEGABYTE, MINUTE, SECOND } from '../../shared/text/quantities';
import { noop } from '../system/async';
import { collect, limitBytes } from '../system/byte-reader';
import { proxyAgentFor } from '../system/proxy';
import type { Bytes } from '../system/run';
import { apiOriginOf } from './address';

/** For a question that a forge answers at once. */
const SILENCE_MS = 20 * SECOND;
/** A forge may say nothing for long while it packs or checks many objects. */
export const TRANSFER_SILENCE_MS = 10 * MINUTE;
const LONGEST_TEXT = 16 * MEGABYTE;

export interface ForgeRequest {
  url: string;
  /** git's own protocol and a forge's API take the token in different ways. */
  protocol: 'git' | 'api';
  headers?: Record<string, string | number>;
  /** With a body, it is a POST. */
  body?: Bytes;
  silenceMs?: number;
}

export interface ForgeAnswer {
  status: number;
  headers: IncomingHttpHeaders;
  /** Must be read, to its end or not. */
  body: Bytes;
}

/** A forge, as the owner of its token. */
export interface Forge {
  baseUrl: string;
  send(request: ForgeRequest): Promise<ForgeAnswer>;
  /** The whole body, without the token, which a server may quote. */
  readText(answer: ForgeAnswer): Promise<string>;
}

/** The one place where the token is put on a request. No redirect is followed. */
export function connectToForge({ key, baseUrl }: ForgeToken, signal?: AbortSignal): Forge {
  // GitHub's app tokens need this user name, and every other token works with any.
  const login = Buffer.from(`x-access-token:${key}`).toString('base64');
  const authorizations = { git: `Basic ${login}`, api: `Bearer ${key}` };
  const origins = [new URL(baseUrl).origin, apiOriginOf(baseUrl)];
  const withoutToken = (text: string): string => text.replaceAll(login, '[token]').replaceAll(key, '[token]');

  async function send(url: URL, { protocol, headers, body, silenceMs = SILENCE_MS }: ForgeRequest) {
    const sending = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, {
      method: body ? 'POST' : 'GET',
      agent: (await proxyAgentFor(url)) ?? false,
      timeout: silenceMs,
      signal,
      // Some forges speak git's protocol only to a client whose name begins like this.
      headers: { 'user-agent': 'git/lidhop', ...headers, authorization: authorizations[protocol] },
    });
    sending.on('timeout', () => sending.destroy(new Error('no answer')));
    const answering = once(sending.on('error', noop), 'response') as Promise<[IncomingMessage]>;
    // A failure to send is also a failure of `answering`, or of reading the answer.
    pipeline(body ?? [], sending).catch((error: Error) => sending.destroy(error));
    const [answer] = await answering;
    return { status: answer.statusCode ?? 0, headers: answer.headers, body: answer };
  }

  return {
    baseUrl,
    async send(request) {
      const url = new URL(request.url);
      if (!origins.includes(url.origin))
        throw new LidhopError('internal', `The token for ${baseUrl} may not be sent to ${url.origin}.`);
      return send(url, request).catch((error: unknown) => {
        throw new LidhopError(
          'forge_unreachable',
          `${url.origin} can’t be reached: ${withoutToken(messageOf(error))}.`,
        );
      });
    },
    async readText({ body }) {
      const tooLong = (): Error => new LidhopError('forge_unreachable', `${baseUrl} sent far too long an answer.`);
      return withoutToken((await collect(limitBytes(body, LONGEST_TEXT, tooLong))).toString());
    },
  };
}
