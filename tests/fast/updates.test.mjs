// When an update may be installed. tests/machines/desktop.test.mjs installs a real one.
import { expect, test } from 'vitest';
import { Updates } from '../../electron/app/updates';
import { repoKey, withRepoLock } from '../../electron/store/repos';
import { INITIAL_STATE } from '../../shared/protocol/app-api';
import { HOUR, MINUTE } from '../../shared/text/quantities';
import { lidAnswerOf, UPDATE_ACTION } from '../../shared/view/app-status';
import { folderWith } from './support/folder.mjs';
import { FakeTime } from './support/time.mjs';

const IDLE = { ...INITIAL_STATE, isLoaded: true };

async function scene({ needsPassword = false, state = {}, version = '2.0.0', ...rest } = {}) {
  const time = new FakeTime();
  const s = { time, home: folderWith(), installs: [], notices: [], version, isWindowOpen: false, ...rest };
  s.app = {
    engine: { home: s.home, clock: time.newClock() },
    state: { ...IDLE, ...state },
    runningGuard: { guard: { mayMove: s.mayMove } },
    announce: ({ title }) => s.notices.push(title),
    perform: (_id, _doing, work) => work(),
    withoutGuard: (work) => work(),
  };
  const updater = {
    needsPassword,
    download: async () => (s.version instanceof Error ? Promise.reject(s.version) : s.version),
    async install(isUnattended) {
      s.installs.push(isUnattended);
      if (s.installFault) throw s.installFault;
    },
  };
  s.updates = new Updates(s.app, updater, () => s.isWindowOpen);
  s.updates.start();
  await time.pass(1.5 * MINUTE);
  return s;
}

test('an update is installed by itself while Lidhop is not in use', async () => {
  expect(await scene()).toMatchObject({ installs: [true], notices: ['Lidhop 2.0.0 is ready'] });
});

test.each([
  ['it needs a password', { needsPassword: true }],
  ['the window is open', { isWindowOpen: true }],
  ['a session is open', { state: { sessions: [{ activity: 'idle' }] } }],
  ['work is away', { state: { sandboxes: [{ work: 'away' }] } }],
])('it waits for the user while %s', async (_why, given) => {
  const s = await scene(given);
  expect([s.updates.ready, s.installs]).toEqual(['2.0.0', []]);
  await s.updates.install();
  expect(s.installs).toEqual([false]);
});

test.each([
  ['the app moves a session', { state: { busy: { shop: { isMove: true } } } }],
  ['a standby is armed', { mayMove: true }],
])('it is refused while %s', async (_why, given) => {
  const s = await scene(given);
  await expect(s.updates.install()).rejects.toMatchObject({ code: 'busy' });
  expect([s.installs, s.notices]).toEqual([[], ['Lidhop 2.0.0 is ready']]);
});

test('it is refused while a command moves a repo, and no move starts while it is installed', async () => {
  // The double of the locks makes no file. tests/unit/locks.test.mjs has the real ones.
  const s = await scene({ needsPassword: true, home: folderWith({ [`locks/${repoKey('/shop')}.flock`]: '' }) });
  await withRepoLock(s.home, '/shop', () => expect(s.updates.install()).rejects.toMatchObject({ code: 'busy' }));
  expect(s.installs).toEqual([]);
  s.app.withoutGuard = () => withRepoLock(s.home, '/shop', async () => undefined, 0);
  await expect(s.updates.install()).rejects.toThrow('Another Lidhop command is moving this repo.');
  const updating = { ...IDLE, busy: { [UPDATE_ACTION]: { isMove: false } } };
  expect([IDLE, updating].map((state) => lidAnswerOf(state, null).isSafe)).toEqual([true, false]);
});

test('a feed that fails is asked again, and an installation that fails is told once', async () => {
  const s = await scene({ version: new Error('offline'), installFault: new Error('no room') });
  expect([s.updates.ready, s.notices]).toEqual([null, []]);
  s.version = '2.0.0';
  s.app.engine.clock.advance(6 * HOUR);
  await s.time.pass(3 * MINUTE);
  expect([s.installs, s.notices]).toEqual([[true], ['Lidhop 2.0.0 is ready', 'Lidhop was not updated']]);
});
