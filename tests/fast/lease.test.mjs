// Automatic handoff with the real engine, guard, gate and warden. The agents, the clocks and the network are fake.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { offerAuto } from '../../electron/engine/auto/offer';
import { turnAutoOff, turnAutoOn } from '../../electron/engine/auto/on-off';
import { autoStatus } from '../../electron/engine/auto/status';
import { handOff } from '../../electron/engine/handoff/hand-off';
import { planHandoff } from '../../electron/engine/handoff/plan';
import { keepHere } from '../../electron/engine/ownership/keep';
import { SessionWatch } from '../../electron/engine/session-watch';
import { allRecords, readRecord } from '../../electron/store/records';
import { settingsFile } from '../../electron/store/settings';
import { LidhopError } from '../../shared/model/errors';
import { SECOND } from '../../shared/text/quantities';
import { FakeHost } from './support/host.mjs';
import { FakeLaptop } from './support/laptop.mjs';
import { FakeLink } from './support/link.mjs';
import { FakeTime } from './support/time.mjs';

const LEASE_MS = 12 * SECOND;

/** A laptop whose agent is at work, and a host. */
async function scene(hostSettings) {
  const time = new FakeTime();
  const host = new FakeHost(time.newClock());
  const link = new FakeLink(host);
  const laptop = await FakeLaptop.create(time, link, hostSettings);
  const sessionId = await laptop.agent.open(laptop.repo);
  const until = (what, check) => time.until(what, check, { withinMs: 90 * SECOND });
  const protection = () => laptop.protectionOf(sessionId);
  return {
    ...{ time, host, link, laptop, sessionId, until, protection },
    autoStatus: () => laptop.run((engine) => autoStatus(engine, laptop.repo)),
    mayAct: () => laptop.agentMayAct(sessionId),
    untilProtection: (expected) =>
      until(`the session is ${expected}`, () => [protection()?.state, protection()?.reason].includes(expected)),
    untilNotice: (title) =>
      until(`the user is told ${title}`, () => laptop.notices.find((notice) => title.test(notice.title))),
  };
}

/** The same, with automatic handoff on, a guard running and the standby armed. */
async function protectedScene({ hostSettings, ...consent } = {}) {
  const s = await scene(hostSettings);
  await s.laptop.turnAutoOn(consent);
  await s.laptop.startGuard(LEASE_MS);
  await s.untilProtection('ready');
  const id = s.protection().sandbox;
  const standby = () => s.host.stateOf(id);
  return {
    ...s,
    id,
    standby,
    sandbox: s.host.sandbox(id),
    untilStandby: (what, check) => s.until(`the standby ${what}`, () => check(standby())),
  };
}

const isArmed = ({ ownership }) => ownership.armed !== undefined;
const hasTakenOver = ({ ownership }) => ownership.owner === 'sandbox';

