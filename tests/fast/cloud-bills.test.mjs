// The real engine and cloud driver, against a provider in memory. What is checked is when each VM runs, and so is billed.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { releaseHosts } from '../../electron/engine/close';
import { createEngine } from '../../electron/engine/create-engine';
import { handOff } from '../../electron/engine/handoff/hand-off';
import { planHandoff } from '../../electron/engine/handoff/plan';
import { bringBack } from '../../electron/engine/return/bring-back';
import { removeSandbox, resumeSandbox, stopSandbox } from '../../electron/engine/sandboxes/control';
import { extendSandbox } from '../../electron/engine/sandboxes/conversation';
import { handleOf } from '../../electron/engine/sandboxes/find';
import { listSandboxes } from '../../electron/engine/sandboxes/list';
import { readLog, sandboxStatus, waitForAgent } from '../../electron/engine/sandboxes/watch';
import { removeHost } from '../../electron/engine/setup/hosts';
import { sandboxPaths } from '../../electron/remote/paths';
import { changeHosts } from '../../electron/store/hosts';
import { storeKey } from '../../electron/store/keys';
import { readRecord } from '../../electron/store/records';
import { noop } from '../../electron/system/async';
import { SHUTDOWN_MARGIN_MS, SLACK_MS } from '../../shared/model/cloud-providers';
import { NEW_METER } from '../../shared/model/cost';
import { rateOf } from '../../shared/model/host';
import { parseHost } from '../../shared/rules/host-form';
import { HOUR, MINUTE, SECOND } from '../../shared/text/quantities';
import { FakeCloud } from './support/cloud.mjs';
import { KEY } from './support/host.mjs';
import { FakeLocalAgent } from './support/local-agent.mjs';
import { BASE, CODEX_KEY, ID, KEYS, otherSession, specWith } from './support/sandbox-scene.mjs';
import { FakeTime, settle } from './support/time.mjs';

vi.mock('../../electron/agents/version', () => ({ localAgentVersion: async () => '1.0.0' }));

const PROVIDERS = ['docker-cloud', 'e2b'];

async function cloudScene(provider) {
  const time = new FakeTime();
  const clock = time.newClock();
  const cloud = new FakeCloud(clock, provider);
  const folder = mkdtempSync(join(tmpdir(), 'cloud-'));
  const home = join(folder, 'lidhop');
  const host = parseHost({ name: 'cloud', provider });
  await changeHosts(home, (list) => ({ ...list, default: host.name, hosts: [host] }));
  await storeKey(home, 'claude', KEY, { status: 'working', problem: null });
  await storeKey(home, 'codex', CODEX_KEY, { status: 'working', problem: null });
  const notices = [];

  /** One Lidhop process. After `exit` the laptop does nothing, as if it were off. */
  async function newProcess() {
    const ownClock = clock.forProcess();
    const engine = createEngine({}, { home, clock: ownClock, ...cloud.engineOptions });
    // Fake time would not wait for the driver's dynamic import.
    const driver = await engine.hosts.driver(host);
    const exit = async () => {
      await time.run(releaseHosts(engine, (notice) => notices.push(notice)));
      ownClock.kill();
      await settle();
    };
    return { engine, driver, exit };
  }

  async function command(useCase) {
    const { engine, driver, exit } = await newProcess();
    return time.run(useCase(engine, driver)).finally(exit);
  }

  const list = async () => (await command(listSandboxes)).sandboxes;
  const onSandbox = (useCase, ...args) =>
    command(async (engine) => useCase(engine, await handleOf(engine, await readRecord(home, ID)), ...args));

  /** The calls of a handoff, up to "go". The spec names another computer, so the engine has no repo to run git in. */
  async function fill({ call }, terms, { isNew = true } = {}) {
    const network = { mode: 'open', allow: [] };
    const spec = specWith({ isolation: 'vm', usdPerHour: rateOf(host, 'small'), network, idleMs: MINUTE, ...terms });
    if (isNew) await call('create', { spec });
    const first = { checkpoint: BASE, cut: {} };
    const { ownership } = await call('prepare', { id: ID, spec, ...KEYS, variables: {}, meter: NEW_METER, first });
    return () => call('go', { id: ID, epoch: ownership.epoch, checkpoint: null, prompt: 'Go.', recovered: false });
  }

  async function startAgent(terms) {
    await command(async (_, driver) => (await fill(driver, terms))());
    await list();
    return cloud.vms[0];
  }

  const passUntil = (moment) => time.pass(moment - clock.now(), 3 * MINUTE);
  return {
    time,
    clock,
    cloud,
    folder,
    home,
    notices,
    newProcess,
    command,
    list,
    onSandbox,
    fill,
    startAgent,
    passUntil,
  };
}

