import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { Readable } from 'node:stream';
import { buffer, json, text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { readableRollout } from '../../electron/agents/codex/encrypted-rows';
import { carriesPlaceholderKey } from '../../electron/models/credential';
import { faultOf } from '../../electron/models/faults';
import { createModelProxy } from '../../electron/remote/warden/model-proxy';
import { backoffMs } from '../../shared/rules/backoff';
import { MEGABYTE, SECOND } from '../../shared/text/quantities';
import { connectTo } from './support/pipe.mjs';
import { FakeTime, settle } from './support/time.mjs';

/** $0.00625 on claude-opus-5. */
const USUAL_ANSWER = { usage: { input_tokens: 1000, output_tokens: 50 } };

function send(response, status, body, headers) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}
const succeed = (response) => send(response, 200, USUAL_ANSWER);
const fail = (response, { status, message = 'It failed.', code, headers }) =>
  send(response, status, { error: { message, code } }, headers);

function sendStream(response, events) {
  const lines = events.map((event) => `data: ${JSON.stringify(event)}\n\n`);
  response.writeHead(200, { 'content-type': 'text/event-stream' }).end(lines.join(''));
}

/** The real proxy, in memory, in front of a model API that answers with `answer(response, call)`. */
function proxyFor(agent, { answer = succeed, budgetUsd = Infinity, headers } = {}) {
  const time = new FakeTime();
  const clock = time.newClock();
  const calls = [];
  const api = createServer(async (incoming, response) => {
    const call = { at: clock.now(), path: incoming.url, headers: incoming.headers, body: await json(incoming) };
    calls.push(call);
    answer(response, call);
  });
  const reported = { usd: 0, faults: [], foreignItems: 0 };
  const key = { key: 'real-key', baseUrl: 'http://gateway.invalid', headers };
  const caller = {
    session: 0,
    agent,
    intercept: () => false,
    admit: () => (reported.usd < budgetUsd ? key : 'the budget is spent.'),
    onRequest() {},
    onAnswer() {},
    onWholeAnswer() {},
    onFault: ({ kind }, retryAt) => reported.faults.push({ kind, isHeld: retryAt !== null }),
    onForeignItems: () => reported.foreignItems++,
  };
  const proxy = createModelProxy({
    prices: {},
    clock,
    connect: () => connectTo(api),
    callerOf: (sent) => (carriesPlaceholderKey(sent, 'placeholder') ? caller : undefined),
    budgetLeftUsd: () => budgetUsd - reported.usd,
    onCharge: ({ usd }) => (reported.usd += usd),
  });

  async function open(path, body, sent = { 'x-api-key': 'placeholder' }) {
    const call = request({ path, method: 'POST', headers: sent, createConnection: () => connectTo(proxy) });
    const [response] = await once(call.end(JSON.stringify({ model: 'claude-opus-5', ...body })), 'response');
    return response;
  }
  async function post(...args) {
    const response = await open(...args);
    return { status: response.statusCode, text: await text(response) };
  }
  return { time, calls, reported, open, post };
}

test('the key is added to model requests only, and for the placeholder only', async () => {
  const { calls, reported, post } = proxyFor('claude');
  const paths = ['/v1/messages/batches', '/v1/files', '/v1/messages/%2e%2e/files', '/responses'];
  const guess = post('/v1/messages', {}, { 'x-api-key': 'guess' });
  const refused = await Promise.all([guess, ...paths.map((path) => post(path))]);
  expect([refused.map(({ status }) => status), calls]).toEqual([[403, 404, 404, 404, 404], []]);
  await post('/v1/messages');
  expect([calls[0].headers['x-api-key'], reported.usd]).toEqual(['real-key', expect.closeTo(0.00625, 6)]);
});

test('the secrets that an error quotes are hidden from the agent', async () => {
  const answer = (response) => fail(response, { status: 401, message: 'real-key and team-secret are not true' });
  const { post } = proxyFor('claude', { answer, headers: { 'x-team': 'team-secret', 'x-cache': 'true' } });
  expect((await post('/v1/messages')).text).toContain('[the key] and [the key] are not true');
});

test('a gateway gets a bearer token too, and the key’s own headers', async () => {
  const { calls, post } = proxyFor('claude', { headers: { 'x-team': 'shop' } });
  await post('/v1/messages');
  expect(calls[0].headers).toMatchObject({
    'x-api-key': 'real-key',
    authorization: 'Bearer real-key',
    'x-team': 'shop',
  });
});

test('no key from the sandbox is passed on, whichever header it is in', async () => {
  const { calls, post } = proxyFor('codex');
  await post('/responses', {}, { authorization: 'Bearer placeholder', 'x-api-key': 'another-key' });
  expect([calls[0].headers.authorization, calls[0].headers['x-api-key']]).toEqual(['Bearer real-key', undefined]);
});

test('OpenAI’s search and image calls go through, and are metered', async () => {
  const { calls, reported, post } = proxyFor('codex', { answer: (response) => send(response, 200, {}) });
  await post('/alpha/search', { model: 'gpt-6.3-astra' });
  expect(reported.usd).toBeCloseTo(0.01, 6);
  await post('/images/generations', { model: 'gpt-image-2' });
  expect([calls.map(({ path }) => path), reported.usd > 0.1]).toEqual([['/alpha/search', '/images/generations'], true]);
});

