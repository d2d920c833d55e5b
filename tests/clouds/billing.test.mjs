import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { cloudScene, PROVIDERS } from '../helpers/clouds.mjs';
import { CLI, gate, has, read, until, usually, writeFiles } from '../helpers/index.mjs';
import { killGuard } from '../lab/host.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const SECOND = 1000;
const MINUTE = 60_000;
const HOUR = 3600_000;
const RATES = { 'docker-cloud': 0.28, e2b: 0.3312 };

/** How long after `time` the provider stops the VM. It must leave the warden its 90 s, and may add a minute. */
function expectStopAfter(vm, time) {
  expect(vm.expiresAt - time).toBeGreaterThan(60 * SECOND);
  expect(vm.expiresAt - time).toBeLessThan(155 * SECOND);
}

test.each(usually('docker-cloud', PROVIDERS))(
  '%s: with the laptop off, its deadline stops the bill, and no status command starts it again',
  async (provider) => {
    const s = await cloudScene(provider);
    const next = gate();
    const steps = [{ shell: 'echo work > work.txt', hold: next.promise }, { say: 'Done.' }];
    const terms = ['--size', 'medium', '--deadline', '2h', '--budget', '5'];
    const preview = await s.json(['run', 'claude', '--prompt', 'Go.', '--dry-run', ...terms]);
    expect(preview.mostUsd).toBeCloseTo(5 + RATES[provider] * 2.05, 1);
    expect([preview.usdPerHour, s.cloud.live]).toEqual([RATES[provider], []]);
    expect(preview.warnings.join()).toContain('has not been run against the live');

    const { id, deadline } = await s.run(steps, terms);
    const vm = s.cloud.vmOf(id);
    expect(vm).toMatchObject({ onExpiry: 'stop', cpus: 4, ...(provider === 'e2b' && { isPublic: false }) });
    expectStopAfter(vm, Date.parse(deadline));
    const extended = await s.json(['extend', '--by', '30m']);
    expectStopAfter(vm, Date.parse(deadline) + 30 * MINUTE);
    expect(Math.abs(Date.parse(extended.billedUntil) - vm.expiresAt)).toBeLessThan(30 * SECOND);

    next.open();
    await s.untilWarden('has seen the agent finish', ({ agentState }) => agentState === 'done');
    vm.expire();
    const unseen = { state: 'stopped', agentState: 'none', outdated: true, billedUntil: null };
    expect(await s.json(['ls'])).toMatchObject([unseen]);
    const [status, waited, log] = await Promise.all(
      [['status'], ['wait'], ['logs'], ['doctor']].map((args) => s.json(args)),
    );
    expect([status, waited]).toMatchObject([unseen, { cost: status.cost }]);
    expect(log.at(-1).text).toContain('did not see how far it got');
    expect((await s.error(['rm'])).code).toBe('work_not_home');
    expect([vm.status, vm.starts]).toEqual(['stopped', 1]);

    expect(await s.json(['back'])).toMatchObject({ applied: true, summary: 'Done.' });
    expect([read(s.repo, 'work.txt'), vm.status, vm.starts]).toEqual(['work\n', 'stopped', 2]);
    expect((await s.json(['logs'])).map(({ text }) => text)).toContain('Done.');
    const { cost } = await s.json(['status']);
    expect(cost.computeUsd).toBeGreaterThan(status.cost.computeUsd);
    expect((await s.json(['handoff', '--yes', ...terms])).id).toBe(id);
    await s.json(['wait']);
    expect([vm.status, vm.starts]).toEqual(['stopped', 3]);
    await s.json(['back']);
    await s.json(['host', 'rm', 'cloud']);
    expect([s.cloud.live, vm.starts]).toEqual([[], 4]);
  },
);

