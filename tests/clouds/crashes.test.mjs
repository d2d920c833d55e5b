import { expect, test } from 'vitest';
import { cloudScene, PROVIDERS, saveCloudHost } from '../helpers/clouds.mjs';
import { read, usually } from '../helpers/index.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const RUN = ['run', 'claude', '--prompt', 'Go.', '--yes'];

/** Two VMs of the user's own, one of them with a name much like Lidhop's. */
function othersIn(cloud) {
  const facts = { cpus: 2, onExpiry: 'stop', metadata: {}, rules: [] };
  return Promise.all(['my-project', 'lidhop-experiment'].map((name) => cloud.create(3600_000, { ...facts, name })));
}

test.each(usually('e2b', PROVIDERS))(
  '%s: whatever a crash leaves of a new VM is found and removed, and nothing else is',
  async (provider) => {
    const s = await cloudScene(provider);
    await s.json(['key', 'set', 'claude'], { input: 'sk-ant-dummy' });
    const others = await othersIn(s.cloud);
    const ours = () => s.cloud.live.filter((vm) => !others.includes(vm));
    const expectNothingLeft = () => expect([ours(), [...(s.cloud.secrets ?? [])]]).toEqual([[], []]);

    await (
      await s.crashAt('cloud: secret set', RUN)
    )();
    expect(await s.json(['ls'])).toEqual([]);
    expectNothingLeft();

    const crash = await s.crashAt('cloud: VM created', RUN);
    await s.json(['ls']);
    expect(ours()).toMatchObject([{ status: 'running' }]);
    expect(ours()[0].expiresAt).toBeLessThan(Date.now() + 8 * 60_000);
    await crash();
    expect((await s.lidhop(['ls'])).stderr).toMatch(/Removed the VM of \S+ on cloud/);
    expectNothingLeft();

    // Even with no record of it on the laptop.
    await (
      await s.crashAt('cloud: VM created', RUN)
    )();
    await s.sh(`rm -r ${s.laptop.dataFolder}/{vms,sandboxes}`);
    const { checks } = (await s.json(['doctor'])).hosts.find(({ name }) => name === 'cloud');
    expect(checks).toContainEqual({
      name: 'leftovers',
      status: 'warn',
      detail: expect.stringContaining('Removed the VM'),
    });
    expectNothingLeft();

    const creations = () => s.cloud.requests.filter((kind) => kind === 'create').length;
    const before = creations();
    s.cloud.fail('create', 'down', { afterwards: true });
    expect([(await s.error(RUN)).code, creations() - before]).toEqual(['host_unreachable', 1]);
    expectNothingLeft();
    expect(others).toMatchObject(Array(2).fill({ status: 'running', starts: 1 }));
  },
);

test.runIf(IS_THOROUGH)(
  'another computer sees a VM that it did not make, leaves it alone, and can bring its work home',
  async () => {
    const s = await cloudScene('docker-cloud');
    const desk = await s.newLaptop();
    Object.assign(desk.env, s.cloud.env(desk.env));
    saveCloudHost(desk, 'docker-cloud');
    await desk.sh(desk.home, `git clone -q ${s.repo} shop`);
    const clone = `${desk.home}/shop`;

    const { id } = await s.run([{ shell: 'echo work > work.txt' }, { say: 'Done.' }]);
    const vm = await s.untilWarden('has seen the agent finish', ({ agentState }) => agentState === 'done');
    vm.expire();
    expect(await desk.json(clone, ['ls'])).toMatchObject([{ id, agent: 'claude', state: 'stopped', outdated: true }]);
    expect([(await desk.error(clone, ['rm', id])).code, vm.starts]).toEqual(['work_not_home', 1]);
    await desk.json(clone, ['back', id]);
    expect([read(clone, 'work.txt'), vm.status]).toEqual(['work\n', 'stopped']);
  },
);
