import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sbxError } from '../../electron/hosts/cloud/docker-cloud/sbx';
import { canServe } from '../../electron/hosts/cloud/lifetime';
import { allowedHostsOf } from '../../electron/hosts/cloud/network';
import { parseVmName, vmName } from '../../electron/hosts/cloud/vm-name';
import { asStarted, newVmRecord, stoppedState, trustedState, withState } from '../../electron/hosts/cloud/vm-state';
import { base64Lines, textPipe } from '../../electron/wire/text-pipe';
import { PROVIDERS } from '../../shared/model/cloud-providers';
import { costOf } from '../../shared/model/cost';
import { SIZE_NAMES } from '../../shared/model/spec';
import { newWardenState } from '../../shared/model/warden-state';
import { isOpenToAgents } from '../../shared/rules/agent-grant';
import { parseHost } from '../../shared/rules/host-form';
import { describeMostCost } from '../../shared/view/describe';

const HOUR = 3600_000;
const LABEL = { maker: '0123abcd', agent: 'claude', id: 'calm-otter' };
const SPEC = { ...LABEL, size: 'small', repo: '/home/me/shop', agentHome: '/home/me/.claude', computer: { id: 'me' } };
const recordAt = (now) => ({ ...asStarted(newVmRecord(SPEC, 'cloud', now), now), spec: SPEC });

test('a text pipe carries any bytes, however its lines are cut up or ended', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.uint8Array()),
      fc.integer({ min: 1, max: 50 }),
      fc.boolean(),
      async (chunks, cut, isCrLf) => {
        const pipe = { readable: new PassThrough(), writable: new PassThrough() };
        const heard = buffer(textPipe(pipe).readable);
        const text = chunks
          .map((chunk) => base64Lines(Buffer.from(chunk)))
          .join('')
          .replaceAll('\n', isCrLf ? '\r\n' : '\n');
        for (let start = 0; start < text.length; start += cut) pipe.readable.write(text.slice(start, start + cut));
        pipe.readable.end();
        expect(await heard).toEqual(Buffer.concat(chunks));
      },
    ),
    { seed: 8, numRuns: 60 },
  ));

test('a VM that sends an endless line is cut off', async () => {
  const pipe = { readable: new PassThrough(), writable: new PassThrough() };
  const heard = buffer(textPipe(pipe).readable);
  pipe.readable.write('A'.repeat(200_000));
  await expect(heard).rejects.toThrow('endless line');
});

test('only a name that Lidhop gave is Lidhop’s', () => {
  expect(parseVmName(vmName(LABEL))).toEqual(LABEL);
  const others = [
    'lidhop',
    'lidhop-test',
    'lidhop-0123abcd-gemini-calm-otter',
    'my-lidhop-0123abcd-claude-ab',
    'lidhop-0123abcd-claude-../x',
  ];
  expect(others.filter(parseVmName)).toEqual([]);
});

test.each([
  ['resourceExhausted: rate limit exceeded', 'rate_limited'],
  ['429 resourceExhausted: stored sandbox quota exceeded', 'quota_reached'],
  ['Error: You are not signed in', 'not_signed_in'],
  ['request failed: 503 Service Unavailable', 'host_unreachable'],
  ['sandbox "lidhop-42940150-claude-calm-otter" not found', 'provider_refused'],
  ['unknown flag: --cloud\n\nUsage:\n  --on-timeout stop', 'provider_refused'],
])('sbx says %j, which is %s', (words, code) => expect(sbxError(words).code).toBe(code));

test('the rates are the published ones, and the most cost counts a VM that nobody stops', () => {
  expect(SIZE_NAMES.map(PROVIDERS['docker-cloud'].rate)).toEqual([0.07, 0.14, 0.28, 0.56, 1.12]);
  expect(PROVIDERS.e2b.rate('micro')).toBeCloseTo(0.0504 + 2 * 0.0162, 10);
  const most = (budgetUsd, hours, provider) =>
    describeMostCost({ budgetUsd, deadlineMs: hours * HOUR, usdPerHour: 1.12, provider });
  expect([most(10, 2, null), most(10, 2, 'e2b'), most(1, 20, 'e2b'), most(null, 2, 'e2b')]).toEqual([
    'It can cost $10.00 at most, up to $2.24 of it for compute.',
    'It can cost $12.29 at most, up to $2.29 of it for compute.',
    'It can cost $2.05 at most, up to $1.05 of it for compute.',
    'It can cost $2.29 for compute, and tokens without limit.',
  ]);
});

