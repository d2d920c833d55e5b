import type { IncomingMessage } from 'node:http';
import type { ModelKey } from '../../shared/model/credential';
import { type HttpRequest, sendRequest } from '../system/http';
import { apiUrlOf, authorizationHeaders, redactSecrets } from './credential';
import type { ModelProvider } from './provider';

const LONGEST_ERROR_BODY = 256 * 1024;

export interface ModelRequest extends HttpRequest {
  path: string;
}

/** The one place where the real key is put on a request. */
export function requestModel(provider: ModelProvider, key: ModelKey, request: ModelRequest): Promise<IncomingMessage> {
  const headers = { ...request.headers, ...authorizationHeaders(provider, key) };
  return sendRequest(new URL(apiUrlOf(provider, key) + request.path), { ...request, headers });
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
