import type { IncomingHttpHeaders } from 'node:http';
import { AGENT_TITLES, type AgentName } from '../../shared/model/agents';
import type { ModelKey } from '../../shared/model/credential';
import { LidhopError, messageOf } from '../../shared/model/errors';
import { PLATFORM_TITLES } from '../../shared/model/payment';
import { clip, plainLine } from '../../shared/text/plain-text';
import { SECOND } from '../../shared/text/quantities';
import { parseRow, textAt } from '../system/json-rows';
import { apiUrlOf } from './credential';
import { CredentialRefused } from './provider';
import { providerFor } from './registry';

/** Why a call to the model API failed. Only a `passing` fault is worth another try. */
export interface ModelFault {
  kind: 'passing' | 'key_rejected' | 'forbidden' | 'no_credit' | 'not_found' | 'bad_request';
  /** Null when no answer came. */
  status: number | null;
  /** The API's own words, shortened. */
  detail: string;
  retryAfterMs: number | null;
}

/** The status doesn't tell: some vendors and gateways say this with a 400, and others with a 429. */
const NO_CREDIT =
  /credit balance|insufficient[_ ](?:quota|credits?|funds|balance)|billing[_ ](?:error|hard[_ ]limit|not[_ ]active)|spend(?:ing)?[_ ]limit|specified (?:workspace )?API usage limits|budget (?:has been )?exceeded/i;
/** A 429 for one request that is larger than the account's whole limit for a minute. */
const NEVER_FITS = /request too large/i;
/** AWS answers a bad credential with the same 403 as a model that the account may not use. */
const BAD_AWS_CREDENTIAL =
  /security token included in the request|signature we calculated|bearer token has expired|API key is valid|invalid API key/i;
const PASSING_STATUSES = [408, 409, 425, 429];
const PASSING_DESCRIPTIONS: Partial<Record<number, string>> = { 429: 'is limiting requests', 529: 'is overloaded' };
const LONGEST_QUOTE = 300;

function retryAfterOf(headers: IncomingHttpHeaders, now: number): number | null {
  const text = headers['retry-after'] ?? '';
  const waits = [parseFloat(String(headers['retry-after-ms'])), Number(text || NaN) * SECOND, Date.parse(text) - now];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? null : Math.max(0, wait);
}

function kindOf(status: number, body: string): ModelFault['kind'] {
  if (status === 401 || (status === 403 && BAD_AWS_CREDENTIAL.test(body))) return 'key_rejected';
  if (status >= 500) return 'passing';
  if (status === 402 || NO_CREDIT.test(body)) return 'no_credit';
  if (status === 403) return 'forbidden';
  if (status === 404 || status === 405 || status < 400) return 'not_found';
  return PASSING_STATUSES.includes(status) && !NEVER_FITS.test(body) ? 'passing' : 'bad_request';
}

export function faultOf(status: number, headers: IncomingHttpHeaders, body: string, now = Date.now()): ModelFault {
  const row = parseRow(body);
  const message =
    textAt(row, 'error', 'message') ?? textAt(row, 'error') ?? textAt(row, 'message') ?? textAt(row, 'Message');
  const detail = (message ?? body.replace(/<[^<>]*>/g, ' ')).replace(/\s+/g, ' ').trim();
  return {
    kind: kindOf(status, body),
    status,
    detail: clip(plainLine(detail), LONGEST_QUOTE),
    retryAfterMs: retryAfterOf(headers, now),
  };
}

/** For a call that got no answer, or lost it halfway. */
export function connectionFault(error: unknown): ModelFault {
  if (error instanceof CredentialRefused) return faultOf(401, {}, error.message);
  // A name with several addresses fails with a code and no message.
  const detail = messageOf(error) || (textAt(error, 'code') ?? 'no answer');
  return { kind: 'passing', status: null, detail: clip(plainLine(detail), LONGEST_QUOTE), retryAfterMs: null };
}

const quoted = ({ status, detail }: ModelFault): string =>
  `(${[status, detail.replace(/\.$/, '')].filter(Boolean).join(': ')})`;

export function describePassingFault(fault: ModelFault): string {
  return `The model API ${PASSING_DESCRIPTIONS[fault.status ?? 0] ?? 'is failing'} ${quoted(fault)}.`;
}

/** The fault with its fix, for a call with `credential`, which is the key that the user saved for `agent`. */
export function errorOfFault(fault: ModelFault, agent: AgentName, credential: ModelKey): LidhopError {
  const { platform } = credential;
  const provider = providerFor({ agent, platform });
  const baseUrl = apiUrlOf(provider, credential);
  const key = platform ? `the ${PLATFORM_TITLES[platform.name]} credential` : `the ${AGENT_TITLES[agent]} key`;
  const save = `lidhop key set ${agent}${platform ? ` --provider ${platform.name}` : ''}`;
  switch (fault.kind) {
    case 'key_rejected':
    case 'forbidden':
      return new LidhopError(
        'key_rejected',
        `The model API rejected ${key} ${quoted(fault)}.`,
        `Save a working one with \`${save}\`${fault.kind === 'forbidden' ? ', and add --header if a gateway needs one' : ''}.`,
      );
    case 'no_credit':
      return new LidhopError(
        'no_credit',
        `The account of ${key} has no credit, or has reached its spending limit ${quoted(fault)}.`,
        `Add credit in the vendor’s console, or save another key with \`${save}\`.`,
      );
    case 'not_found':
      if (/\bmodel\b/i.test(fault.detail))
        return new LidhopError('model_refused', `The model API has no such model for ${key} ${quoted(fault)}.`);
      return new LidhopError(
        'model_unreachable',
        `There is no model API at ${baseUrl} ${quoted(fault)}.`,
        `Save the key again with the right --base-url.${provider.basePath && ` ${AGENT_TITLES[agent]}’s usually ends in ${provider.basePath}.`}`,
      );
    case 'bad_request':
      return new LidhopError(
        'model_refused',
        `The model API refused the request ${quoted(fault)}.`,
        /header|workspace/i.test(fault.detail)
          ? `Add what it asks for with \`${save} --header NAME:VALUE\`.`
          : undefined,
      );
    case 'passing':
      return new LidhopError('model_unreachable', `The model API at ${baseUrl} can’t be reached ${quoted(fault)}.`);
  }
}
