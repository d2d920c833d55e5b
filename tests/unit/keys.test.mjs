import { expect, onTestFinished, test } from 'vitest';
import { cleanBaseUrl, cleanHeaders, cleanKey, cleanModelKey } from '../../electron/models/key-input';
import { proveKey } from '../../electron/models/key-probe';
import { NO_CREDIT, startModelServer } from '../lab/model-server.mjs';

test('keys read as they are pasted', () => {
  for (const pasted of [
    ' sk-abc123 \r\n',
    '"sk-abc123"',
    'sk-abc\n  123',
    'export OPENAI_API_KEY=‘sk-abc123’',
    'Bearer sk-abc123\u200b',
  ])
    expect(cleanKey(pasted)).toBe('sk-abc123');
  for (const pasted of [' \n', 'sk-…123', '{"tokens":{}}']) expect(() => cleanKey(pasted)).toThrow();
});

test('what is no key of the vendor’s is refused, but a gateway’s keys may look like anything', () => {
  const [vendor, gateway] = [{ baseUrl: null }, { baseUrl: 'https://gateway.test' }];
  expect(() => cleanModelKey('claude', 'hello', vendor)).toThrow('not an Anthropic API key');
  expect(() => cleanModelKey('codex', 'hello', vendor)).toThrow('not an OpenAI API key');
  expect(() => cleanModelKey('claude', 'sk-proj-1', gateway)).toThrow('That is an OpenAI key');
  expect(() => cleanModelKey('codex', 'sk-ant-api03-1', vendor)).toThrow('That is an Anthropic key');
  expect(cleanModelKey('claude', 'hello', gateway).key).toBe('hello');
});

test.each([
  ['claude', ' https://gateway.test/v1/ ', 'https://gateway.test'],
  ['claude', 'https://gateway.test/anthropic/v1/messages', 'https://gateway.test/anthropic'],
  ['codex', 'https://gateway.test/v1/', 'https://gateway.test/v1'],
  ['codex', 'https://gateway.test/v1/responses', 'https://gateway.test/v1'],
])('%s: the base URL %j loses what the agent adds itself', (agent, typed, saved) => {
  expect(cleanBaseUrl(agent, typed)).toBe(saved);
});

test('headers read as they are typed, and a bad one is refused without its value', () => {
  expect(cleanHeaders([' X-Team : a b:c \r', ''])).toEqual({ 'x-team': 'a b:c' });
  for (const line of ['secret', 'a b: secret', 'x: secret\r\nhost: y', 'Host: secret', `x: ${'secret'.repeat(999)}`])
    expect(() => cleanHeaders([line])).toThrow(
      expect.not.objectContaining({ message: expect.stringMatching(/secret/) }),
    );
});

async function prove(agent, fault, isGuess = false) {
  const model = await startModelServer();
  onTestFinished(model.close);
  model.fault = () => fault;
  const key = { key: 'sk-dummy', baseUrl: model.url + (agent === 'codex' ? '/v1' : '') };
  return { ...(await proveKey(agent, key, 'some-model', isGuess)), bodies: model.calls.map(({ body }) => body) };
}

test('a key is proven by one call for the fewest tokens that the API allows', async () => {
  expect(await prove('claude')).toMatchObject({ unprovenBecause: null, bodies: [{ max_tokens: 1 }] });
  expect(await prove('codex')).toMatchObject({ unprovenBecause: null, bodies: [{ max_output_tokens: 16 }] });
});

const NO_MODEL = { status: 404, message: 'model: some-model' };

test.each([
  ['claude', NO_CREDIT.claude, 'no_credit'],
  ['codex', NO_CREDIT.codex, 'no_credit'],
  ['claude', { status: 401 }, 'key_rejected'],
  ['claude', { status: 403 }, 'key_rejected'],
  ['codex', { status: 404 }, 'model_unreachable'],
  ['claude', NO_MODEL, 'model_refused'],
])('%s: %j refuses the key as %s', async (agent, fault, code) => {
  await expect(prove(agent, fault)).rejects.toMatchObject({ code });
});

test('an outage, or a refusal of a model that was only a guess, leaves the key unchecked', async () => {
  expect((await prove('claude', { status: 529 })).unprovenBecause).toContain('overloaded');
  expect((await prove('claude', NO_MODEL, true)).unprovenBecause).toContain('no such model');
});
