import { listAt, numberAt, textAt } from '../../system/json-rows';
import type { BilledCall, CallTerms, ModelProvider, UsageReport } from '../provider';

const FAST_MODE = 'fast';
const FAST_MODE_FACTOR = 2;
const US_ONLY_FACTOR = 1.1;
const REGIONAL_FACTOR = 1.1;

/** Anthropic's service tiers are paid for in advance, and change no call's price. Only fast mode does. */
function termsOf(call: BilledCall, { usage }: UsageReport): CallTerms {
  const isFast = (textAt(usage, 'speed') ?? call.tier) === FAST_MODE;
  const isUsOnly = textAt(usage, 'inference_geo') === 'us';
  return {
    factor: (isFast ? FAST_MODE_FACTOR : 1) * (isUsOnly ? US_ONLY_FACTOR : 1),
    searches: numberAt(usage, 'server_tool_use', 'web_search_requests') ?? 0,
    // Advisor, compaction and fallback tokens are only in the iterations, which hold the usual ones as well.
    steps: listAt(usage, 'iterations'),
  };
}

/** On a cloud platform, a call that is kept within a region costs more than one that may go anywhere. */
export const pricingOnPlatform = (isGlobal: (model: string) => boolean): ModelProvider['pricing'] => ({
  ...anthropic.pricing,
  termsOf(call, report) {
    const terms = termsOf(call, report);
    return { ...terms, factor: terms.factor * (isGlobal(call.model) ? 1 : REGIONAL_FACTOR) };
  },
});

export const anthropic: ModelProvider = {
  name: 'anthropic',
  defaultBaseUrl: 'https://api.anthropic.com',
  basePath: '',
  addedPath: /\/v1(?:\/messages)?$/,
  defaultModel: 'claude-opus-5-6',

  keys: {
    prefix: 'sk-ant-',
    distinctive: /^sk-ant-/,
    subscriptionToken: /^sk-ant-o[ar]t/,
    header: 'x-api-key',
    authorize: (secret, isGateway) => ({
      'x-api-key': secret,
      // Most gateways read only this header.
      ...(isGateway && { authorization: `Bearer ${secret}` }),
      'anthropic-version': '2023-06-01',
    }),
  },

  routes: {
    billed: { conversation: /^POST \/v1\/messages$/ },
    free: /^(?:POST \/v1\/messages\/count_tokens|GET \/v1\/models)$/,
    freePath: '/v1/messages/count_tokens',
    smallestCall: (model) => ({
      path: '/v1/messages',
      body: { model, max_tokens: 1, messages: [{ role: 'user', content: 'Hi' }] },
    }),
  },

  answers: { envelope: 'message', lastEvents: ['message_stop'] },

  pricing: {
    usageFlavors: { conversation: 'default' },
    modelPrefix: 'claude-',
    // The list price of December 2026.
    newerThanTable: { 'claude-opus-5-6': { input: 4, output: 20, cacheRead: 0.2, cacheWrite: 5 } },
    searchUsd: 0.01,
    tierField: 'speed',
    tierFactors: { default: 1 },
    termsOf,
  },

  // Fast mode has a rate limit of its own, which an agent answers by going on at the usual speed.
  isLeftToAgent: ({ tier }, status) => tier === FAST_MODE && (status === 429 || status === 529),
};
