import * as z from 'zod';
import { AGENT_TITLES, type AgentName, AGENTS } from '../../shared/model/agents';
import type { ModelKey } from '../../shared/model/credential';
import { LidhopError } from '../../shared/model/errors';
import { MODEL_PROVIDER_TITLES } from '../../shared/model/model-providers';
import { MODEL_PROVIDERS, providerFor } from './registry';

// Keys, base URLs and headers as people paste and type them.

const LONGEST_KEY = 4096;
const MOST_HEADERS = 20;
const RESERVED_HEADER = /^(?:host|connection|upgrade|te|expect|(?:content|transfer)-.*|accept-encoding)$/;

/** Takes a key as it is pasted: with spaces, quotes, line breaks or the `export NAME=` that it was copied with. */
export function cleanKey(pasted: string): string {
  const key = pasted
    .replace(/^\s*(?:export\s+)?[A-Z0-9_]*API_KEY\s*=|^\s*Bearer\s/, '')
    .replace(/[\s\u200b-\u200d"'‘’“”]/g, '');
  if (key === '') throw new LidhopError('bad_key', 'No key was given.');
  // An agent's whole login file is JSON.
  if (key.startsWith('{') || Object.values(MODEL_PROVIDERS).some(({ keys }) => keys.subscriptionToken?.test(key)))
    throw new LidhopError('bad_key', 'That is a subscription login, which Lidhop never copies.');
  if (key.length > LONGEST_KEY || !/^[!-~]+$/.test(key))
    throw new LidhopError('bad_key', 'That does not look like an API key.');
  return key;
}

/** A gateway's keys have a shape of their own, so with one, only a key that is plainly another vendor's is refused. */
function requireRightVendor(agent: AgentName, key: string, hasGateway: boolean): void {
  const provider = providerFor({ agent });
  const vendor = MODEL_PROVIDER_TITLES[provider.name];
  const issuer = Object.values(MODEL_PROVIDERS).find(({ keys }) => keys.distinctive.test(key));
  if (issuer && issuer !== provider) {
    const message = `That is an ${MODEL_PROVIDER_TITLES[issuer.name]} key, and ${AGENT_TITLES[agent]} needs one from ${vendor}.`;
    const rightAgent = AGENTS.find((other) => providerFor({ agent: other }) === issuer);
    throw new LidhopError('bad_key', message, rightAgent && `Save it with \`lidhop key set ${rightAgent}\`.`);
  }
  const { prefix } = provider.keys;
  if (hasGateway || key.startsWith(prefix)) return;
  const hint = `Paste one from ${vendor}’s console. A gateway’s key needs the gateway’s --base-url.`;
  throw new LidhopError('bad_key', `That is not an ${vendor} API key: those begin with ${prefix}.`, hint);
}

/** A base URL without the part of the path that the agent adds itself. */
export const withoutAddedPath = (agent: AgentName, url: string): string =>
  url.replace(/\/+$/, '').replace(providerFor({ agent }).addedPath, '');

export function cleanBaseUrl(agent: AgentName, text: string): string {
  const url = z.url().safeParse(text.trim()).success ? new URL(text.trim()) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw new LidhopError(
      'usage',
      'The base URL must be a plain http or https URL, with no login or query.',
      `For example: https://gateway.example.com${providerFor({ agent }).basePath}`,
    );
  }
  return url.origin + withoutAddedPath(agent, url.pathname);
}

/** No message repeats a value, which may be a secret. */
export function cleanHeaders(lines: readonly string[]): Record<string, string> {
  const pairs = lines
    .filter((line) => line.trim())
    .map((line): [string, string] => {
      const [, name = '', value = ''] = /^([\w!#$%&*+.^|~-]+)\s*:\s*([ -~]+)$/.exec(line.trim()) ?? [];
      if (!name || value.length > LONGEST_KEY)
        throw new LidhopError('usage', 'That is not a header.', 'Write it like anthropic-workspace-id:wrkspc_01.');
      if (RESERVED_HEADER.test(name.toLowerCase()))
        throw new LidhopError('usage', `The header ${name} is Lidhop’s to set.`, 'Leave it out.');
      return [name.toLowerCase(), value];
    });
  if (pairs.length > MOST_HEADERS) throw new LidhopError('usage', `A key has at most ${MOST_HEADERS} headers.`);
  return Object.fromEntries(pairs);
}

/** Where a key's calls go, and with which extra headers. */
export type KeyEndpoint = Omit<ModelKey, 'key'>;

/** A key's endpoint as the user typed it. */
export interface TypedEndpoint {
  baseUrl?: string;
  headers?: readonly string[];
}

export function cleanEndpoint(agent: AgentName, { baseUrl, headers = [] }: TypedEndpoint): KeyEndpoint {
  const cleaned = cleanHeaders(headers);
  return {
    baseUrl: baseUrl === undefined ? null : cleanBaseUrl(agent, baseUrl),
    ...(Object.keys(cleaned).length > 0 && { headers: cleaned }),
  };
}

export function cleanModelKey(agent: AgentName, pasted: string, endpoint: KeyEndpoint): ModelKey {
  const key = cleanKey(pasted);
  requireRightVendor(agent, key, endpoint.baseUrl !== null);
  return { key, ...endpoint };
}