describe('at sleep,', () => {
  test('"go" moves the session with the edit of the last moment, and the wake ends the local agent', async () => {
    const s = await protectedScene({ prompt: 'Finish up.' });
    const { checkpoint } = s.sandbox;
    writeFileSync(join(s.laptop.repo, 'last.txt'), 'last moment\n');
    await Promise.all([s.laptop.announceSleep(), s.laptop.announceSleep()]);
    expect([hasTakenOver(s.standby()), await s.mayAct()]).toEqual([true, false]);
    s.laptop.suspend();
    await s.time.pass(LEASE_MS);
    expect(s.sandbox.runs.map(({ prompt }) => prompt)).toEqual(['Finish up.']);
    expect(s.sandbox.checkpoint).not.toBe(checkpoint);

    s.laptop.resume();
    s.laptop.announceWake();
    await s.untilNotice(/the agent moved to server/);
    expect([s.laptop.agent.isOpen(s.sessionId), await s.mayAct()]).toEqual([false, false]);
    expect(await readRecord(s.laptop.home, s.id)).toMatchObject({ phase: 'away', base: s.sandbox.checkpoint });
  });

  test('a lost "go" holds the agent until the host answers, and is ignored when it arrives after that', async () => {
    const s = await protectedScene({ takeover: 'sleep' });
    s.link.delaysCall = (method) => method === 'goOnSleep';
    await s.laptop.announceSleep();
    s.laptop.suspend();
    // With `--takeover sleep` there is no lease to run out.
    await s.time.pass(2 * LEASE_MS);
    s.laptop.resume();
    expect([s.protection().state, await s.mayAct()]).toEqual(['held', false]);

    s.laptop.announceWake();
    await s.untilProtection('ready');
    expect(s.link.delayedCalls).toHaveLength(1);
    s.link.delayedCalls[0].deliver();
    await s.time.pass(SECOND);
    expect([await s.mayAct(), s.sandbox.runs]).toEqual([true, []]);
  });

  test('with no announcement, the lease runs out, and the agent is held at wake before the guard has run', async () => {
    const s = await protectedScene();
    s.laptop.suspend();
    await s.untilStandby('has taken over', hasTakenOver);
    s.laptop.resume();
    expect([s.laptop.agent.isOpen(s.sessionId), await s.mayAct()]).toEqual([true, false]);

    // The wake is not announced either.
    await s.untilNotice(/the agent moved to server/);
    expect([s.laptop.agent.isOpen(s.sessionId), s.sandbox.runs.length]).toEqual([false, 1]);
  });

  test('an announcement that is delivered only after the wake moves nothing', async () => {
    const s = await protectedScene({ takeover: 'sleep' });
    s.laptop.suspend();
    await s.time.pass(LEASE_MS);
    s.laptop.resume();
    await s.laptop.announceSleep();
    expect([await s.mayAct(), s.link.calls.filter(({ method }) => method === 'goOnSleep')]).toEqual([true, []]);
  });

  test('an announcement that is known to be current moves the session, though a late timer has looked like a wake', async () => {
    const s = await protectedScene({ takeover: 'sleep' });
    // As App Nap does, this holds the guard's timers back and leaves the network alone.
    s.laptop.clock.isSuspended = true;
    await s.time.pass(10 * SECOND);
    s.laptop.clock.isSuspended = false;
    await s.time.pass(SECOND);
    await s.laptop.announceSleep({ isCurrent: true });
    expect(hasTakenOver(s.standby())).toBe(true);
  });

  test('a dark wake renews no lease and tells nothing, and the opened lid is noticed without an announcement', async () => {
    const s = await protectedScene();
    s.laptop.suspend();
    await s.time.pass(SECOND);
    s.laptop.isInDarkWake = true;
    s.laptop.resume();
    s.laptop.announceWake();
    await s.time.pass(LEASE_MS + SECOND);
    expect([hasTakenOver(s.standby()), await s.mayAct(), s.laptop.notices]).toEqual([true, false, []]);
    s.laptop.isInDarkWake = false;
    await s.untilNotice(/the agent moved to server/);
  });

  test('a takeover that fails is told at wake, and stays a warning once the standby is armed again', async () => {
    const s = await protectedScene();
    s.sandbox.overrides.startAgent = () => Promise.reject(new LidhopError('sandbox_failed', 'It would not start.'));
    await s.laptop.announceSleep();
    await s.untilStandby('has failed to take over', ({ failedTakeover }) => failedTakeover);
    s.laptop.announceWake();
    expect((await s.untilNotice(/the takeover failed/)).body).toContain('It would not start.');
    await s.untilProtection('ready');
    expect(s.protection().warnings).toEqual([expect.stringContaining('The last takeover failed')]);
    expect([s.laptop.agent.isOpen(s.sessionId), await s.mayAct()]).toEqual([true, true]);
  });
});

