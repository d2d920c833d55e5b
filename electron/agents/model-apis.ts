import type { AgentName } from '../../shared/spec';

export interface ModelApi {
  /** The vendor's name in the price table, and the shape of its usage reports. */
  provider: string;
  usageFlavor: string;
  defaultBaseUrl: string;
  /** The only requests that get the real key, as `METHOD path`. The rest of a vendor's API can spend unmetered. */
  billed: RegExp;
  free: RegExp;
  /** Needs a valid key and costs nothing. */
  probePath: string;
  headers(key: string): Record<string, string>;
}

export const MODEL_APIS: Record<AgentName, ModelApi> = {
  claude: {
    provider: 'anthropic',
    usageFlavor: 'default',
    defaultBaseUrl: 'https://api.anthropic.com',
    billed: /^POST \/v1\/messages$/,
    free: /^(?:POST \/v1\/messages\/count_tokens|GET \/v1\/models)$/,
    probePath: '/v1/messages/count_tokens',
    headers: (key) => ({ 'x-api-key': key, 'anthropic-version': '2023-06-01' }),
  },
  codex: {
    provider: 'openai',
    usageFlavor: 'responses',
    defaultBaseUrl: 'https://api.openai.com/v1',
    billed: /^POST \/responses(?:\/compact)?$/,
    free: /^(?:POST \/responses\/input_tokens|GET \/models)$/,
    probePath: '/responses/input_tokens',
    headers: (key) => ({ authorization: `Bearer ${key}` }),
  },
};

export const AGENT_PACKAGES: Record<AgentName, string> = {
  claude: '@anthropic-ai/claude-code',
  codex: '@openai/codex',
};
