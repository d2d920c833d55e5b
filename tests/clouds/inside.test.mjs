import { expect, onTestFinished, test } from 'vitest';
import { cloudScene } from '../helpers/clouds.mjs';
import { has, read, until } from '../helpers/index.mjs';
import { CLAUDE_PACKAGES, startRegistry } from '../helpers/registry.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

test.runIf(IS_THOROUGH)(
  'Docker’s proxy holds the API key, which never enters the VM and is removed with it',
  async () => {
    const s = await cloudScene('docker-cloud');
    const saveKey = (key, ...flags) => s.json(['key', 'set', 'claude', ...flags], { input: key });
    await saveKey('sk-ant-dummy-first', '--base-url', 'https://api.anthropic.com/');
    const { id } = await s.run([{ say: 'One.' }, { say: 'Two.' }], ['--network', 'none']);
    await s.json(['wait']);
    await saveKey('sk-ant-dummy-second');
    await s.json(['send', '--prompt', 'Go on.']);
    expect((await s.json(['wait'])).summary).toBe('Two.');
    expect(s.model.requests.map(({ key }) => key)).toEqual(['sk-ant-dummy-first', 'sk-ant-dummy-second']);
    const vm = s.cloud.vmOf(id);
    expect(vm.received).toContain('proxy-managed');
    expect(vm.received).not.toContain('sk-ant-dummy');

    s.cloud.accountRules.push('**');
    expect(await s.error(['network', '--allow', 'example.org'])).toMatchObject({
      code: 'isolation_unavailable',
      message: expect.stringContaining('can still reach example.com'),
    });
    s.cloud.fail('remove', 'busy');
    await s.json(['rm', '--force']);
    expect([s.cloud.live, s.cloud.secrets.size]).toEqual([[], 0]);
  },
);

test.runIf(IS_THOROUGH)(
  'a bare VM is given Node, tmux and the laptop’s agent, before its network is closed',
  async () => {
    const s = await cloudScene('e2b');
    const registry = await startRegistry(s, CLAUDE_PACKAGES);
    s.cloud.image.ports.push(Number(registry.split(':')[1]));
    Object.assign(s.cloud.image, {
      without: ['node', 'tmux', 'claude'],
      files: { '.npmrc': `registry=http://${registry}/\n` },
    });
    const { id } = await s.run([{ say: 'Installed.' }], ['--network', 'allowlist', '--allow', '@registries']);
    expect((await s.json(['wait'])).summary).toBe('Installed.');
    const vm = s.cloud.vmOf(id);
    expect(read(vm.home, 'installed')).toBe('nodejs\ntmux\n');
    expect(['registry.npmjs.org', 'deb.debian.org'].map((host) => vm.allows(host))).toEqual([true, false]);
    expect([...s.cloud.templates.values()]).toMatchObject([
      { cpuCount: 2, memoryMB: 4096, recipe: { fromImage: 'node:22-bookworm' } },
    ]);
  },
);

test.runIf(IS_THOROUGH)('both agents work in one VM with a closed network, and neither key enters it', async () => {
  const s = await cloudScene('docker-cloud');
  const keys = { claude: 'sk-ant-dummy-for-claude', codex: 'sk-dummy-for-codex' };
  for (const [agent, key] of Object.entries(keys)) {
    await s.json(['key', 'set', agent], { input: key });
    s.model.scripts[agent] = [
      { shell: `touch ${agent}.started; sleep 300` },
      { shell: `touch ${agent}.far` },
      { say: 'Done.' },
    ];
    const { child } = s.laptop.startAgent(agent, s.repo, `script:${agent}`);
    onTestFinished(() => void child.kill());
    await until(`${agent} is at work`, () => has(s.repo, `${agent}.started`));
  }
  const { id } = await s.json(['handoff', '--yes', '--network', 'none']);
  expect((await s.json(['wait'])).sessions).toMatchObject([{ agentState: 'done' }, { agentState: 'done' }]);
  expect(s.model.requests.map(({ key }) => key)).toEqual(expect.arrayContaining(Object.values(keys)));
  expect(s.cloud.vmOf(id).received).not.toContain('dummy-for');
  await s.json(['back']);
  expect([has(s.repo, 'claude.far'), has(s.repo, 'codex.far')]).toEqual([true, true]);
  await s.json(['rm', id]);
  expect([s.cloud.live, s.cloud.secrets.size]).toEqual([[], 0]);
});
