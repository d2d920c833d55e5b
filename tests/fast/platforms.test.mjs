import { generateKeyPairSync } from 'node:crypto';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { expiryOf, redactSecrets } from '../../electron/models/credential';
import { framingOf } from '../../electron/models/framing';
import { cleanPlatformKey } from '../../electron/models/platform-input';
import { kindOfCall } from '../../electron/models/provider';
import { providerFor } from '../../electron/models/registry';
import { requestModel } from '../../electron/models/request';
import { UsageReader } from '../../electron/models/usage-reader';
import { connectTo } from './support/pipe.mjs';

const BEDROCK = { name: 'bedrock', region: 'eu-west-1' };
const VERTEX = { name: 'vertex', region: 'global', project: 'mine' };
const [ID, SECRET] = ['AKIAIOSFODNN7EXAMPLE', 'dummy/secret+access+key'];
const providerOf = (platform) => providerFor({ agent: 'claude', platform });

describe('an AWS credential', () => {
  test.each([
    `{\r\n "Version": 1,\r\n "AccessKeyId": "${ID}",\r\n "SecretAccessKey": "${SECRET}"\r\n}`,
    `export AWS_ACCESS_KEY_ID=${ID}\nexport AWS_SECRET_ACCESS_KEY='${SECRET}'\n`,
    `$Env:AWS_ACCESS_KEY_ID="${ID}"\r\n$Env:AWS_SECRET_ACCESS_KEY="${SECRET}"`,
    `[default]\naws_access_key_id = ${ID}\naws_secret_access_key = ${SECRET}\n`,
    `Access key ID,Secret access key\r\n${ID},${SECRET}\r\n`,
    `sep=;\n"User name";"Access key ID";"Secret access key"\n"me";"${ID}";"${SECRET}"`,
  ])('reads as it is given: %j', (pasted) => {
    expect(JSON.parse(cleanPlatformKey(BEDROCK, pasted).key)).toEqual({ accessKeyId: ID, secretAccessKey: SECRET });
  });

  test('that is temporary keeps its token and its end, and no part of it is quoted in an error', () => {
    const pasted = JSON.stringify({
      AccessKeyId: ID,
      SecretAccessKey: SECRET,
      SessionToken: 'dummy-session-token',
      Expiration: '2030-01-01T00:00:00+00:00',
    });
    const key = cleanPlatformKey(BEDROCK, pasted, 0);
    expect(expiryOf(key)).toBe(Date.UTC(2030, 0));
    expect(redactSecrets(`${SECRET} dummy-session-token`, key)).toBe('[the key] [the key]');
    expect(() => cleanPlatformKey(BEDROCK, pasted, Date.UTC(2031, 0))).toThrow('has expired');
  });

  test.each([
    [ID, 'both its id and its secret'],
    ['sk-ant-api03-0123456789abcdef', 'not a credential for Bedrock'],
    [`[a]\naws_access_key_id=${ID}\n[b]\naws_access_key_id=${ID}`, 'several credentials'],
    [' \n', 'No credential'],
  ])('is refused: %j', (pasted, message) => {
    expect(() => cleanPlatformKey(BEDROCK, pasted)).toThrow(message);
  });

  test.each(['', 'eu-west-1.evil.test/', 'EU West'])('needs a region, which %j is not', (region) => {
    expect(() => cleanPlatformKey({ ...BEDROCK, region }, 'a-bedrock-api-key')).toThrow('region');
  });
});

test('a Google credential is kept without anything that says where to send it, and must be complete in itself', () => {
  const private_key = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
    type: 'pkcs8',
    format: 'pem',
  });
  const account = { type: 'service_account', client_email: 'me@example.test', private_key };
  const clean = (json) => cleanPlatformKey({ name: 'vertex' }, JSON.stringify(json));
  const { key, platform } = clean({ ...account, project_id: 'mine', token_uri: 'https://elsewhere.test' });
  expect([JSON.parse(key), platform]).toEqual([account, VERTEX]);
  expect(() => clean(account)).toThrow('project');
  expect(() => clean({ ...account, private_key: private_key.slice(0, 80) })).toThrow('damaged');
  for (const type of ['external_account', 'constructor']) expect(() => clean({ ...account, type })).toThrow('neither');
});

test.each([
  [BEDROCK, '/model/eu.anthropic.claude-opus-5-v1%3A0/invoke-with-response-stream', 'conversation'],
  [BEDROCK, '/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A1%3Aapplication-inference-profile%2Fx/invoke', 'conversation'],
  [BEDROCK, '/model/amazon.nova-reel-v1/invoke', undefined],
  [BEDROCK, '/model/anthropic.claude-opus-5/converse', undefined],
  [BEDROCK, '/async-invoke', undefined],
  [
    VERTEX,
    '/v1/projects/x/locations/y/publishers/anthropic/models/claude-opus-5@20260101:streamRawPredict',
    'conversation',
  ],
  [VERTEX, '/v1/projects/x/locations/y/publishers/google/models/veo:rawPredict', undefined],
  [VERTEX, '/v1/projects/x/locations/y/customJobs', undefined],
])('only Claude can be called with the credential: %j %s', (platform, path, kind) => {
  const provider = providerOf(platform);
  expect([kindOfCall(provider, `POST ${path}`), provider.routes.free.test(`POST ${path}`)]).toEqual([kind, false]);
});

test('a sandbox chooses neither the project nor what is signed', async () => {
  const path = '/publishers/anthropic/models/claude-opus-5:rawPredict';
  expect(providerOf(VERTEX).routes.upstreamPath(`/v1/projects/theirs/locations/us${path}?userProject=theirs`)).toBe(
    `/v1/projects/mine/locations/global${path}`,
  );
  const api = createServer(({ headers }, response) => response.end(JSON.stringify(headers)));
  const key = {
    ...cleanPlatformKey(BEDROCK, `aws_access_key_id=${ID}\naws_secret_access_key=${SECRET}`),
    baseUrl: 'http://bedrock.test',
  };
  const headers = { 'x-amz-date': '20000101T000000Z', 'x-goog-user-project': 'theirs' };
  const request = {
    path: '/model/x/invoke',
    method: 'POST',
    headers,
    body: Buffer.from('{}'),
    silenceMs: 1000,
    connect: () => connectTo(api),
  };
  const sent = String(await buffer(await requestModel(providerOf(BEDROCK), key, request)));
  expect(sent).toMatch(new RegExp(`AWS4-HMAC-SHA256 Credential=${ID}/\\d+/eu-west-1/bedrock/`));
  expect(sent).not.toMatch(/20000101|theirs|dummy\/secret/);
});

test('usage is read from AWS’s stream wherever it is cut', () => {
  const { answers } = providerOf(BEDROCK);
  const events = [
    { type: 'message_start', message: { model: 'claude-opus-5', usage: { input_tokens: 9, output_tokens: 1 } } },
    { type: 'content_block_delta', delta: { text: '😀' } },
    { type: 'message_delta', usage: { output_tokens: 4 } },
    { type: 'message_stop' },
  ];
  const stream = Buffer.concat(events.map(framingOf(answers).encode));
  for (let cut = 0; cut < stream.length; cut++) {
    const reader = new UsageReader(answers, true);
    for (const piece of [stream.subarray(0, cut), stream.subarray(cut)]) reader.push(piece);
    expect(reader.read().usage).toEqual({ input_tokens: 9, output_tokens: 4 });
  }
});
