import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { readableRollout } from '../../electron/agents/codex/encrypted-rows';
import { faultOf } from '../../electron/models/faults';
import { createModelProxy } from '../../electron/remote/warden/model-proxy';
import { systemClock } from '../../electron/system/clock';
import { listenOnLoopback } from '../../electron/system/sockets';
import { backoffMs } from '../../shared/rules/backoff';
import { MEGABYTE } from '../../shared/text/quantities';
import { NO_CREDIT, startModelServer } from '../lab/model-server.mjs';
import { until } from '../lab/processes.mjs';

async function listen(server) {
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${await listenOnLoopback(server)}`;
}

/** The proxy in front of the scripted model, or of `upstream`. */
async function proxyFor(agent, { budgetUsd = Infinity, headers, upstream } = {}) {
  const model = await startModelServer();
  onTestFinished(model.close);
  const seen = { usd: 0, faults: [], foreignItems: 0 };
  const baseUrl = upstream ? await listen(createServer(upstream)) : model.url + (agent === 'codex' ? '/v1' : '');
  const url = await listen(
    createModelProxy({
      spec: { agent, prices: {} },
      placeholderKey: 'placeholder',
      clock: systemClock,
      intercept: () => false,
      admit: () => (seen.usd < budgetUsd ? { key: 'real-key', baseUrl, headers } : 'the budget is spent.'),
      budgetLeftUsd: () => budgetUsd - seen.usd,
      onRequest() {},
      onAnswer() {},
      onWholeAnswer() {},
      onFault: ({ kind }, retryAt) => seen.faults.push({ kind, isHeld: retryAt !== null }),
      onForeignItems: () => seen.foreignItems++,
      onCharge: ({ usd }) => (seen.usd += usd),
    }),
  );
  async function post(path, body, key = 'placeholder') {
    const whole = JSON.stringify({ model: 'claude-opus-5', tools: [1], ...body });
    const answer = await fetch(url + path, { method: 'POST', headers: { 'x-api-key': key }, body: whole });
    return { status: answer.status, text: await answer.text() };
  }
  return { model, seen, url, post };
}

test('the key is added to model requests only, for the placeholder only, and is never shown', async () => {
  const { model, seen, post } = await proxyFor('claude');
  const paths = ['/v1/messages/batches', '/v1/files', '/v1/messages/%2e%2e/files'];
  const refused = await Promise.all([post('/v1/messages', {}, 'guess'), ...paths.map((path) => post(path))]);
  expect([refused.map(({ status }) => status), model.calls]).toEqual([[403, 404, 404, 404], []]);
  await post('/v1/messages');
  expect([model.requests[0].key, seen.usd]).toEqual(['real-key', expect.closeTo(0.00625, 6)]);
  model.rejectedKeys.add('real-key');
  expect((await post('/v1/messages')).text).toContain('invalid key [the key]');
});

test('a gateway gets a bearer token too, and the key’s own headers', async () => {
  const { model, post } = await proxyFor('claude', { headers: { 'x-team': 'shop' } });
  await post('/v1/messages');
  expect(model.calls[0].headers).toMatchObject({
    'x-api-key': 'real-key',
    authorization: 'Bearer real-key',
    'x-team': 'shop',
  });
});

test('Codex’s search and image calls go through, and are metered', async () => {
  const paths = [];
  const { seen, post } = await proxyFor('codex', {
    upstream: ({ url }, response) => response.end(`${paths.push(url)}`),
  });
  await post('/alpha/search', { model: 'gpt-6.3-astra' });
  expect(seen.usd).toBeCloseTo(0.01, 6);
  await post('/images/generations', { model: 'gpt-image-2' });
  expect([paths, seen.usd > 0.1]).toEqual([['/alpha/search', '/images/generations'], true]);
});

test('near the budget, parallel calls go one at a time', async () => {
  const { model, seen, post } = await proxyFor('claude', { budgetUsd: 1 });
  model.scripts.default = [{ say: 'That cost 60 cents.', usage: { input: 120_000, output: 0 } }];
  const answers = await Promise.all(Array.from({ length: 12 }, () => post('/v1/messages')));
  expect([answers.filter(({ status }) => status === 200).length, seen.usd]).toEqual([2, expect.closeTo(1.2, 6)]);
});

test('far from the budget, they go side by side', async () => {
  const { model, post } = await proxyFor('claude', { budgetUsd: 100 });
  model.scripts.default = [{ say: 'Hi.', hold: until('all have come', () => model.calls.length === 12) }];
  const answers = await Promise.all(Array.from({ length: 12 }, () => post('/v1/messages')));
  expect(answers.map(({ status }) => status)).toEqual(Array(12).fill(200));
});

test('a call is held through faults that pass, for at least as long as Retry-After says', async () => {
  const { model, seen, post } = await proxyFor('claude');
  const faults = [{ status: 429, headers: { 'retry-after': '2' } }, { status: 529 }];
  model.fault = () => faults.shift();
  expect((await post('/v1/messages')).status).toBe(200);
  expect(seen.faults).toEqual(Array(2).fill({ kind: 'passing', isHeld: true }));
  expect(model.calls[1].at - model.calls[0].at).toBeGreaterThan(1950);
});

test.each([
  ['no_credit', NO_CREDIT.claude],
  ['no_credit', NO_CREDIT.codex],
  ['bad_request', { status: 400, message: 'prompt is too long' }],
  ['bad_request', { status: 429, message: 'Request too large for gpt-6 on tokens per min' }],
  ['forbidden', { status: 403 }],
])('%s is passed on at once (%j)', async (kind, fault) => {
  const { model, seen, post } = await proxyFor('claude');
  model.fault = () => fault;
  expect((await post('/v1/messages')).status).toBe(fault.status);
  expect([seen.faults, model.calls.length]).toEqual([[{ kind, isHeld: false }], 1]);
});

test('waits double up to a minute, and Retry-After is read in each of its forms', () => {
  expect([1, 2, 3, 7, 5000].map((failures) => backoffMs(failures, 1000, 60_000, 0))).toEqual([
    1000, 2000, 4000, 60_000, 60_000,
  ]);
  const forms = [
    { 'retry-after': '30' },
    { 'retry-after': new Date(90_000).toUTCString() },
    { 'retry-after': '30', 'retry-after-ms': '250' },
    { 'retry-after': 'soon' },
  ];
  expect(forms.map((headers) => faultOf(429, headers, '', 0).retryAfterMs)).toEqual([30_000, 90_000, 250, null]);
});

test('an answer is relayed no faster than the agent reads it', async () => {
  const [piece, wholeBytes] = [`: ${'x'.repeat(65_532)}\n\n`, 256 * MEGABYTE];
  let sent = 0;
  function* pieces() {
    for (; sent < wholeBytes; sent += piece.length) yield piece;
  }
  const upstream = (_, response) =>
    Readable.from(pieces()).pipe(response.writeHead(200, { 'content-type': 'text/event-stream' }));
  const { url } = await proxyFor('claude', { upstream });
  const call = request(`${url}/v1/messages`, { method: 'POST', headers: { 'x-api-key': 'placeholder' } });
  const [answer] = await once(call.end('{}'), 'response');
  await until('nothing more is sent', async () => sent === (await sleep(200).then(() => sent)));
  expect(sent).toBeLessThan(wholeBytes / 4);
  await once(answer.resume(), 'end');
  expect(sent).toBeGreaterThanOrEqual(wholeBytes);
});

const thought = (encrypted_content) => ({ type: 'reasoning', encrypted_content });

test('items encrypted for another account are left out from then on, and the key’s own stay', async () => {
  const { model, seen, post } = await proxyFor('codex');
  model.scripts.default = [{ say: 'Hi.', thinks: true }];
  const foreign = [
    { type: 'compaction', encrypted_content: 'summary' },
    thought('theirs'),
    { role: 'user', content: 'Go' },
  ];
  const [own] = JSON.parse((await post('/responses', { input: foreign })).text).output;
  await post('/responses', { input: [...foreign, own] });
  expect([seen.foreignItems, model.calls.length]).toEqual([1, 3]);
  expect(model.calls[2].body.input).toEqual([expect.objectContaining({ role: 'developer' }), foreign[2], own]);
});

test('a rollout loses what is encrypted, and keeps its other bytes and each row’s offset', async () => {
  const long = 'x'.repeat(400);
  const rows = [
    '{"type":"event_msg", "payload":{"message":"about encrypted_content é"}}',
    JSON.stringify({ type: 'response_item', payload: thought(long) }),
    JSON.stringify({ type: 'compacted', payload: { replacement_history: [{ role: 'user' }, thought(long)] } }),
    '{"half a row',
  ];
  const bytes = Buffer.from(rows.join('\n'));
  const pieces = Array.from({ length: Math.ceil(bytes.length / 7) }, (_, n) => bytes.subarray(n * 7, n * 7 + 7));
  const lines = (await buffer(readableRollout(pieces))).toString().split('\n');
  expect(lines.map(({ length }) => length)).toEqual(rows.map(({ length }) => length));
  expect(lines.map((line) => line.trim())).toEqual([
    rows[0],
    '{"type":"response_item","payload":{"type":"other"}}',
    '{"type":"compacted","payload":{"replacement_history":[{"role":"user"}]}}',
    rows[3],
  ]);
});