/** The provider must leave the warden its margin for a last checkpoint, and may add the slack. */
function expectStopAfter(vm, endOfWork) {
  expect(vm.expiresAt - endOfWork).toBeGreaterThanOrEqual(SHUTDOWN_MARGIN_MS - 5 * SECOND);
  expect(vm.expiresAt - endOfWork).toBeLessThanOrEqual(SHUTDOWN_MARGIN_MS + SLACK_MS);
}

test('with the laptop off the VM’s expiry ends the bill, and no query starts it', async () => {
  const { clock, list, onSandbox, startAgent, passUntil } = await cloudScene('docker-cloud');
  const vm = await startAgent({ deadlineMs: 10 * MINUTE });
  expectStopAfter(vm, vm.state.deadline);
  const extended = await onSandbox(extendSandbox, { by: '5m' });
  expectStopAfter(vm, vm.state.deadline);
  expect(Date.parse(extended.billedUntil)).toBe(vm.expiresAt);

  const billedMs = vm.expiresAt - vm.startedAt;
  await vm.sandbox.agent.finish();
  await passUntil(vm.expiresAt);
  clock.jump(HOUR);
  const unseen = { state: 'stopped', agentState: 'none', outdated: true, billedUntil: null };
  expect(await list()).toMatchObject([unseen]);
  const status = await onSandbox(sandboxStatus);
  expect(status.cost.computeUsd).toBeCloseTo((billedMs / HOUR) * vm.state.spec.usdPerHour, 4);
  expect(await onSandbox(waitForAgent, noop)).toMatchObject({ ...unseen, cost: status.cost });
  const log = [];
  await onSandbox(readLog, false, (entry) => log.push(entry.text), noop);
  expect(log.at(-1)).toContain('did not see how far it got');
  await expect(onSandbox(removeSandbox, false)).rejects.toMatchObject({ code: 'work_not_home' });
  expect(vm).toMatchObject({ status: 'stopped', starts: 1 });
});

test('a listing stops the VM of an agent that has finished, and its log can still be read', async () => {
  const { list, onSandbox, startAgent } = await cloudScene('e2b');
  const vm = await startAgent({ deadlineMs: 30 * MINUTE });
  expect(vm.status).toBe('running');
  await vm.sandbox.agent.finish('All done.');
  await settle();
  await list();
  const log = [];
  await onSandbox(readLog, false, (entry) => log.push(entry.text), noop);
  expect(log).toContain('All done.');
  expect(await list()).toMatchObject([{ state: 'stopped', agentState: 'done', outdated: false, billedUntil: null }]);
  expect(vm).toMatchObject({ status: 'stopped', starts: 1 });
});

test('a VM lives no longer than its whole budget pays for', async () => {
  const { startAgent } = await cloudScene('docker-cloud');
  const vm = await startAgent({ deadlineMs: 10 * HOUR, budgetUsd: 0.07 });
  expectStopAfter(vm, vm.startedAt + 30 * MINUTE);
});

