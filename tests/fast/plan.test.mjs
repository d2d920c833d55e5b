import { mkdirSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { claudeLogin } from '../../electron/agents/claude/login';
import { codexLogin, faultOf } from '../../electron/agents/codex/login';
import { paymentFor } from '../../electron/engine/handoff/payment';
import { PlanMeter } from '../../electron/remote/keeper/plan';
import { loginFile, signedInAgents } from '../../electron/remote/logins';
import { termsIn } from '../../electron/store/consents';
import { storeKey } from '../../electron/store/keys';
import { requireTakesLogins } from '../../shared/model/host';
import { CARRY_ON } from '../../shared/model/spec';
import { DEFAULT_TERMS } from '../../shared/model/terms';
import { parseHost } from '../../shared/rules/host-form';
import { HOUR, MINUTE, SECOND } from '../../shared/text/quantities';
import { describeCost } from '../../shared/view/describe';
import { viewOnHost } from '../../shared/view/views';
import { folderWith } from './support/folder.mjs';
import { ID, specWith, standby, working } from './support/sandbox-scene.mjs';

const ON_PLAN = { auth: 'login', budgetUsd: 10 };
const lines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

/** Each sign-in is a second later than the last. */
let signIns = 0;
function signIn({ folder }, agent = 'claude') {
  const file = loginFile(folder, agent);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, 'a dummy login');
  utimesSync(file, ++signIns, signIns);
}

describe('a sandbox on a plan', () => {
  test('never has its calls paid by a key, even if it was sent one', async () => {
    const { sandbox, model, state } = await working(ON_PLAN);
    expect(await sandbox.keeper.askModel()).toBeGreaterThanOrEqual(400);
    expect([model.calls, describeCost(viewOnHost(state(), 'box'))]).toEqual([[], '0 tokens on your plan']);
  });

  test('waits for a limit that ends before the deadline, through the idle stop, and then goes on', async () => {
    const { time, host, sandbox, state } = await working({ ...ON_PLAN, idleMs: MINUTE });
    await sandbox.agent.report('failed', { fault: { kind: 'limit', resetsAt: host.clock.now() + 3 * MINUTE } });
    await time.pass(3 * MINUTE);
    expect(state()).toMatchObject({ agentState: 'working', retry: { isPlanLimit: true } });
    expect(sandbox.prompts).toEqual(['Do the task.']);
    await time.pass(10 * SECOND);
    expect(sandbox.prompts).toEqual(['Do the task.', expect.stringContaining(CARRY_ON)]);
    await sandbox.agent.finish();
    await time.pass(SECOND);
    expect([state().agentState, state().retry]).toEqual(['done', undefined]);
  });

  test.each([
    [{ kind: 'limit', resetsIn: 2 * HOUR }, /lifted in (2h|1h 59m).*after the deadline.*lidhop resume/],
    [{ kind: 'signed out' }, /login on the host has expired.*lidhop login claude/],
  ])('fails at once, with the next step, on %j', async ({ kind, resetsIn }, detail) => {
    const { time, host, sandbox, state } = await working(ON_PLAN);
    await sandbox.agent.report('failed', { fault: { kind, resetsAt: resetsIn && host.clock.now() + resetsIn } });
    await time.pass(5 * MINUTE);
    expect(state()).toMatchObject({ agentState: 'failed', detail: expect.stringMatching(detail) });
    expect(sandbox.prompts).toHaveLength(1);
  });

  test.each(['outage', 'limit'])('tries again after a fault with no known end: %s', async (kind) => {
    const { time, sandbox } = await working(ON_PLAN);
    await sandbox.agent.report('failed', { fault: { kind } });
    await time.pass(11 * MINUTE);
    expect(sandbox.prompts).toHaveLength(2);
  });
});

test('on a key, what the sandbox says of a plan’s limit is not believed', async () => {
  const { time, host, sandbox, state } = await working();
  await sandbox.agent.report('failed', { fault: { kind: 'limit', resetsAt: host.clock.now() + MINUTE } });
  await time.pass(2 * MINUTE);
  expect([state().agentState, sandbox.prompts.length]).toEqual(['failed', 1]);
});

test('a rehearsal tries the login: again each hour, and as soon as it has changed', async () => {
  const { host, sandbox, call } = await standby(ON_PLAN);
  let [fault, tries] = [null, 0];
  sandbox.tryLogin = () => ++tries && fault;
  const rehearse = () =>
    call('rehearse').then(
      () => 'passed',
      ({ code }) => code,
    );
  expect(await rehearse()).toBe('no_login');
  signIn(host);
  fault = { kind: 'outage', detail: 'no route' };
  expect(await rehearse()).toBe('model_unreachable');

  signIn(host);
  fault = null;
  expect([await rehearse(), await rehearse(), tries]).toEqual(['passed', 'passed', 2]);
  for (const [kind, result] of [
    ['outage', 'passed'],
    ['limit', 'passed'],
    ['signed out', 'login_expired'],
  ]) {
    fault = { kind, detail: 'It failed.' };
    const { clock } = await host.wardenOf(ID);
    vi.spyOn(clock, 'now').mockReturnValue(clock.now() + HOUR);
    expect(await rehearse()).toBe(result);
  }
  expect(tries).toBe(5);
});

