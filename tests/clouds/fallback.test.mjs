import { expect, onTestFinished, test } from 'vitest';
import { cloudScene } from '../helpers/clouds.mjs';
import { CLI, until } from '../helpers/index.mjs';
import { killGuard } from '../lab/host.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const RUN = ['run', 'claude', '--prompt', 'Go.', '--yes'];

test.runIf(IS_THOROUGH)(
  'a host that is unreachable or full passes the handoff to the next that the user listed, and to no other',
  async () => {
    const s = await cloudScene('e2b', { hasServer: true });
    const spare = await s.newHost();
    await s.laptop.addHost('spare', spare);
    s.host.mode = 'down';
    expect((await s.error(RUN)).code).toBe('host_unreachable');
    expect((await s.error(['host', 'fallback', 'nowhere'])).code).toBe('unknown_host');
    expect((await s.lidhop(['host', 'fallback', 'cloud', 'spare'])).stderr).toContain('cloud is a paid host');
    expect((await s.error([...RUN, '--host', 'box'])).code).toBe('host_unreachable');
    expect([s.cloud.vms, spare.sandboxIds()]).toEqual([[], []]);
    expect(await s.json([...RUN, '--dry-run'])).toMatchObject({ host: 'cloud', fallback: ['spare'] });

    s.cloud.quota = 0;
    await s.startWorking('claude', [{ say: 'Arrived.' }]);
    const { stdout, stderr } = await s.lidhop(['handoff', '--yes', '--json']);
    expect(JSON.parse(stdout)).toMatchObject({ host: 'spare', agentState: expect.stringMatching(/working|done/) });
    expect(stderr).toMatch(/box was passed over.*cloud was passed over\. E2B has no room/s);
    expect(await s.json(['wait'])).toMatchObject({ summary: 'Arrived.' });
    await s.json(['host', 'rm', 'cloud']);
    expect(await s.json(['host', 'fallback'])).toEqual({ fallback: ['spare'] });
  },
);

test.runIf(IS_THOROUGH)(
  'the guard stands by on a paid fallback only while an agent works, and only if the preview named it',
  async () => {
    const s = await cloudScene('docker-cloud', { hasServer: true });
    await s.json(['auto', 'on', '--yes']);
    await s.json(['host', 'fallback', 'cloud']);
    s.host.mode = 'down';
    const startGuard = () => {
      const guard = s.laptop.start('node', [CLI, 'guard']);
      onTestFinished(() => killGuard(guard.child));
      return guard;
    };
    const first = startGuard();
    const agent = await s.startWorking('claude', []);
    await until(
      'it is unprotected',
      async () => (await s.json(['auto', 'status'])).sessions[0]?.reason === 'host_unreachable',
    );
    first.child.kill('SIGINT');
    await first.done;
    expect(s.cloud.vms).toEqual([]);

    s.host.mode = 'up';
    expect((await s.lidhop(['auto', 'on', '--yes'])).stderr).toContain('it goes to cloud (up to $1.41 for its VM)');
    s.host.mode = 'down';
    startGuard();
    const vm = await s.untilWarden('is armed', ({ ownership }) => ownership.armed);
    agent.child.kill();
    await until('its VM is stopped', () => vm.status === 'stopped');
    expect([vm.state.ownership.owner, s.cloud.vms.length]).toEqual(['laptop', 1]);
  },
);
