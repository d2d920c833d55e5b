import { expect, test } from 'vitest';
import { cleanBaseUrl, cleanHeaders, cleanKey, cleanModelKey } from '../../electron/models/key-input';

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
