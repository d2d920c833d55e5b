import { expect, test } from 'vitest';
import { cloudScene } from '../helpers/clouds.mjs';
import { read } from '../helpers/index.mjs';
import { CLAUDE_PACKAGES, startRegistry } from '../helpers/registry.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

test.runIf(IS_THOROUGH)(
  'Docker’s proxy holds the API key, which never enters the VM and is removed with it',
  async () => {
    const s = await cloudScene('docker-cloud');
    const saveKey = (key) => s.json(['key', 'set', 'claude'], { input: key });
    await saveKey('sk-ant-dummy-first');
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