const SEARCH = { type: 'web_search_call', id: 'one' };

test.each([
  {
    agent: 'claude',
    path: '/v1/messages',
    events: [{ type: 'message_start', message: USUAL_ANSWER }, { type: 'message_stop' }],
    usd: 0.00625,
  },
  {
    agent: 'codex',
    path: '/responses',
    events: [
      { type: 'response.output_item.done', item: SEARCH },
      { type: 'response.completed', response: { ...USUAL_ANSWER, model: 'gpt-6.3-astra', output: [SEARCH] } },
    ],
    usd: 0.02,
  },
])(
  'a stream from $path is metered, and is a fault if it lacks its last event',
  async ({ agent, path, events, usd }) => {
    const streams = [events, events.slice(0, -1)];
    const { reported, post } = proxyFor(agent, { answer: (response) => sendStream(response, streams.shift()) });
    await post(path);
    expect(reported).toMatchObject({ usd: expect.closeTo(usd, 6), faults: [] });
    await post(path);
    expect(reported.faults).toEqual([{ kind: 'passing', isHeld: false }]);
  },
);

test('near the budget, parallel calls go one at a time', async () => {
  const costSixtyCents = (response) => send(response, 200, { usage: { input_tokens: 120_000, output_tokens: 0 } });
  const { reported, post } = proxyFor('claude', { budgetUsd: 1, answer: costSixtyCents });
  const answers = await Promise.all(Array.from({ length: 12 }, () => post('/v1/messages')));
  expect([answers.filter(({ status }) => status === 200).length, reported.usd]).toEqual([2, expect.closeTo(1.2, 6)]);
});

test('far from the budget, they go side by side', async () => {
  const unanswered = [];
  const { time, post } = proxyFor('claude', { budgetUsd: 100, answer: (response) => unanswered.push(response) });
  const answers = Promise.all(Array.from({ length: 12 }, () => post('/v1/messages')));
  await time.until('all have come', () => unanswered.length === 12);
  unanswered.forEach(succeed);
  expect((await answers).map(({ status }) => status)).toEqual(Array(12).fill(200));
});

test('a call is held through faults that pass, for as long as Retry-After says', async () => {
  const faults = [{ status: 429, headers: { 'retry-after': '20' } }, { status: 529 }];
  const answer = (response) => (faults.length > 0 ? fail(response, faults.shift()) : succeed(response));
  const { time, calls, reported, post } = proxyFor('claude', { answer });
  expect((await time.run(post('/v1/messages'))).status).toBe(200);
  expect(reported.faults).toEqual(Array(2).fill({ kind: 'passing', isHeld: true }));
  expect(calls[1].at - calls[0].at).toBeGreaterThanOrEqual(20 * SECOND);
});

test.each([
  ['no_credit', { status: 400, message: 'Your credit balance is too low to access the Anthropic API.' }],
  ['no_credit', { status: 429, code: 'insufficient_quota', message: 'You exceeded your current quota.' }],
  ['bad_request', { status: 400, message: 'prompt is too long' }],
  ['bad_request', { status: 429, message: 'Request too large for gpt-6 on tokens per min' }],
  ['forbidden', { status: 403 }],
  ['passing', { status: 429 }, { speed: 'fast' }],
])('%s is passed on at once (%j)', async (kind, fault, body = {}) => {
  const { calls, reported, post } = proxyFor('claude', { answer: (response) => fail(response, fault) });
  expect((await post('/v1/messages', body)).status).toBe(fault.status);
  expect([reported.faults, calls.length]).toEqual([[{ kind, isHeld: false }], 1]);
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
  const piece = `: ${'x'.repeat(65_532)}\n\n`;
  const wholeBytes = 16 * MEGABYTE;
  let sent = 0;
  function* pieces() {
    for (; sent < wholeBytes; sent += piece.length) yield piece;
  }
  const answer = (response) =>
    Readable.from(pieces()).pipe(response.writeHead(200, { 'content-type': 'text/event-stream' }));
  const response = await proxyFor('claude', { answer }).open('/v1/messages');
  for (let sentBefore = -1; sentBefore !== sent; await settle()) sentBefore = sent;
  expect(sent).toBeLessThan(wholeBytes / 4);
  await once(response.resume(), 'end');
  expect(sent).toBeGreaterThanOrEqual(wholeBytes);
});

const thought = (encrypted_content) => ({ type: 'reasoning', encrypted_content });

test('items encrypted for another account are left out from then on, and the key’s own stay', async () => {
  function answer(response, { body }) {
    const isReadable = body.input.every(({ encrypted_content = 'own' }) => encrypted_content === 'own');
    if (isReadable) succeed(response);
    else fail(response, { status: 400, code: 'invalid_encrypted_content' });
  }
  const { calls, reported, post } = proxyFor('codex', { answer });
  const prompt = { role: 'user', content: 'Go' };
  const input = [{ type: 'compaction', encrypted_content: 'summary' }, thought('theirs'), prompt];
  await post('/responses', { input });
  await post('/responses', { input: [...input, thought('own')] });
  expect([reported.foreignItems, calls.length]).toEqual([1, 3]);
  expect(calls[2].body.input).toEqual([expect.objectContaining({ role: 'developer' }), prompt, thought('own')]);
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
