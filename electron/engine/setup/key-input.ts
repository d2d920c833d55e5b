import * as z from 'zod';
import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import type { ModelKey } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { MODEL_APIS } from '../../models/model-apis';

// Keys, base URLs and headers as people paste and type them.

const LONGEST_KEY = 4096;
const MOST_HEADERS = 20;
/** `usual` begins all of a vendor's keys. `own` begins no other vendor's or gateway's. */
const KEY_SHAPES: Record<AgentName, { vendor: string; usual: string; own: RegExp }> = {
  claude: { vendor: 'Anthropic', usual: 'sk-ant-', own: /^sk-ant-/ },
  codex: { vendor: 'OpenAI', usual: 'sk-', own: /^sk-(?:proj|svcacct|admin)-/ },
};
const RESERVED_HEADER = /^(?:host|connection|upgrade|te|expect|(?:content|transfer)-.*|accept-encoding)$/;

/** Takes a key as it is pasted: with spaces, quotes, line breaks or the `export NAME=` that it was copied with. */
export function cleanKey(pasted: string): string {
  const key = pasted
    .replace(/^\s*(?:export\s+)?[A-Z0-9_]*API_KEY\s*=|^\s*Bearer\s/, '')
    .replace(/[\s\u200b-\u200d"'‘’“”]/g, '');
  if (key === '') throw new LidhopError('bad_key', 'No key was given.');
  if (/^(?:sk-ant-o[ar]t|\{)/.test(key))
    throw new LidhopError('bad_key', 'That is a subscription login, which Lidhop never copies.');
  if (key.length > LONGEST_KEY || !/^[!-~]+$/.test(key))
    throw new LidhopError('bad_key', 'That does not look like an API key.');
  return key;
}

/** A gateway's keys have a shape of their own. */
function requireRightVendor(agent: AgentName, key: string, hasGateway: boolean): void {
  const other = agent === 'claude' ? 'codex' : 'claude';
  const { vendor, usual } = KEY_SHAPES[agent];
  if (KEY_SHAPES[other].own.test(key)) {
    const message = `That is an ${KEY_SHAPES[other].vendor} key, and ${AGENT_TITLES[agent]} needs one from ${vendor}.`;
    throw new LidhopError('bad_key', message, `Save it with \`lidhop key set ${other}\`.`);
  }
  if (hasGateway || key.startsWith(usual)) return;
  const hint = `Paste one from ${vendor}’s console. A gateway’s key needs the gateway’s --base-url.`;
  throw new LidhopError('bad_key', `That is not an ${vendor} API key: those begin with ${usual}.`, hint);
}

/** Without the part of the path that the agent adds itself. */
export const withoutAddedPath = (agent: AgentName, url: string): string =>
  url.replace(/\/+$/, '').replace(MODEL_APIS[agent].addedPath, '');

export function cleanBaseUrl(agent: AgentName, text: string): string {
  const url = z.url().safeParse(text.trim()).success ? new URL(text.trim()) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw new LidhopError(
      'usage',
      'The base URL must be a plain http or https URL, with no login or query.',
      `For example: https://gateway.example.com${agent === 'codex' ? '/v1' : ''}`,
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

export interface TypedEndpoint {
  baseUrl?: string;
  headers?: readonly string[];
}

export function cleanEndpoint(agent: AgentName, { baseUrl, headers = [] }: TypedEndpoint): Omit<ModelKey, 'key'> {
  const cleaned = cleanHeaders(headers);
  return {
    baseUrl: baseUrl === undefined ? null : cleanBaseUrl(agent, baseUrl),
    ...(Object.keys(cleaned).length > 0 && { headers: cleaned }),
  };
}

export function cleanModelKey(agent: AgentName, pasted: string, endpoint: Omit<ModelKey, 'key'>): ModelKey {
  const key = cleanKey(pasted);
  requireRightVendor(agent, key, endpoint.baseUrl !== null);
  return { key, ...endpoint };
}