describe('while the laptop is awake,', () => {
  test('outages shorter than the lease neither move the session nor hold the agent, however many there are', async () => {
    const s = await protectedScene();
    for (const outage of ['cut', 'goSilent', 'cut', 'goSilent']) {
      const { epoch } = s.standby().ownership;
      s.link[outage]();
      await s.time.pass(LEASE_MS / 4);
      s.link.restore();
      await s.until('the lease is renewed', async () => {
        expect(await s.mayAct()).toBe(true);
        return s.standby().ownership.epoch > epoch;
      });
    }
    expect(s.sandbox.runs).toEqual([]);
  });

  test('a long outage holds the agent before the sandbox takes over, and `keep` frees it offline', async () => {
    const s = await protectedScene();
    s.link.cut();
    await s.untilProtection('held');
    expect([await s.mayAct(), hasTakenOver(s.standby())]).toEqual([false, false]);
    expect(await s.autoStatus()).toMatchObject({
      safeToClose: false,
      fix: expect.stringMatching(/lidhop keep.*lidhop back/),
    });
    await s.untilStandby('has taken over', hasTakenOver);

    const record = await readRecord(s.laptop.home, s.id);
    expect(await s.laptop.run((engine) => keepHere(engine, record))).toMatchObject({ id: s.id, revoked: false });
    expect(await s.mayAct()).toBe(true);
    s.link.restore();
    await s.untilStandby('has given the session back', (state) => !hasTakenOver(state));
    expect([s.sandbox.agent.isRunning, s.laptop.agent.isOpen(s.sessionId)]).toEqual([false, true]);
    expect(await s.mayAct()).toBe(true);
  });

  test.each([
    ['frozen', (s) => s.time.pass(2 * LEASE_MS)],
    ['restarted', (s) => s.host.restart()],
  ])('a warden that was %s starts nothing, and the held agent goes on when it answers', async (_how, interrupt) => {
    const s = await protectedScene();
    s.link.cut();
    s.host.clock.isSuspended = true;
    await interrupt(s);
    s.host.clock.isSuspended = false;
    // Any call starts a warden that isn't running.
    await s.time.run(s.host.connect()('status', { id: s.id }));
    await s.time.pass(LEASE_MS + SECOND);
    expect([await s.mayAct(), s.sandbox.runs]).toEqual([false, []]);

    s.link.restore();
    await s.untilProtection('ready');
    expect([await s.mayAct(), isArmed(s.standby()), s.sandbox.runs]).toEqual([true, true, []]);
  });

  test('an edit that no file watcher reports reaches the standby, but not a new file that looks like a secret', async () => {
    const s = await protectedScene();
    const { checkpoint } = s.sandbox;
    writeFileSync(join(s.laptop.repo, 'new.txt'), 'new\n');
    writeFileSync(join(s.laptop.repo, 'creds.txt'), `ghp_${'a'.repeat(36)}`);
    await s.until('the standby has the edit', () => s.sandbox.checkpoint !== checkpoint);
    expect((await s.untilNotice(/stays on the laptop/)).body).toContain('creds.txt');
    await s.time.pass(5 * SECOND);
    expect(s.laptop.notices).toHaveLength(1);
  });
});

