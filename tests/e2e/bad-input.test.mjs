import { chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { AGENTS, CLI, gate, read, SAVED_KEYS, scene, snapshot, until, writeFiles } from '../helpers/index.mjs';
import { AGENTS_BIN, IS_THOROUGH } from '../lab/places.mjs';

test('the home folder and no session are each named', async () => {
  const s = await scene();
  const empty = join(s.laptop.home, 'empty');
  mkdirSync(empty);
  for (const folder of [s.laptop.home, '/'])
    expect(await s.laptop.error(folder, ['run', 'claude', '--prompt', 'Hello', '--yes'])).toMatchObject({
      code: 'not_a_repo',
      message: expect.stringContaining('never moves'),
    });
  expect((await s.laptop.error(empty, ['handoff', '--yes'])).code).toBe('no_session');
  expect((await s.error(['handoff', '--yes'])).code).toBe('no_session');
  for (const command of ['back', 'status', 'logs', 'stop', 'rm'])
    expect((await s.error([command])).code).toBe('no_sandbox');
  expect((await s.error(['status', '../../etc'])).code).toBe('no_sandbox');
  expect((await s.error(['undo'])).code).toBe('nothing_to_undo');
});

test('whatever can be known beforehand fails before the local agent is touched', async () => {
  const s = await scene();
  const local = await s.startWorking('claude', [{ say: 'Done.' }]);
  const before = snapshot(s.repo);
  const attempt = (...flags) => s.error(['handoff', '--yes', ...flags]);

  expect((await attempt('--session', 'ffff')).code).toBe('no_session');
  expect((await attempt('--host', 'nowhere')).code).toBe('unknown_host');
  expect((await attempt('--include', 'missing.txt')).code).toBe('no_such_file');

  await s.json(['key', 'rm', 'claude']);
  expect(await attempt()).toMatchObject({ code: 'no_key', hint: expect.stringContaining('key set claude') });
  await s.json(['key', 'set', 'claude', '--base-url', 'http://127.0.0.1:1'], { input: 'sk-ant-dummy' });
  expect((await attempt()).code).toBe('model_unreachable');
  await s.laptop.saveKey('claude');
  s.model.rejectedKeys.add(SAVED_KEYS.claude);
  const rejected = await attempt();
  expect([rejected.code, JSON.stringify(rejected).includes(SAVED_KEYS.claude)]).toEqual(['key_rejected', false]);
  s.model.rejectedKeys.clear();

  for (const mode of ['down', 'silent']) {
    s.host.mode = mode;
    expect((await attempt()).code).toBe('host_unreachable');
  }
  s.host.mode = 'up';
  await s.laptop.addHost('agentless', await s.newHost({ without: ['claude'] }));
  expect(await attempt('--host', 'agentless')).toMatchObject({
    code: 'agent_missing',
    hint: expect.stringContaining('host setup'),
  });

  const wrapped = await s.newHost({ without: ['claude'] });
  writeFiles(wrapped.home, { '.local/bin/claude': `#!/bin/sh\nexec ${AGENTS_BIN}/claude "$@"\n` });
  chmodSync(join(wrapped.home, '.local/bin/claude'), 0o755);
  await s.laptop.addHost('wrapped', wrapped);
  expect((await attempt('--host', 'wrapped')).message).toContain('does not start inside a sandbox');

  expect([local.child.exitCode, s.host.sandboxIds(), snapshot(s.repo)]).toEqual([null, [], before]);
  const { id } = await s.json(['handoff', '--yes']);
  expect(await attempt()).toMatchObject({ code: 'already_handed_off', message: expect.stringContaining(id) });
  expect((await s.error(['rm'])).code).toBe('work_not_home');
  expect((await s.error(['host', 'rm', 'box'])).code).toBe('host_in_use');
});

test.each([
  ['git', 'git', 'host_missing_tool'],
  ['tmux', 'tmux', 'host_missing_tool'],
  ['node', 'node', 'host_missing_tool'],
  ['bwrap', 'sandbox', 'isolation_unavailable'],
])('a host without %s is saved with what to run, and takes no handoff until then', async (program, name, code) => {
  const s = await scene({ isBare: true });
  const { checks } = await s.laptop.addHost('bare', await s.newHost({ without: [program] }));
  expect(checks).toContainEqual(expect.objectContaining({ name, status: 'fail', fix: 'lidhop host setup bare' }));
  s.laptop.saveKeys();
  expect(await s.error(['run', 'claude', '--prompt', 'Go.', '--yes'])).toMatchObject({
    code,
    hint: expect.stringContaining('lidhop host setup'),
  });
});

test('wrong usage exits with 2 and creates nothing', async () => {
  const s = await scene();
  await s.finishedSession('claude');
  const bad = [
    ['--deadline', 'soon'],
    ['--size', 'huge'],
    ['--budget', '-1'],
    ['--allow', 'https://a.test/x'],
    ['--network', 'none', '--allow', 'a.test'],
    ['--agent', 'vim'],
    ['--env', 'UNSET_HERE'],
    ['--env', 'CLAUDE_CODE_OAUTH_TOKEN'],
    ['--merge'],
    ['--prompt', ' '],
    ['--frobnicate'],
  ];
  const others = [
    ['back', '--merge', '--theirs'],
    ['host', 'add', 'x', 'me@host:22'],
    ['cp', 'a', 'b'],
    ['extend'],
    ['nonsense'],
  ];
  for (const args of [...bad.map((flags) => ['handoff', '--yes', ...flags]), ...others]) {
    expect((await s.json(args, { expected: 2 })).error, args.join(' ')).toEqual({
      code: 'usage',
      message: expect.any(String),
      hint: expect.any(String),
    });
  }
  expect(s.host.sandboxIds()).toEqual([]);
});

describe.each(AGENTS)('%s', (agent) => {
  test.runIf(IS_THOROUGH)('stays the laptop’s when the key is refused only at its first real request', async () => {
    const s = await scene();
    await s.startWorking(agent, [{ status: 401 }]);
    const error = await s.error(['handoff', '--yes']);
    expect(error).toMatchObject({
      code: 'key_rejected',
      hint: expect.stringContaining(`still here, whole: ${agent} `),
    });
    expect([await s.json(['ls']), s.host.sandboxIds()]).toEqual([[], []]);

    s.model.scripts.default[1] = { say: 'Second time lucky.' };
    expect((await s.handOffAndWait()).summary).toBe('Second time lucky.');
  });
});

test('Ctrl-C during the set-up leaves the local agent working and nothing on the host', async () => {
  const s = await scene({ files: { '.lidhop.json': '{ "setup": "sleep 300" }' } });
  const local = await s.startWorking('claude', []);
  const command = s.laptop.start('node', [CLI, 'handoff', '--yes', '--json'], { cwd: s.repo });
  await until('the set-up runs', () => command.output().stderr.includes('Running the set-up'));
  command.child.kill('SIGINT');
  expect(JSON.parse((await command.done).stdout).error.code).toBe('cancelled');
  expect([local.child.exitCode, s.host.sandboxIds()]).toEqual([null, []]);
});

test.each(AGENTS)('%s: a handoff typed inside the session itself is refused', async (agent) => {
  const s = await scene();
  s.model.scripts.default = [{ shell: `node ${CLI} handoff --yes --json > ../answer.json` }, { say: 'Still here.' }];
  const flags = agent === 'codex' ? ['--dangerously-bypass-approvals-and-sandbox'] : ['--permission-mode', 'default'];
  expect((await s.laptop.startAgent(agent, s.repo, 'Go.', flags).done).stdout).toContain('Still here.');
  expect(JSON.parse(read(s.laptop.home, 'answer.json')).error.code).toBe('local_agent_running');
});

test.runIf(IS_THOROUGH)(
  'a key that is revoked in mid-run fails the agent at once, and `resume` goes on with a new one',
  async () => {
    const s = await scene();
    const held = gate();
    await s.run([{ shell: 'true', hold: held.promise }, { say: 'Finished.' }]);
    s.model.rejectedKeys.add(SAVED_KEYS.claude);
    held.open();
    expect(await s.json(['wait'])).toMatchObject({ agentState: 'failed', detail: expect.stringContaining('rejected') });
    expect((await s.lidhop(['status'])).stdout).toContain('lidhop resume');
    await s.json(['key', 'set', 'claude', '--base-url', s.model.url], { input: 'sk-ant-dummy-new' });
    await s.json(['resume']);
    expect(await s.json(['wait'])).toMatchObject({ agentState: 'done', summary: 'Finished.' });
  },
);