test.each(PROVIDERS)('%s: at the plan’s ceiling the agent is ended cleanly, before the VM is', async (name) => {
  const { time, cloud, list, onSandbox, startAgent, passUntil } = await cloudScene(name);
  cloud.ceilingMs = 10 * MINUTE;
  const vm = await startAgent({ deadlineMs: 3 * HOUR });
  const [view] = await list();
  expect(view.deadlineCutShort).toBe(true);
  expectStopAfter(vm, Date.parse(view.deadline));
  await expect(onSandbox(extendSandbox, { by: '1h' })).rejects.toMatchObject({ code: 'time_ceiling' });

  await passUntil(Date.parse(view.deadline));
  await time.until('the warden has stopped the sandbox', () => vm.state.stopReason === 'deadline');
  expect(vm.status).toBe('running');
  const ended = { state: 'stopped', agentState: 'interrupted', checkpointError: null };
  expect(await onSandbox(waitForAgent, noop)).toMatchObject(ended);
  expect(vm.status).toBe('stopped');

  if (name === 'e2b') expect(await onSandbox(resumeSandbox)).toMatchObject({ state: 'running' });
  else
    await expect(onSandbox(resumeSandbox)).rejects.toMatchObject({ hint: expect.stringContaining('hand off again') });
});

const LEASE_MS = MINUTE;

/** What the guard does to arm a standby. Returns the way to renew the lease. */
async function armStandby({ time, fill }, driver, terms) {
  await time.run(fill(driver, { automatic: true, ...terms }));
  await time.run(driver.readyToArm(ID, LEASE_MS));
  const renew = async () => {
    const { ownership } = await driver.call('status', { id: ID });
    const renewal = { epoch: ownership.epoch, arms: true, leaseMs: LEASE_MS };
    expect((await driver.call('renew', { id: ID, ...renewal })).isAccepted).toBe(true);
    await settle();
  };
  await renew();
  return renew;
}

test('a standby’s VM is kept a lease and a deadline ahead, and a takeover that nobody saw is not thrown away', async () => {
  const scene = await cloudScene('docker-cloud');
  const { time, clock, cloud, command, list, passUntil } = scene;
  const guard = await scene.newProcess();
  const renew = await armStandby(scene, guard.driver, { deadlineMs: 10 * MINUTE });
  const [vm] = cloud.vms;
  for (let renewals = 0; renewals < 3; renewals++) {
    expectStopAfter(vm, clock.now() + LEASE_MS + 10 * MINUTE);
    await time.pass(45 * SECOND, 5 * SECOND);
    await renew();
  }

  await guard.exit();
  await time.until('the standby has taken over', () => vm.sandbox.agent, { stepMs: 10 * SECOND });
  await time.pass(SECOND);
  expect(vm.state.deadline).toBeLessThanOrEqual(vm.expiresAt - SHUTDOWN_MARGIN_MS + 15 * SECOND);
  await vm.sandbox.agent.finish();
  await passUntil(vm.expiresAt);
  expect(await list()).toMatchObject([{ state: 'stopped', outdated: true, armed: false }]);
  expect(vm.starts).toBe(1);
  const removal = command((_, driver) => driver.call('remove', { id: ID, onlyIfUnused: true }));
  await expect(removal).rejects.toMatchObject({ code: 'work_not_home' });
  expect(cloud.vms).toMatchObject([{ status: 'stopped', starts: 2 }]);
});

test.each(PROVIDERS)('%s: a handoff is not left with the far expiry of the standby before it', async (name) => {
  const scene = await cloudScene(name);
  const { time, cloud, fill } = scene;
  cloud.ceilingMs = 24 * HOUR;
  const { driver, exit } = await scene.newProcess();
  await armStandby(scene, driver, { deadlineMs: 10 * HOUR });
  const [vm] = cloud.vms;
  await time.run(driver.call('dismiss', { id: ID }));

  const terms = { deadlineMs: 20 * MINUTE };
  const canReuse = await driver.canReuse(ID, { ...vm.state.spec, automatic: false, ...terms });
  expect(canReuse).toBe(name === 'e2b');
  if (canReuse) {
    await time.run(fill(driver, terms, { isNew: false }).then((go) => go()));
    expectStopAfter(vm, vm.state.deadline);
  } else await driver.discard(ID);
  await exit();
  expect(cloud.vms).toEqual(canReuse ? [vm] : []);
});