test('a symlink that a sandbox leaves in a login’s place is no login', async () => {
  const folder = folderWith({ other: 'x' });
  signIn({ folder }, 'codex');
  mkdirSync(dirname(loginFile(folder, 'claude')));
  symlinkSync(join(folder, 'other'), loginFile(folder, 'claude'));
  expect(await signedInAgents(folder)).toEqual(['codex']);
});

test('tokens are counted once a call, subagents’ too, and only since the handoff', async () => {
  const answer = (id, output_tokens) => ({
    type: 'assistant',
    message: {
      id,
      usage: { input_tokens: 10, cache_creation_input_tokens: 5, cache_read_input_tokens: 100, output_tokens },
    },
  });
  const before = lines([answer('old', 999)]);
  const folder = folderWith({
    'main.jsonl': before + lines([answer('a', 1), answer('a', 20)]),
    'sub.jsonl': lines([answer('b', 30)]),
  });
  const files = ['main', 'sub'].map((name) => ({ name, path: join(folder, `${name}.jsonl`) }));
  const meter = new PlanMeter({ spec: specWith() }, { main: before.length });
  expect(await meter.count(files)).toEqual({ input: 30, output: 50, cached: 200 });
  writeFileSync(files[0].path, `${lines([answer('c', 7)])}{"half a row`, { flag: 'a' });
  expect(await meter.count(files)).toEqual({ input: 45, output: 57, cached: 300 });

  const usage = { input_tokens: 100, cached_input_tokens: 60, output_tokens: 5 };
  const row = { type: 'token_usage_record', payload: { response_id: 'r', usage } };
  expect(codexLogin.usageIn(row)).toEqual({ callId: 'r', input: 40, output: 5, cached: 60 });
});

test('each agent’s own errors are told apart', () => {
  const claude = (row) => claudeLogin.trialFault([{ is_api_error_message: true, ...row }])?.kind;
  const rejected = { rate_limit_info: { status: 'rejected', resetsAt: 9 } };
  expect([
    claude({ error: 'authentication_failed' }),
    claude({ error: 'rate_limit', api_error_params: rejected }),
    claude({ error: 'rate_limit' }),
    claude({ error: 'unknown', api_error_status: 400 }),
  ]).toEqual(['signed out', 'limit', 'outage', undefined]);
  expect(
    [
      { message: 'Your access token could not be refreshed. Please log out and sign in again.' },
      { codexErrorInfo: 'usageLimitExceeded' },
      { codexErrorInfo: { responseStreamDisconnected: {} } },
      { codexErrorInfo: 'contextWindowExceeded' },
    ].map((error) => faultOf(error)?.kind),
  ).toEqual(['signed out', 'limit', 'outage', undefined]);
});

describe('who pays', () => {
  const CHECKED = { status: 'working', problem: null };
  const BEDROCK = { key: 'a-bedrock-api-key', baseUrl: null, platform: { name: 'bedrock', region: 'us-east-1' } };

  /** A Claude Code session whose answers had these ids. */
  function sessionWith(...ids) {
    const id = '11111111-1111-4111-8111-111111111111';
    const rows = ids.map((answer) => ({ type: 'assistant', cwd: '/repo', message: { id: answer } }));
    return {
      agent: 'claude',
      place: { id, repo: '/repo', cwd: '/repo', home: folderWith({ [`projects/-repo/${id}.jsonl`]: lines(rows) }) },
    };
  }
  const platformOf = async (home, auth, session, ...before) =>
    (await paymentFor(home, auth, session, [...before, session])).platform?.name;

  test('a session goes on with the provider of its last answer', async () => {
    const home = folderWith();
    await storeKey(home, 'claude', BEDROCK, CHECKED);
    expect(await platformOf(home, 'key', sessionWith('msg_01'))).toBe('bedrock');
    await storeKey(home, 'claude', { key: 'sk-ant-api03-dummy', baseUrl: null }, CHECKED);
    expect(await platformOf(home, 'key', sessionWith('msg_bdrk_01', 'msg_01'))).toBeUndefined();
    expect(await platformOf(home, 'key', sessionWith('msg_01', 'msg_vrtx_01', '<synthetic>'))).toBe('vertex');
    await expect(platformOf(home, 'login', sessionWith('msg_bdrk_01'))).rejects.toThrow('goes on there, not on a plan');
    await expect(platformOf(home, 'key', sessionWith('msg_01'), sessionWith('msg_bdrk_01'))).rejects.toThrow(
      'another account',
    );
  });

  test('a consent from before plans stays on the key', async () => {
    expect((await termsIn('/repo', { terms: DEFAULT_TERMS })).auth).toBe('key');
  });

  test('a cloud account takes no login', () => {
    expect(() => parseHost({ name: 'sky', provider: 'e2b', auth: 'login' })).toThrow('machine of your own');
    expect(() => requireTakesLogins(parseHost({ name: 'sky', provider: 'e2b' }))).toThrow('machine of your own');
  });
});