describe('the standby is disarmed', () => {
  test('while the agent is idle or waits for the user, so that sleep and silence move nothing', async () => {
    const s = await protectedScene();
    for (const activity of ['idle', 'waiting']) {
      s.laptop.agent.setActivity(s.sessionId, activity);
      await s.untilStandby('is disarmed', (state) => !isArmed(state));
      expect(s.protection().state).toBe('idle');
      await s.laptop.announceSleep();
      s.laptop.suspend();
      await s.time.pass(LEASE_MS + SECOND);
      s.laptop.resume();
      expect([await s.mayAct(), s.sandbox.runs]).toEqual([true, []]);
      s.laptop.agent.setActivity(s.sessionId, 'working');
      await s.untilProtection('ready');
    }
  });

  test('when the guard quits, which warns if it can’t be', async () => {
    const s = await protectedScene();
    expect((await s.autoStatus()).answer).toMatch(/^Safe to close the lid \(checkpoint/);
    expect(await s.laptop.quitGuard()).toEqual([]);
    expect(await s.autoStatus()).toMatchObject({ safeToClose: false, sessions: [{ reason: 'no_guard' }] });
    await s.time.pass(LEASE_MS + SECOND);
    expect([s.standby().state, isArmed(s.standby()), await s.mayAct()]).toEqual(['stopped', false, true]);

    await s.laptop.startGuard(LEASE_MS);
    await s.untilProtection('ready');
    s.link.cut();
    expect(await s.laptop.quitGuard()).toEqual([s.laptop.repo]);
    await s.untilStandby('has taken over', hasTakenOver);
    expect(await s.mayAct()).toBe(false);
  });

  test('by the next guard, if one was killed and the agent has finished since', async () => {
    const s = await protectedScene();
    await s.laptop.killGuard();
    s.laptop.agent.close(s.sessionId);
    await s.laptop.startGuard(LEASE_MS);
    await s.time.pass(LEASE_MS + SECOND);
    expect([isArmed(s.standby()), await s.mayAct(), s.sandbox.runs]).toEqual([false, true, []]);
  });

  test('and removed by `auto off`, having been opened by `auto on`', async () => {
    const s = await scene();
    await s.laptop.startGuard(LEASE_MS);
    await s.laptop.run(async (engine) => {
      const { consent } = await offerAuto(engine, { cwd: s.laptop.repo, terms: {} });
      await turnAutoOn(engine, consent);
    });
    await s.untilProtection('ready');
    const sandbox = s.host.sandbox(s.protection().sandbox);
    expect(await s.laptop.run((engine) => turnAutoOff(engine, s.laptop.repo))).toEqual([]);
    await s.time.pass(LEASE_MS + SECOND);
    expect((await s.time.run(s.host.connect()('list', {}))).sandboxes).toEqual([]);
    expect([await allRecords(s.laptop.home), await s.mayAct(), sandbox.runs]).toEqual([[], true, []]);
  });

  test('and stopped if it costs money and protects nothing, and starts again once it can', async () => {
    const s = await protectedScene({ hostSettings: { usdPerHour: 36 } });
    const { home, agent } = s.laptop;
    const setDailyBudget = (dailyBudget) => writeFileSync(settingsFile(home), JSON.stringify({ dailyBudget }));
    const causes = [
      ['idle', () => agent.setActivity(s.sessionId, 'idle'), () => agent.setActivity(s.sessionId, 'working')],
      ['no_key', () => s.laptop.removeKey(), () => s.laptop.saveKey()],
      ['day_budget_spent', () => setDailyBudget(0.0001), () => setDailyBudget('none')],
    ];
    for (const [reason, cause, fix] of causes) {
      await cause();
      await s.untilStandby('has stopped', (state) => state.state === 'stopped' && !isArmed(state));
      await s.untilProtection(reason);
      expect([s.standby().meter.since, await s.mayAct()]).toEqual([null, true]);
      await fix();
      await s.untilProtection('ready');
    }
  });
});

describe('a session is unprotected', () => {
  test('until its agent runs the hook, and without sleep events if only sleep takes over', async () => {
    const s = await scene();
    await s.laptop.turnAutoOn({ takeover: 'sleep' });
    s.laptop.agent.fenceGap = 'The hooks are turned off.';
    await s.laptop.startGuard(LEASE_MS);
    await s.untilProtection('fence_missing');
    expect(s.laptop.guard.guard.isArmed).toBe(false);
    s.laptop.agent.fenceGap = null;
    await s.untilProtection('ready');
    s.laptop.sleepTrouble = { kind: 'no delay', why: 'the lock was refused' };
    expect(s.protection()).toMatchObject({ state: 'unprotected', reason: 'no_sleep_events' });
  });

  test('only for as long as git fails to find its repo', async () => {
    const { laptop, sessionId } = await scene();
    const watch = new SessionWatch(laptop.clock, () => undefined, laptop.fileWatchers);
    const { PATH } = process.env;
    vi.stubEnv('PATH', laptop.home);
    expect(await watch.list()).toEqual([]);
    vi.stubEnv('PATH', PATH);
    expect(await watch.list()).toMatchObject([{ id: sessionId, repo: laptop.repo }]);
  });
});

describe('a handoff by command', () => {
  const handOffByCommand = ({ laptop }) =>
    laptop.run(async (engine) => {
      const plan = await planHandoff(engine, { cwd: laptop.repo, terms: {}, prompt: 'Go on.' });
      return handOff(engine, plan, { progress: () => undefined });
    });

  test('ends the local agent, fences the session, and starts it in the sandbox', async () => {
    const s = await scene();
    const { id, state } = await handOffByCommand(s);
    expect([state, s.laptop.agent.isOpen(s.sessionId), await s.mayAct()]).toEqual(['running', false, false]);
    expect(s.host.sandbox(id).runs.map(({ prompt }) => prompt)).toEqual(['Go on.']);
    expect(s.host.stateOf(id)).toMatchObject({ spec: { sessionId: s.sessionId }, ownership: { owner: 'sandbox' } });
    expect(await readRecord(s.laptop.home, id)).toMatchObject({ phase: 'away', base: s.host.sandbox(id).checkpoint });
  });

  test('takes the guard’s standby for itself, and the guard lets go of it', async () => {
    const s = await protectedScene();
    expect(await handOffByCommand(s)).toMatchObject({ id: s.id, state: 'running', automatic: false });
    await s.time.pass(LEASE_MS + SECOND);
    expect([s.sandbox.runs.length, s.laptop.guard.guard.hasActiveLease, await s.mayAct()]).toEqual([1, false, false]);
    expect(s.laptop.notices).toEqual([]);
  });
});
