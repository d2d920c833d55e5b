import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
import { CLI, has, read, until, writeFiles } from '../helpers/index.mjs';
import { killGuard } from '../lab/host.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';
import { SlowLink } from '../lab/slow-link.mjs';

const hasMoved = ({ ownership }) => ownership.owner === 'sandbox';

describe.skipIf(!process.env.LAB_ELECTRON)('in the app,', () => {
  test.runIf(IS_THOROUGH)(
    'logind’s sleep signal hands two repos off at once, and finished work comes home by itself',
    async () => {
      const s = await guardedScene({ flags: ['--auto-return'] });
      const api = await s.laptop.makeRepo('api');
      await s.laptop.json(api, ['auto', 'on', '--yes', '--takeover', 'sleep']);
      const logind = await s.startLogind();
      const app = await s.startApp();
      const locals = await Promise.all([s.startProtected('claude'), s.startProtected('codex', api)]);
      await app.trayShows('Hand off shop .*protected');
      await app.trayShows('^Safe to close the lid');
      expect([await app.trayIcon(), s.standbyOf(api).ownership.armed.leaseMs]).toEqual(['ready', null]);
      await logind.holds('sleep:shutdown');

      await logind.emit('PrepareForSleep', true);
      await logind.emit('PrepareForSleep', true);
      await logind.holds('sleep:shutdown', false);
      await Promise.all([s.repo, api].map((repo) => s.untilStandby('has taken over', hasMoved, repo)));
      await logind.emit('PrepareForSleep', false);
      await logind.holds('sleep:shutdown');
      await Promise.all(locals.map(({ done }) => done));
      expect(await app.notified('api: the agent moved to box')).toMatch(/is working, and has cost/);

      s.next.open();
      await app.notified('shop: the work is home');
      await app.notified('api: the agent has finished');
      expect([read(s.repo, 'who.txt'), has(api, 'who.txt')]).toEqual(['sandbox\n', false]);
      expect(s.remoteRequests().filter(({ index }) => index === 1)).toHaveLength(2);
    },
  );

  test('a shut lid hands off, unless a second display keeps the laptop awake', async () => {
    const s = await guardedScene();
    const logind = await s.startLogind();
    const app = await s.startApp();
    await s.startProtected('claude');
    const shutAndOpen = async () => {
      await logind.holds('handle-lid-switch');
      await logind.set('LidClosed', true);
      await logind.holds('handle-lid-switch', false);
      const { owner } = s.standbyOf().ownership;
      await logind.set('LidClosed', false);
      return owner;
    };
    await logind.set('Docked', true);
    expect(await shutAndOpen()).toBe('laptop');
    await logind.holds('handle-lid-switch');
    await logind.set('Docked', false);

    // Xvfb has one screen, so the second display is faked in Electron's `screen`.
    const setDisplays = (count) =>
      app.electron.evaluate(
        ({ screen }, length) => void (screen.getAllDisplays = () => Array.from({ length }, () => ({}))),
        count,
      );
    await setDisplays(2);
    expect(await shutAndOpen()).toBe('laptop');
    await app.electron.evaluate(({ powerMonitor }) => powerMonitor.emit('lock-screen'));
    await logind.holds('handle-lid-switch');
    await setDisplays(1);
    expect(s.remoteRequests()).toEqual([]);

    await shutAndOpen();
    await s.untilStandby('has taken over', hasMoved);
  });

  test.runIf(IS_THOROUGH)(
    'quitting disarms the standby, and warns when it can’t; a power cut leaves the sandbox to take over',
    async () => {
      const s = await guardedScene({ lease: '12s' });
      const quit = async (app) => {
        // The app may be gone before the click is answered.
        await app.clickInTray('^Quit').catch(() => undefined);
        await app.exited;
      };
      const first = await s.startApp();
      const local = await s.startProtected('claude');
      await quit(first);
      expect([s.standbyOf().ownership.armed, s.standbyOf().state]).toEqual([undefined, 'stopped']);
      expect(await s.json(['auto', 'status'])).toMatchObject({
        guardRunning: false,
        safeToClose: false,
        sessions: [{ reason: 'no_guard' }],
      });

      const second = await s.startApp();
      await s.untilStandby('is armed again', ({ ownership }) => ownership.armed);
      killGuard(second.child);
      await s.untilStandby('has taken over', hasMoved);
      s.next.open();
      await s.untilStandby('has finished', ({ agentState }) => agentState === 'done');
      expect((await s.json(['back'])).applied).toBe(true);
      await local.done;
      expect(read(s.repo, 'who.txt')).toBe('sandbox\n');

      s.model.scripts.default = [{ shell: 'sleep 300' }];
      const third = await s.startApp();
      const { child } = s.laptop.startAgent('claude', s.repo, 'Do more.');
      await s.untilStandby('is armed for the next session', ({ ownership }) => ownership.armed);
      s.host.mode = 'down';
      s.host.cutLinks();
      await quit(third);
      expect(third.output()).toContain('could not be disarmed');
      child.kill();
    },
  );
});

test('shutdown hands off too, with the edit of the last moment', async () => {
  const s = await guardedScene({ flags: ['--takeover', 'sleep', '--prompt', 'Finish up.'] });
  const logind = await s.startLogind();
  s.host.link = new SlowLink(0);
  s.startGuard();
  await s.startProtected('codex');
  await logind.holds('sleep:shutdown');
  // The checkpoint of the first edit is still on its way, so the second can only go with "go".
  s.host.link.roundTripMs = 3000;
  for (const name of ['earlier.txt', 'last.txt']) {
    writeFiles(s.repo, { [name]: 'last moment\n' });
    await s.json(['auto', 'status']);
    await sleep(300);
  }
  await logind.emit('PrepareForShutdown', true);
  await s.untilStandby('is at work', ({ agentState }) => agentState === 'working');
  await until('the agent has asked the model', () => s.remoteRequests().length > 0);
  expect([s.standbyFile('last.txt'), s.remoteRequests()[0].text]).toEqual([
    'last moment\n',
    expect.stringContaining('Finish up.'),
  ]);
});

test.runIf(IS_THOROUGH)('`doctor --lid` reports what a closed lid gave it', async () => {
  const s = await guardedScene();
  const logind = await s.startLogind();
  const doctor = s.laptop.start('node', [CLI, 'doctor', '--lid', '--json']);
  await logind.holds('handle-lid-switch');
  await logind.set('LidClosed', true);
  await logind.holds('handle-lid-switch', false);
  doctor.child.kill('SIGSTOP');
  await sleep(4500);
  await logind.set('LidClosed', false);
  doctor.child.kill('SIGCONT');
  const { lid } = JSON.parse((await doctor.done).stdout);
  expect(lid.map(({ name, status }) => `${name} ${status}`)).toEqual([
    'warning ok',
    'network ok',
    'sleep ok',
    'wake ok',
  ]);
});
