import { afterAll, beforeAll, expect, test } from 'vitest';
import { startLaptopGuest } from './support/laptop-guest.mjs';
import { userOf } from './support/user.mjs';

const LEASE_SECONDS = 60;

// The tests are one laptop's day, in order.
let s, user;

beforeAll(async () => {
  s = await startLaptopGuest({ lease: `${LEASE_SECONDS}s` });
  user = userOf(s);
  await s.json('auto', 'on', '--yes');
  await s.openTerminal('lidhop guard');
});
afterAll(() => s?.close());

test('a suspend waits for the handoff, and the work comes home to the same terminal', async () => {
  // A NetworkManager that has quit leaves the network as it is.
  await s.guest.root('systemctl mask --runtime --now NetworkManager');
  const task = await user.beginTask('claude');
  expect(await s.guest.root('systemd-inhibit --list')).toMatch(/Lidhop +\d+ +me .*shutdown:sleep .*delay/);
  await s.guest.soon('systemctl suspend');
  await s.guest.untilAsleep();
  expect(await task.untilDoneThere()).toBe('sleep');
  await s.guest.wake();
  await task.expectHome();
  await s.guest.root('systemctl unmask --runtime NetworkManager; systemctl start NetworkManager');
});

test('a closed lid hands off before NetworkManager takes the network down', async () => {
  const task = await user.beginTask('claude');
  expect(await s.guest.root('systemd-inhibit --list')).toMatch(/Lidhop .*handle-lid-switch .*block/);
  expect(await s.underShutLid(task.untilDoneThere)).toBe('sleep');
  await task.expectHome();
});

test('a suspend from the menu, while NetworkManager takes the network down, leaves one owner', async () => {
  const task = await user.beginTask('claude');
  await s.guest.soon('systemctl suspend');
  await s.guest.untilAsleep();
  console.info(`The session moved by ${await task.untilDoneThere()}.`);
  await s.guest.wake();
  await task.expectHome();
});

test('with the network gone first, the laptop still sleeps, and the lease moves the session', async () => {
  const task = await user.beginTask('codex');
  await s.guest.soon('nmcli networking off; systemctl suspend; sleep 20; nmcli networking on');
  await s.guest.untilAsleep();
  expect(await task.untilDoneThere()).toBe('silence');
  await s.guest.wake();
  await task.expectHome();
});

test('after a sleep that nothing announced, the hook holds the agent by its own clock', async () => {
  const task = await user.beginTask('claude');
  const uptime = async () => parseFloat(await s.sh('cat /proc/uptime'));
  const [uptimeBefore, before] = [await uptime(), Date.now()];
  await s.guest.soon('echo mem > /sys/power/state');
  await s.guest.untilAsleep();
  expect(await task.untilDoneThere()).toBe('silence');

  // The laptop wakes with the model in reach, and the host not. So only the clock can stop the step that it now gets.
  s.host.goSilent();
  await s.guest.wake();
  await task.terminal.shows('Lidhop: waiting for your server');
  const missedSeconds = (Date.now() - before) / 1000 - ((await uptime()) - uptimeBefore);
  expect(Math.abs(missedSeconds)).toBeLessThan(LEASE_SECONDS / 4);
  expect(await task.whereItRan()).toBe('');
  s.host.mode = 'up';
  await task.expectHome();
});

test('a shutdown hands off, and after the next start the session is still the sandbox’s until it is brought back', async () => {
  const task = await user.beginTask('claude');
  await s.guest.soon('systemctl poweroff');
  await s.guest.untilOff();
  expect(await task.untilDoneThere()).toBe('sleep');
  await s.guest.reset();
  await s.logIn();
  const { sessionId } = s.host.stateOf(task.id).spec;
  const hook = `echo '{"session_id":"${sessionId}"}' | sh ~/.local/share/lidhop/lidhop-fence.sh claude prompt 2>&1 || true`;
  expect(await s.sh(hook)).toContain(`moved to the sandbox ${task.id}`);
  await s.json('back', '--yes');
  expect([await task.whereItRan(), await s.sh(hook)]).toEqual(['sandbox\n', '']);
});
