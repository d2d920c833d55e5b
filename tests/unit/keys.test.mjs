import { expect, onTestFinished, test } from 'vitest';
import { proveKey } from '../../electron/models/key-probe';
import { NO_CREDIT, startModelServer } from '../lab/model-server.mjs';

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
