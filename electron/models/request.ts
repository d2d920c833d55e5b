import type { IncomingMessage } from 'node:http';
import type { ModelKey } from '../../shared/model/credential';
import { type HttpRequest, sendRequest } from '../system/http';
import { apiUrlOf, authorizationHeaders, redactSecrets } from './credential';
import type { ModelProvider } from './provider';

const LONGEST_ERROR_BODY = 256 * 1024;

/** A sandbox may not choose how a request is signed, or which of a platform's projects is billed. */
const ACCOUNT_HEADER = /^x-(?:amz|goog)-/;

export interface ModelRequest extends HttpRequest {
  path: string;
}

/** The one place where the real key is put on a request. */
export async function requestModel(
  provider: ModelProvider,
  key: ModelKey,
  request: ModelRequest,
): Promise<IncomingMessage> {
  const url = new URL(apiUrlOf(provider, key) + (provider.routes.upstreamPath?.(request.path) ?? request.path));
  const given = Object.fromEntries(
    Object.entries(request.headers ?? {}).filter(([name]) => !ACCOUNT_HEADER.test(name)),
  );
  const signed = await provider.sign?.(key.key, { ...request, url });
  const authorization = signed ? { ...signed, ...key.headers } : authorizationHeaders(provider, key);
  return sendRequest(url, { ...request, headers: { ...given, ...authorization } });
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
