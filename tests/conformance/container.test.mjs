import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { has, read, SAVED_KEYS, scene, until, writeFiles } from '../helpers/index.mjs';
import { ACCOUNT, IS_THOROUGH } from '../lab/places.mjs';
import { BASE_IMAGE, prepareRootless, startPodman } from '../lab/podman.mjs';
import { addServer } from './server.mjs';
import { conformance } from './suite.mjs';

const CONTAINER = ['--isolation', 'container'];
const sizesIn = ({ checks }) => checks.find(({ name }) => name === 'sizes');

// Only root can give a container its cgroups.
describe.skipIf(process.getuid() !== 0 || ACCOUNT)('on Podman', () => {
  let engine;
  beforeAll(async () => {
    engine = await startPodman();
  });
  afterAll(() => engine?.close());

  conformance({
    isolation: 'container',
    async add(s) {
      const server = await addServer(s, await s.newHost({ env: engine.env }), ...CONTAINER, '--image', BASE_IMAGE);
      return { ...server, holds: async (id) => server.holds(id) || (await engine.containers(id)).length > 0 };
    },
  });

  test.runIf(IS_THOROUGH)(
    'on "local", the default image is built, its size is enforced, it pauses, and it has no key, home or network',
    async () => {
      const s = await scene({ isBare: true, name: 'sh,op "x"' });
      Object.assign(s.laptop.env, engine.env);
      s.laptop.saveKeys();
      const added = await s.json(['host', 'add', 'containers', 'local', ...CONTAINER]);
      expect([added.kind, sizesIn(added).detail]).toEqual(['local', 'enforced by podman']);
      expect(await engine.podman(['images', '--format={{.Repository}}'])).toContain('localhost/lidhop-sandbox');
      expect(await s.error(['auto', 'on', '--yes'])).toMatchObject({
        code: 'no_host',
        message: expect.stringContaining('not sleep or a closed lid'),
      });

      const { id, sizeEnforced } = await s.run(
        [{ shell: 'pwd > where.txt; env > env.txt; sleep 300' }],
        ['--size', 'micro'],
      );
      const folder = join(s.laptop.dataFolder, 'local-host/sandboxes', id);
      await until('the agent is at work', () => has(folder, 'box/repo/env.txt'));
      expect([sizeEnforced, read(folder, 'box/repo/where.txt')]).toEqual([true, `${s.repo}\n`]);
      const { stdout: environments } = await s.inSandbox('cat /proc/[0-9]*/environ');
      expect(environments).toContain('lidhop-placeholder');
      expect(environments).not.toContain(SAVED_KEYS.claude);
      expect(s.model.requests[0].key).toBe(SAVED_KEYS.claude);
      writeFiles(s.laptop.home, { 'private.txt': 'mine' });
      expect(await s.inSandbox(`cat ${s.laptop.home}/private.txt`)).toMatchObject({
        code: 1,
        stdout: '',
        stderr: expect.stringContaining('private.txt: No such file or directory'),
      });
      // curl's exit code 7 means that it could not connect.
      expect(await s.inSandbox(`curl -sS --noproxy '*' ${s.model.url}`)).toMatchObject({
        code: 7,
        stderr: expect.stringContaining('Failed to connect'),
      });
      // tail holds its endless line in memory. Only the process over the limit is killed, and not the container.
      const holdInMemory = (size) => s.inSandbox(`head -c ${size} /dev/zero | tail >/dev/null; echo $?`);
      expect(await holdInMemory('50m')).toMatchObject({ code: 0, stdout: '0\n' });
      expect(await holdInMemory('2500m')).toMatchObject({ code: 0, stdout: '137\n' });

      expect(await s.json(['pause'])).toMatchObject({ state: 'paused' });
      expect(await engine.containers(id)).toEqual(['paused']);
      await s.json(['rm', '--force']);
      expect([await engine.containers(id), has(folder)]).toEqual([[], false]);
    },
  );

  test.runIf(IS_THOROUGH)(
    'a paused container whose warden was killed is removed, and the session goes on',
    async () => {
      const s = await scene({ isBare: true });
      const host = await s.newHost({ env: engine.env });
      s.laptop.setUp(host, { isolation: 'container', image: BASE_IMAGE });
      const { id } = await s.run([{ shell: 'touch started; sleep 300' }, { say: 'Went on.' }]);
      await until('the agent is at work', () => has(host.sandboxFolder(id), 'box/repo/started'));
      await s.json(['status']);
      await s.json(['pause']);
      process.kill(host.wardenOf(id), 'SIGKILL');
      await s.json(['resume']);
      expect(await s.json(['wait'])).toMatchObject({ summary: 'Went on.' });
      process.kill(host.wardenOf(id), 'SIGKILL');
      await until('the container has ended with its warden', async () => (await engine.containers(id)).length === 0);
    },
  );

  test.runIf(IS_THOROUGH)(
    'a missing engine, a missing image and an image without tmux are each refused with the fix',
    async () => {
      const s = await scene({ isBare: true });
      writeFiles(s.folder, { 'thin/Containerfile': `FROM ${BASE_IMAGE}\nRUN rm /usr/bin/tmux\n` });
      await engine.podman(['build', '--quiet', '--tag=thin', join(s.folder, 'thin')]);
      const refusal = async (host, ...flags) => {
        host.authorize(`${s.laptop.identity}.pub`);
        const { code, message, hint } = await s.error([
          'host',
          'add',
          'it',
          host.destination,
          '--accept-host-key',
          ...CONTAINER,
          ...flags,
        ]);
        return `${code}: ${message} ${hint}`;
      };
      const bare = await s.newHost({ without: ['podman', 'docker'] });
      const host = await s.newHost({ env: engine.env });
      expect(await refusal(bare)).toMatch(/^isolation_unavailable: .*neither Podman nor Docker.*install -y podman/s);
      expect(await refusal(host, '--image', 'localhost/thin')).toMatch(
        /^isolation_unavailable: .*localhost\/thin lacks tmux.*Add that to the image/s,
      );
      expect(await refusal(host, '--image', 'localhost:1/none')).toMatch(
        /^isolation_unavailable: .*could not pull localhost:1\/none.*with --image/s,
      );
      expect(await s.json(['host', 'ls'])).toMatchObject([{ name: 'local' }]);
    },
  );

  // With cgroups 2 and systemd, rootless Podman can have limits after all.
  test.skipIf(!IS_THOROUGH || !has('/sys/fs/cgroup/memory'))(
    'rootless Podman, which ignores limits, is detected, and the user is told',
    async () => {
      const s = await scene({ isBare: true });
      const host = await s.newHost({ env: await prepareRootless(join(s.folder, 'rootless')) });
      s.laptop.saveKeys();
      const added = await s.laptop.addHost('it', host, ...CONTAINER, '--image', BASE_IMAGE);
      expect(sizesIn(added)).toMatchObject({
        status: 'warn',
        detail: expect.stringContaining('podman ignores limits'),
      });
      s.model.scripts.default = [{ shell: 'echo made > made.txt' }, { say: 'Done.' }];
      const { stdout, stderr } = await s.lidhop(['run', 'claude', '--prompt', 'Do the task.', '--yes', '--json']);
      expect([JSON.parse(stdout).sizeEnforced, stderr]).toEqual([false, expect.stringContaining('ignores limits')]);
      await s.json(['wait']);
      expect(await s.error(['pause'])).toMatchObject({
        code: 'isolation_unavailable',
        message: expect.stringContaining('podman can’t pause the container'),
      });
      expect((await s.json(['status'])).state).toBe('running');
      await s.json(['back']);
      expect(read(s.repo, 'made.txt')).toBe('made\n');
    },
  );
});