test.runIf(IS_THOROUGH).each(usually('e2b', PROVIDERS))(
  '%s: at the plan’s ceiling the agent is ended cleanly, before the VM is',
  async (provider) => {
    const s = await cloudScene(provider);
    s.cloud.ceilingMs = HOUR;
    const view = await s.run([{ shell: 'echo work > work.txt; sleep 300' }, { say: 'Went on.' }], ['--deadline', '3h']);
    const vm = s.cloud.vmOf(view.id);
    expect(view.deadlineCutShort).toBe(true);
    expectStopAfter(vm, Date.parse(view.deadline));
    await until('it is at work', () => has(vm.home, '.lidhop/sandboxes', view.id, 'box/repo/work.txt'));

    // The hour is nearly over.
    vm.createdAt = vm.startedAt = Date.now() - HOUR + 90 * SECOND;
    vm.expireAt(Date.now() + 90 * SECOND);
    expect(await s.error(['extend', '--by', '1h'])).toMatchObject({ code: 'time_ceiling' });
    await s.untilWarden('has stopped', ({ stopReason }) => stopReason === 'deadline');
    expect(await s.json(['wait'])).toMatchObject({
      state: 'stopped',
      agentState: 'interrupted',
      checkpointError: null,
    });
    expect(vm.status).toBe('stopped');

    if (provider === 'e2b') expect(await s.json(['resume'])).toMatchObject({ state: 'running' });
    else expect((await s.error(['resume'])).hint).toContain('hand off again');
    await s.json(['back']);
    expect([read(s.repo, 'work.txt'), vm.status]).toEqual(['work\n', 'stopped']);
  },
);

test.runIf(IS_THOROUGH)(
  'a standby’s VM is kept a lease and a deadline ahead, and a takeover that nobody saw is not thrown away',
  async () => {
    const s = await cloudScene('docker-cloud');
    const next = gate();
    s.model.scripts.default = [{ shell: 'echo work > work.txt', hold: next.promise }, { say: 'Done.' }];
    await s.json(['auto', 'on', '--yes', '--deadline', '2h', '--auto-return']);
    const startGuard = () => {
      const guard = s.laptop.start('node', [CLI, 'guard', '--lease', '8s']);
      onTestFinished(() => killGuard(guard.child));
      return guard;
    };
    const guard = startGuard();
    const agent = s.laptop.startAgent('claude', s.repo, 'Do the task.');
    onTestFinished(() => agent.child.kill('SIGKILL'));
    const vm = await s.untilWarden('is armed', ({ ownership }) => ownership.armed);
    expectStopAfter(vm, Date.now() + 2 * HOUR + 8 * SECOND);

    // An hour goes by.
    const noteFile = join('vms/docker-cloud', vm.state.spec.id, 'note.json');
    vm.expireAt(vm.expiresAt - HOUR);
    await until('a renewal has moved the expiry', () => {
      const note = JSON.parse(read(s.laptop.dataFolder, noteFile));
      if (vm.expiresAt > Date.now() + 2 * HOUR) return true;
      writeFiles(s.laptop.dataFolder, { 'next.json': JSON.stringify({ ...note, expiresAt: vm.expiresAt }) });
      renameSync(join(s.laptop.dataFolder, 'next.json'), join(s.laptop.dataFolder, noteFile));
    });
    expectStopAfter(vm, Date.now() + 2 * HOUR + 8 * SECOND);

    for (const { child } of [guard, agent]) killGuard(child);
    next.open();
    await s.untilWarden('has seen the agent finish', ({ agentState }) => agentState === 'done');
    expect(vm.state.deadline).toBeLessThan(vm.expiresAt - 85 * SECOND);
    vm.expire();
    expect(await s.json(['ls'])).toMatchObject([{ state: 'stopped', outdated: true, armed: false }]);
    expect(vm.starts).toBe(1);
    expect((await s.error(['rm'])).code).toBe('work_not_home');

    const second = startGuard();
    await until('the work has come home by itself', () => second.output().stderr.includes('the work is home'));
    second.child.kill('SIGINT');
    await second.done;
    expect([read(s.repo, 'work.txt'), vm.status]).toEqual(['work\n', 'stopped']);
  },
);

test.runIf(IS_THOROUGH).each(usually('docker-cloud', PROVIDERS))(
  '%s: a handoff by command is not left with the far deadline of the standby before it',
  async (provider) => {
    const s = await cloudScene(provider);
    await s.json(['auto', 'on', '--yes']);
    const guard = s.laptop.start('node', [CLI, 'guard']);
    onTestFinished(() => killGuard(guard.child));
    await s.startWorking('claude', [{ shell: 'sleep 300' }]);
    const standby = await s.untilWarden('is armed', ({ ownership }) => ownership.armed);
    const { id, deadline } = await s.json(['handoff', '--yes', '--deadline', '20m']);
    expectStopAfter(s.cloud.vmOf(id), Date.parse(deadline));
    expect([s.cloud.live.length, s.cloud.vmOf(id) === standby]).toEqual([1, provider === 'e2b']);
  },
);
