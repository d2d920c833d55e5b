import type { AgentName } from '../../shared/model/agents';
import type { ModelKey } from '../../shared/model/credential';

/** What a billed call is for, which decides how it is priced. */
export type CallKind = 'conversation' | 'search' | 'image';

export interface ModelApi {
  /** The vendor's name in the price table, and the shape of its usage reports. */
  provider: string;
  usageFlavor: string;
  defaultBaseUrl: string;
  /** What the agent uses unless told otherwise. */
  defaultModel: string;
  /** What a base URL must not end in, since the agent adds it. */
  addedPath: RegExp;
  /** The only requests that get the real key, as `METHOD path`. The rest of a vendor's API can spend unmetered. */
  billed: Partial<Record<CallKind, RegExp>>;
  free: RegExp;
  /** Needs a valid key and costs nothing. */
  freePath: string;
  /** The cheapest call that needs credit. */
  smallestCall(model: string): { path: string; body: object };
  headers(key: ModelKey): Record<string, string>;
}

const ANTHROPIC_URL = 'https://api.anthropic.com';

export const MODEL_APIS: Record<AgentName, ModelApi> = {
  claude: {
    provider: 'anthropic',
    usageFlavor: 'default',
    defaultBaseUrl: ANTHROPIC_URL,
    defaultModel: 'claude-opus-5-6',
    addedPath: /\/v1(?:\/messages)?$/,
    billed: { conversation: /^POST \/v1\/messages$/ },
    free: /^(?:POST \/v1\/messages\/count_tokens|GET \/v1\/models)$/,
    freePath: '/v1/messages/count_tokens',
    smallestCall: (model) => ({
      path: '/v1/messages',
      body: { model, max_tokens: 1, messages: [{ role: 'user', content: 'Hi' }] },
    }),
    headers: ({ key, baseUrl }) => ({
      'x-api-key': key,
      // Most gateways read only this one.
      ...((baseUrl ?? ANTHROPIC_URL) !== ANTHROPIC_URL && { authorization: `Bearer ${key}` }),
      'anthropic-version': '2023-06-01',
    }),
  },
  codex: {
    provider: 'openai',
    usageFlavor: 'responses',
    defaultBaseUrl: 'https://api.openai.com/v1',
    defaultModel: 'gpt-6.3-astra',
    addedPath: /\/responses$/,
    billed: {
      conversation: /^POST \/responses(?:\/compact)?$/,
      search: /^POST \/alpha\/search$/,
      image: /^POST \/images\/(?:generations|edits)$/,
    },
    free: /^(?:POST \/responses\/input_tokens|GET \/models)$/,
    freePath: '/responses/input_tokens',
    smallestCall: (model) => ({
      path: '/responses',
      // The API takes no lower limit.
      body: { model, max_output_tokens: 16, store: false, input: [{ role: 'user', content: 'Hi' }] },
    }),
    headers: ({ key }) => ({ authorization: `Bearer ${key}` }),
  },
};

export function kindOfCall(api: ModelApi, route: string): CallKind | undefined {
  return (Object.keys(api.billed) as CallKind[]).find((kind) => api.billed[kind]?.test(route));
}

export const AGENT_PACKAGES: Record<AgentName, string> = {
  claude: '@anthropic-ai/claude-code',
  codex: '@openai/codex',
};