test('a VM’s report changes none of the terms that the laptop set', () => {
  const lies = {
    permissions: { mode: 'bypassPermissions' },
    sessionId: 'another',
    network: { mode: 'open' },
    id: 'other-one',
    agent: 'codex',
    repo: '/etc',
    agentHome: '/',
    computer: { id: 'you' },
    usdPerHour: 0,
  };
  const { spec } = trustedState('docker-cloud', recordAt(0), newWardenState({ ...SPEC, ...lies }, 0), 0);
  expect(spec).toEqual({ ...SPEC, isolation: 'vm', usdPerHour: 0.14 });
});

test('a VM that was found stopped is charged until its expiry, though its agent finished long before', () => {
  const state = { ...newWardenState(SPEC, 0), state: 'running', agentState: 'done' };
  state.meter = { ...state.meter, startedAt: 1, runningMs: 60_000 };
  const record = { ...withState(recordAt(0), state, 0), expiresAt: 2 * HOUR };
  const { meter, spec, updatedAt } = stoppedState('docker-cloud', record, 9 * HOUR);
  expect(costOf(meter, spec.usdPerHour, updatedAt)).toEqual({ computeUsd: 0.28, tokensUsd: 0, estimated: true });
});

test('a VM is reused only for its own size, agent and image, and on Docker only with enough of its day left', () => {
  const next = { ...SPEC, deadlineMs: 10 * HOUR, budgetUsd: null, usdPerHour: 1 };
  const serves = (provider, hours, change) => canServe(provider, recordAt(0), { ...next, ...change }, hours * HOUR);
  expect([serves('docker-cloud', 13), serves('docker-cloud', 15), serves('e2b', 100)]).toEqual([true, false, true]);
  expect(
    [{ size: 'xl' }, { agent: 'codex' }, { image: 'node:24' }].filter((change) => serves('e2b', 0, change)),
  ).toEqual([]);
});

test('a Docker VM, whose deadline only lengthens, is not reused where that could pass the preview’s most cost', () => {
  const serves = (unusedMs, deadlineMs) =>
    canServe('docker-cloud', { ...recordAt(0), unusedMs }, { ...SPEC, deadlineMs, budgetUsd: null, usdPerHour: 1 }, 0);
  expect([serves(0, HOUR), serves(0, HOUR / 2), serves(3 * HOUR, HOUR), serves(3 * HOUR, 3 * HOUR)]).toEqual([
    true,
    false,
    false,
    true,
  ]);
});

test('a closed network still lets the warden reach the model', () => {
  expect(allowedHostsOf({ mode: 'none', allow: [] }, 'https://api.openai.com/v1')).toEqual([
    { host: 'api.openai.com', port: 443 },
  ]);
  expect(
    allowedHostsOf({ mode: 'allowlist', allow: ['db.example.com:5432'] }, 'http://gw.example.com:8080/v1'),
  ).toEqual([
    { host: 'gw.example.com', port: 8080 },
    { host: 'db.example.com', port: 5432 },
  ]);
  expect(allowedHostsOf({ mode: 'open', allow: [] }, 'https://api.anthropic.com')).toBeNull();
});

test.each([
  [{}, 'Say where the host is'],
  [{ provider: 'aws' }, 'is not a provider'],
  [{ provider: 'e2b', destination: 'me@box' }, 'has no destination'],
  [{ provider: 'e2b', rate: '1' }, 'has no rate'],
  [{ destination: 'box', image: 'node:22' }, 'Only a container or a VM'],
  [{ destination: 'box', isolation: 'vm' }, 'is not a kind of isolation'],
  [{ destination: 'box', isolation: 'container', image: '--privileged' }, 'is not an image'],
])('the host %j is refused', (typed, words) => expect(() => parseHost({ name: 'it', ...typed })).toThrow(words));

test('"local" is this vm only for containers, and an agent is never passed on to a paid or open host', () => {
  const hosts = [
    { destination: 'local' },
    { destination: 'local', isolation: 'container' },
    { destination: 'box', rate: '0.1' },
    { destination: 'box', isolation: 'none' },
    { provider: ' E2B ', destination: '' },
  ].map((typed) => parseHost({ name: 'it', ...typed }));
  expect(hosts.map(({ kind }) => kind)).toEqual(['ssh', 'local', 'ssh', 'ssh', 'cloud']);
  expect(hosts.map(isOpenToAgents)).toEqual([true, false, false, false, false]);
});
