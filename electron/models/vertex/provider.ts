import { unescape } from 'node:querystring';
import type { Platform } from '../../../shared/model/payment';
import { anthropic, pricingOnPlatform } from '../anthropic/provider';
import type { ModelProvider } from '../provider';

const PLACE = '/v1/projects/[^/]+/locations/[^/]+';
const MODELS = '/publishers/anthropic/models';

function hostOf(region: string): string {
  if (region === 'global') return 'aiplatform.googleapis.com';
  // "us" and "eu" are groups of regions.
  return region.includes('-') ? `${region}-aiplatform.googleapis.com` : `aiplatform.${region}.rep.googleapis.com`;
}

/** Claude on Google's Vertex AI. Every call goes to the credential's project and region, whichever it names. */
export function vertex({ region, project = '' }: Platform & { project?: string }): ModelProvider {
  const place = `/v1/projects/${project}/locations/${region}`;
  return {
    ...anthropic,
    defaultBaseUrl: `https://${hostOf(region)}`,
    signInUrl: 'https://oauth2.googleapis.com',
    sign: async (secret, request) => (await import('./access-token')).authorizeWithGoogle(secret, request),
    routes: {
      billed: { conversation: new RegExp(`^POST ${PLACE}${MODELS}/claude-(?:[\\w.@-]|%40)+:(?:streamR|r)awPredict$`) },
      free: new RegExp(`^POST ${PLACE}${MODELS}/count-tokens:rawPredict$`),
      freePath: `${place}${MODELS}/count-tokens:rawPredict`,
      callInPath: (path) => ({
        model: unescape(/\/models\/([^:]*)/.exec(path)?.[1] ?? ''),
        isStream: path.includes(':streamRawPredict'),
      }),
      upstreamPath: (path) => path.replace(new RegExp(`^${PLACE}`), place).replace(/\?.*/s, ''),
      smallestCall: (model) => ({
        path: `${place}${MODELS}/${encodeURIComponent(model).replace('%40', '@')}:rawPredict`,
        body: { anthropic_version: 'vertex-2023-10-16', max_tokens: 1, messages: [{ role: 'user', content: 'Hi' }] },
      }),
    },
    pricing: pricingOnPlatform(() => region === 'global'),
  };
}