test('a warden that lies can’t lengthen its VM’s life, and one that is broken can’t keep it running', async () => {
  const { clock, list, onSandbox, startAgent } = await cloudScene('docker-cloud');
  const vm = await startAgent({ deadlineMs: HOUR });
  const replaceState = async (text) => {
    await vm.host.restart();
    writeFileSync(sandboxPaths(vm.host.folder, ID).state, text);
  };
  await replaceState(JSON.stringify({ ...vm.state, spec: { ...vm.state.spec, deadlineMs: 20 * HOUR } }));
  expect(await onSandbox(resumeSandbox)).toMatchObject({ state: 'running', deadlineCutShort: true });
  expect(vm.expiresAt).toBeLessThan(clock.now() + HOUR + 3 * MINUTE);

  await replaceState('{');
  expect(await list()).toMatchObject([{ detail: expect.stringContaining('can’t be asked') }]);
  expect(await onSandbox(stopSandbox)).toMatchObject({ state: 'stopped', billedUntil: null });
  expect(vm.status).toBe('stopped');
});

test('no outage is taken for a lost sandbox, and a stop that fails is reported and tried again', async () => {
  const { cloud, notices, list, onSandbox, startAgent } = await cloudScene('docker-cloud');
  const vm = await startAgent({});
  for (const code of ['not_signed_in', 'rate_limited', 'host_unreachable']) {
    cloud.faults = { all: code };
    expect(await list()).toMatchObject([{ state: 'unreachable', lastKnownState: 'running' }]);
  }

  cloud.faults = { stop: 'host_unreachable' };
  await expect(onSandbox(stopSandbox)).rejects.toThrow(/could not be stopped, and may be billed until/);
  await list();
  expect([vm.status, notices.at(-1)]).toEqual(['running', expect.stringContaining('`lidhop ls` tries again')]);
  cloud.faults = {};
  await list();
  expect(vm.status).toBe('stopped');

  vm.status = 'failed';
  expect(await onSandbox(sandboxStatus)).toMatchObject({ state: 'lost' });
});

test.each([
  ['is refused', { create: 'quota_reached' }],
  ['loses its answer', { answerToCreate: 'host_unreachable' }],
  ['can’t connect to the new VM', { connect: 'host_unreachable' }],
])('a creation that %s leaves no VM', async (_, faults) => {
  const { cloud, list, startAgent } = await cloudScene('e2b');
  cloud.faults = faults;
  await expect(startAgent({})).rejects.toMatchObject({ code: Object.values(faults)[0] });
  expect([cloud.vms, await list()]).toEqual([[], []]);
});

test('a handoff costs no more than its preview says, a return stops the VM at once, and removing the host removes it', async () => {
  const { time, cloud, folder, newProcess, command } = await cloudScene('e2b');
  const repo = join(folder, 'shop');
  execFileSync('git', ['init', '-q', '--template=', repo]);
  execFileSync('git', ['-c', 'user.name=T', '-c', 'user.email=t@t.test', 'commit', '-qm', 'Start', '--allow-empty'], {
    cwd: repo,
  });
  await new FakeLocalAgent(join(folder, 'agent'), noop).open(repo);

  const { engine, exit } = await newProcess();
  const plan = await planHandoff(engine, { cwd: repo, terms: { size: 'medium', deadline: 30 * MINUTE, budget: 5 } });
  const { deadline } = await time.run(handOff(engine, plan, { progress: noop }));
  const [vm] = cloud.vms;
  expectStopAfter(vm, Date.parse(deadline));
  const mostBilledUsd = ((vm.expiresAt - vm.startedAt) / HOUR) * plan.preview.usdPerHour;
  expect(plan.preview.mostUsd).toBeGreaterThanOrEqual(5 + mostBilledUsd);

  await time.run(bringBack(engine, { cwd: repo, strategy: 'plain', progress: noop, confirm: noop }));
  await settle();
  expect(vm.status).toBe('stopped');
  await exit();

  expect(cloud.vms).toMatchObject([{ starts: 1, order: { size: 'medium' } }]);
  await command((engine) => removeHost(engine, 'cloud', false));
  expect(cloud.vms).toEqual([]);
});

const CODEX = otherSession('codex', 2);

