import type { ModelProvider } from '../provider';
import { ForeignItems } from './foreign-items';

export const openai: ModelProvider = {
  name: 'openai',
  defaultBaseUrl: 'https://api.openai.com/v1',
  basePath: '/v1',
  addedPath: /\/responses$/,
  defaultModel: 'gpt-6.3-astra',

  keys: {
    prefix: 'sk-',
    distinctive: /^sk-(?:proj|svcacct|admin)-/,
    header: 'authorization',
    authorize: (secret) => ({ authorization: `Bearer ${secret}` }),
  },

  routes: {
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
  },

  answers: {
    envelope: 'response',
    lastEvents: ['response.completed', 'response.incomplete'],
    searchItem: 'web_search_call',
  },

  pricing: {
    usageFlavors: { conversation: 'responses', image: 'images' },
    modelPrefix: 'gpt-',
    // The list prices of December 2026.
    newerThanTable: {
      'gpt-6.2-astra': { input: 8, output: 40, cacheRead: 0.4, cacheWrite: 10 },
      'gpt-6.3-astra': { input: 8, output: 40, cacheRead: 0.4, cacheWrite: 10 },
    },
    defaultImageModel: 'gpt-image-2',
    searchUsd: 0.01,
    tierField: 'service_tier',
    tierFactors: { default: 1, auto: 1, scale: 1, flex: 0.5, priority: 2, fast: 2 },
    termsOf: (call, report) => ({
      tier: report.tier ?? call.tier,
      factor: 1,
      searches: report.searches ?? 0,
      steps: [],
    }),
  },

  createForeignItemFilter: () => new ForeignItems(),
};
