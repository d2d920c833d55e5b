import { unescape } from 'node:querystring';
import type { Platform } from '../../../shared/model/payment';
import { parseRow, textAt } from '../../system/json-rows';
import { anthropic, pricingOnPlatform } from '../anthropic/provider';
import type { ModelProvider } from '../provider';

/** One of Anthropic's models, or the ARN of an account's own profile for one. */
const MODEL = String.raw`/model/(?:(?:[a-z-]+\.)?anthropic\.[\w.:%-]+|arn(?::|%3A)aws[\w.:%-]+)`;

const pathOf = (model: string, action: string): string =>
  `/model/${encodeURIComponent(model.startsWith('claude-') ? `global.anthropic.${model}` : model)}/${action}`;

/** `secret` is a Bedrock API key, or an access key as JSON. */
const signFor =
  (region: string): ModelProvider['sign'] =>
  async (secret, { url, method, body, headers: given }) => {
    const keys = parseRow(secret);
    if (!keys) return { authorization: `Bearer ${secret}` };
    const { default: aws4 } = await import('aws4');
    const headers = { 'content-type': given?.['content-type'] ?? 'application/json' };
    const request = {
      service: 'bedrock',
      region,
      host: url.host,
      path: url.pathname + url.search,
      method,
      body,
      headers,
    };
    const [accessKeyId, secretAccessKey, sessionToken] = ['accessKeyId', 'secretAccessKey', 'sessionToken'].map(
      (name) => textAt(keys, name),
    );
    return aws4.sign(request, { accessKeyId, secretAccessKey, sessionToken }).headers ?? {};
  };

/** Claude on Amazon Bedrock. Its answers are Anthropic's, in AWS's framing. */
export const bedrock = ({ region }: Platform): ModelProvider => ({
  ...anthropic,
  defaultBaseUrl: `https://bedrock-runtime.${region}.amazonaws.com`,
  sign: signFor(region),
  routes: {
    billed: { conversation: new RegExp(`^POST ${MODEL}/invoke(?:-with-response-stream)?$`) },
    free: new RegExp(`^POST ${MODEL}/count-tokens$`),
    freePath: pathOf(anthropic.defaultModel, 'count-tokens'),
    callInPath: (path) => ({ model: unescape(path.split('/')[2] ?? ''), isStream: path.includes('-response-stream') }),
    smallestCall: (model) => ({
      path: pathOf(model, 'invoke'),
      body: { anthropic_version: 'bedrock-2023-05-31', max_tokens: 1, messages: [{ role: 'user', content: 'Hi' }] },
    }),
  },
  answers: { ...anthropic.answers, isAwsStream: true },
  pricing: pricingOnPlatform((model) => /(?:^|\/)global\./.test(model)),
});