test('a VM is stopped while a plan waits, and the answer starts it; for a choice it stays up', async () => {
  const { time, list, command, startAgent } = await cloudScene('e2b');
  const vm = await startAgent({ deadlineMs: 30 * MINUTE, patienceMs: 2 * MINUTE });
  await vm.sandbox.agent.ask({ id: 'q1', kind: 'plan', text: 'Do it all.', options: [] });
  await list();
  expect([await list(), vm.status]).toMatchObject([[{ agentState: 'waiting', question: { id: 'q1' } }], 'stopped']);
  await command((_, { call }) => call('answer', { id: ID, questionId: 'q1', answer: { kind: 'approve' }, key: KEY }));
  expect([vm.status, vm.sandbox.agent.prompt]).toEqual(['running', expect.stringContaining('has approved')]);
  expectStopAfter(vm, vm.state.deadline);

  await vm.sandbox.agent.ask({ id: 'q2', kind: 'choice', text: 'Which?', options: ['This', 'That'] });
  await list();
  await time.pass(3 * MINUTE, MINUTE);
  expect([vm.status, vm.sandbox.agent.answers]).toEqual(['running', [{ kind: 'unanswered' }]]);
});

test('with two agents the firewall admits both APIs, and the provider holds both keys until the VM is removed', async () => {
  const { cloud, home, command } = await cloudScene('docker-cloud');
  const [key, codex] = ['dummy-first', 'dummy-second'].map((secret) => ({ key: secret, baseUrl: null }));
  await storeKey(home, 'claude', key, { status: 'working', problem: null });
  await storeKey(home, 'codex', codex, { status: 'working', problem: null });
  // With these allowed, the driver has no host left to try the firewall on, which the fake VM could not do.
  const allow = ['example.com', 'example.org', 'example.net'];
  const spec = specWith({ isolation: 'vm', network: { mode: 'allowlist', allow }, otherSessions: [CODEX] });
  const prepare = {
    id: ID,
    spec,
    key,
    otherKeys: { codex: { ...codex, key: 'dummy-newer' } },
    variables: {},
    meter: NEW_METER,
  };
  await command(async (_, { call }) => {
    await call('create', { spec });
    expect(cloud.secrets).toEqual({ claude: 'dummy-first', codex: 'dummy-second' });
    await call('prepare', prepare);
    expect(cloud.allowed).toEqual(['api.anthropic.com', 'api.openai.com', ...allow]);
    expect(cloud.secrets.codex).toBe('dummy-newer');
    const { keys } = (await cloud.vms[0].host.wardenOf(ID)).memory;
    expect([keys.claude.key, keys.codex.key]).toEqual(['proxy-managed', 'proxy-managed']);
    await call('remove', { id: ID });
  });
  expect([cloud.vms, cloud.secrets]).toEqual([[], {}]);
});

test('a VM is reused only for agents that it has, and its standby can gain one but not change its first', async () => {
  const { command, fill } = await cloudScene('e2b');
  await command(async (_, driver) => {
    await fill(driver, { automatic: true });
    const mixed = specWith({ isolation: 'vm', automatic: true, otherSessions: [CODEX] });
    expect(await driver.canReuse(ID, mixed)).toBe(false);
    const standBy = (session) => driver.call('standBy', { id: ID, session, ...KEYS });
    await expect(standBy(specWith(CODEX))).rejects.toMatchObject({ code: 'wrong_state' });
    expect((await standBy(mixed)).spec.otherSessions).toEqual([CODEX]);
    expect(await driver.canReuse(ID, mixed)).toBe(true);
    expect((await standBy(specWith({}))).spec.otherSessions).toBeUndefined();
  });
});

test('a standby refuses a new agent whose key its provider could no longer take', async () => {
  const { cloud, home, command, fill } = await cloudScene('docker-cloud');
  const codex = { ...CODEX_KEY, baseUrl: null };
  await storeKey(home, 'codex', codex, { status: 'working', problem: null });
  await command(async (_, driver) => {
    await fill(driver, { automatic: true });
    const session = specWith({ otherSessions: [CODEX] });
    const standingBy = driver.call('standBy', { id: ID, session, key: KEY, otherKeys: { codex } });
    await expect(standingBy).rejects.toMatchObject({ code: 'agent_missing' });
  });
  expect([cloud.secrets, cloud.vms[0].state.spec.otherSessions]).toEqual([{}, undefined]);
});
