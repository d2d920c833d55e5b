import { expect, test } from 'vitest';
import { billedCallOf, costOfCall } from '../../electron/models/call-cost';
import { pricedModel } from '../../electron/models/prices';
import { MODEL_PROVIDERS } from '../../electron/models/registry';
import { formatCost } from '../../shared/model/cost';

function cost(vendor, request, report, { own = {}, kind = 'conversation' } = {}) {
  const provider = MODEL_PROVIDERS[vendor];
  return costOfCall(provider, billedCallOf(provider, kind, Buffer.from(JSON.stringify(request))), report, own);
}
const exactly = (usd) => ({ usd: expect.closeTo(usd, 6), estimated: false });
const about = (usd) => ({ usd: expect.closeTo(usd, 6), estimated: true });

const PLAIN = { input_tokens: 1000, output_tokens: 500 };
/** `PLAIN` on claude-opus-5, at $5 and $25 for a million. */
const PLAIN_USD = 0.0175;

test('cached tokens have their own prices, and the user’s prices come first', () => {
  const usage = { ...PLAIN, cache_read_input_tokens: 100_000, cache_creation_input_tokens: 2000 };
  const own = { 'claude-opus-5': { input: 1, output: 2 } };
  expect(cost('anthropic', { model: 'claude-opus-5' }, { usage })).toEqual(exactly(PLAIN_USD + 0.05 + 0.0125));
  expect(cost('anthropic', { model: 'claude-opus-5-6' }, { usage })).toEqual(exactly(0.004 + 0.02 + 0.01 + 0.01));
  expect(cost('anthropic', { model: 'claude-opus-5' }, { usage }, { own })).toEqual(exactly(0.104));
});

test.each([
  ['anthropic', 'claude-opus-9-1', 'claude-opus-5-6'],
  ['anthropic', 'claude-haiku-9', expect.stringMatching(/^claude-haiku-[4-8]/)],
  ['anthropic', 'us.anthropic.claude-opus-5-20260101-v1:0', expect.stringMatching(/claude-opus-5(?!-\d$)/)],
  ['anthropic', 'our-gateway’s-own', 'claude-opus-5-6'],
  ['anthropic', 'constructor', 'claude-opus-5-6'],
  ['openai', 'gpt-9.1-astra', 'gpt-6.3-astra'],
  ['openai', 'gpt-9.1-luna', expect.stringMatching(/^gpt-[\d.]+-luna$/)],
  ['openai', 'codex-auto-review', 'gpt-6.3-astra'],
])('%s: the unlisted model %s is charged as the newest of its series, else as the default', (vendor, model, priced) => {
  expect(pricedModel(MODEL_PROVIDERS[vendor], model, {})).toEqual(priced);
});

test('a cached call of 150,000 tokens to an unlisted model costs cents, and is shown as an estimate', () => {
  const cached = {
    anthropic: { input_tokens: 0, cache_read_input_tokens: 150_000, output_tokens: 0 },
    openai: { input_tokens: 150_000, input_tokens_details: { cached_tokens: 150_000 }, output_tokens: 0 },
  };
  expect(cost('anthropic', { model: 'claude-opus-9' }, { usage: cached.anthropic })).toEqual(about(0.03));
  expect(cost('openai', { model: 'gpt-9-astra' }, { usage: cached.openai })).toEqual(about(0.06));
  expect(formatCost({ tokensUsd: 0.03, computeUsd: 0, estimated: true })).toBe('~$0.03');
});

test('Anthropic’s fast mode, iterations, searches and US-only inference are counted', () => {
  const model = 'claude-opus-5';
  const withUsage = (more, request) => cost('anthropic', { model, ...request }, { usage: { ...PLAIN, ...more } });
  expect(withUsage({}, { speed: 'fast' })).toEqual(exactly(2 * PLAIN_USD));
  expect(withUsage({ speed: 'standard' }, { speed: 'fast' })).toEqual(exactly(PLAIN_USD));
  expect(withUsage({ server_tool_use: { web_search_requests: 3 } })).toEqual(exactly(PLAIN_USD + 0.03));
  expect(withUsage({ inference_geo: 'us' })).toEqual(exactly(1.1 * PLAIN_USD));
  const advisor = { type: 'advisor_message', model: 'claude-opus-5-6', input_tokens: 10_000, output_tokens: 0 };
  expect(withUsage({ iterations: [{ type: 'message', ...PLAIN }, advisor] })).toEqual(exactly(PLAIN_USD + 0.04));
});

test('OpenAI’s service tiers, searches and images are counted', () => {
  const [model, usd] = ['gpt-6.3-astra', 0.028];
  const atTier = (service_tier, report) => cost('openai', { model, service_tier }, { usage: PLAIN, ...report });
  expect([atTier('priority'), atTier('flex'), atTier('newest')]).toEqual([
    exactly(2 * usd),
    exactly(usd / 2),
    about(2 * usd),
  ]);
  expect(atTier('priority', { tier: 'default', searches: 2 })).toEqual(exactly(usd + 0.02));
  expect(cost('openai', { model }, {}, { kind: 'search' })).toEqual(about(0.01));
  expect(cost('openai', { model: 'gpt-image-2' }, {}, { kind: 'image' }).usd).toBeGreaterThan(0.1);
});

test('text in the conversation can’t pass for a field of the request', () => {
  const request = { messages: [{ content: '"model": "claude-3-haiku", "speed": "fast"' }], model: 'claude-opus-5' };
  expect(cost('anthropic', request, { usage: PLAIN })).toEqual(exactly(PLAIN_USD));
});
