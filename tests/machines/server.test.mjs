import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { startCondaMirror } from '../helpers/bare-host.mjs';
import { SIGNED_STEP } from '../helpers/guarded.mjs';
import { gate, read, SAVED_KEYS } from '../helpers/index.mjs';
import { CLAUDE_PACKAGES, startRegistry } from '../helpers/registry.mjs';
import { makeWorld } from '../lab/world.mjs';
import { eventually, fromGuest, startGuest } from './support/guest.mjs';

// The tests are the life of one server, in order.
let world, guest, repo;
const json = (args, more) => world.laptop.json(repo, args, more);
const inSandbox = (script) => world.laptop.lidhop(repo, ['exec', '--', 'bash', '-c', script]);
const checks = async () => {
  const { hosts } = JSON.parse((await world.laptop.lidhop(repo, ['doctor', '--json'])).stdout);
  return Object.fromEntries(hosts.find(({ name }) => name === 'box').checks.map((check) => [check.name, check]));
};
const sessionsOfUser = async () =>
  (await guest.root('loginctl list-sessions --no-legend')).match(/ me .* user /g) ?? [];

beforeAll(async () => {
  world = await makeWorld({ isBare: true });
  repo = await world.laptop.makeRepo();
  guest = await startGuest('server', join(world.folder, 'guest'), { memory: '4G' });
  await guest.root('install -D /dev/stdin /home/me/.ssh/keys', readFileSync(`${world.laptop.identity}.pub`));
  await guest.root(
    "sed -i 's,$, .ssh/keys,' /etc/ssh/sshd_config.d/lab.conf; systemctl reload ssh; echo 'me ALL=NOPASSWD: ALL' > /etc/sudoers.d/me",
  );
  await guest.untilUp();
});
afterAll(async () => {
  await guest?.close();
  await world?.close();
});
beforeEach(() => world.model.requests.splice(0));

/** Starts a task whose second step waits for `next`. */
async function beginTask(...flags) {
  const next = gate();
  world.model.scripts.default = [
    { shell: ': > who.txt; echo first > first.txt' },
    { ...SIGNED_STEP, hold: next.promise },
    { say: 'All done.' },
  ];
  const sandbox = await json(['run', 'claude', '--prompt', 'Do the task.', '--yes', '--size', 'micro', ...flags]);
  await eventually('the first step is taken', () => world.model.requests.some(({ index }) => index === 1));
  return { ...sandbox, next };
}

/** Lets the task go on, and sees it end without any help from the laptop. */
async function expectFinishedAlone({ next }) {
  next.open();
  await eventually('the agent has finished', () => world.model.requests.some(({ index }) => index === 2));
  expect((await json(['wait'])).summary).toBe('All done.');
  await json(['back', '--yes']);
  expect([read(repo, 'first.txt'), read(repo, 'who.txt')]).toEqual(['first\n', 'sandbox\n']);
}

test('`host setup` makes a bare Debian ready, without root', async () => {
  expect(await guest.run('me', 'for p in node git tmux bwrap curl wget crontab; do command -v $p; done; true')).toBe(
    '',
  );
  const [mirror, registry] = await Promise.all([startCondaMirror(), startRegistry(world, CLAUDE_PACKAGES)]);
  const stopSharing = await Promise.all([mirror.port, registry.split(':')[1]].map(guest.share));
  world.laptop.env.CONDA_CHANNEL_ALIAS = mirror.url;
  await guest.run(
    'me',
    'cat >> .profile',
    `export CONDA_CHANNEL_ALIAS=${mirror.url} npm_config_registry=http://${registry}/\n`,
  );
  await json(['host', 'add', 'box', `ssh://me@127.0.0.1:${guest.port}`, '--accept-host-key']);
  await json(['host', 'setup', 'box', '--agent', 'claude']);
  for (const stop of stopSharing) stop();
  await json(['key', 'set', 'claude', '--base-url', fromGuest(world.model.url)], { input: SAVED_KEYS.claude });
  expect(await checks()).toMatchObject({
    sandbox: { status: 'ok' },
    network: { status: 'ok' },
    sizes: { status: 'warn' },
  });
  await expectFinishedAlone(await beginTask());
});

test('with KillUserProcesses=yes, a handoff is refused until the printed fix, and then outlives every login', async () => {
  await guest.root('echo KillUserProcesses=yes >> /etc/systemd/logind.conf; systemctl restart systemd-logind');
  const refusal = await world.laptop.error(repo, ['run', 'claude', '--prompt', 'Do the task.', '--yes']);
  expect(refusal).toMatchObject({ code: 'isolation_unavailable', message: expect.stringContaining('KillUser') });
  await guest.run('me', (await checks()).logout.fix);
  expect(await checks()).toMatchObject({ logout: { status: 'ok' }, sizes: { status: 'ok' } });

  const task = await beginTask();
  await guest.run('me', 'setsid sleep 4321 >/dev/null 2>&1 </dev/null &');
  await eventually('no login is left', async () => (await sessionsOfUser()).length === 0);
  expect(await guest.root('ps -u me -o args')).not.toContain('sleep 4321');
  await expectFinishedAlone(task);
});

test('systemd holds a sandbox to its size, and a command that outgrows it doesn’t end the agent', async () => {
  const task = await beginTask();
  expect(task.sizeEnforced).toBe(true);
  const limits = await guest.root(
    'for scope in /sys/fs/cgroup/user.slice/user-1000.slice/user@1000.service/app.slice/run-*.scope; do echo $(cat $scope/memory.max $scope/cpu.max); done',
  );
  expect(limits).toContain(`${2 * 2 ** 30} 100000 100000`);
  expect((await inSandbox('head -c 2500M /dev/zero | tail')).code).toBe(137);
  await expectFinishedAlone(task);
});

test('with --keep-keys, a reboot and then a power cut in mid-task are resumed with no laptop', async () => {
  await json(['host', 'edit', 'box', '--keep-keys']);
  expect((await checks())['at boot']).toMatchObject({ status: 'ok', detail: expect.stringContaining('systemd') });
  const task = await beginTask();
  const restarts = [
    async () => {
      await guest.soon('systemctl reboot');
      await eventually('the guest has gone down', () => guest.root('true').then(() => false, Boolean));
    },
    () => guest.root('sync').then(guest.reset),
  ];
  for (const restart of restarts) {
    await restart();
    world.model.requests.splice(0);
    await eventually('the agent calls the model again', () => world.model.requests.some(({ index }) => index === 1));
  }
  await expectFinishedAlone(task);
  expect(await guest.root('grep -rl sk-ant-saved /home/me/.lidhop/sandboxes || true')).toBe('');
});

test('the fix for AppArmor takes out the profile that lifts the restriction, and sandboxes work under the restricted one', async () => {
  // Debian's kernel lacks Ubuntu's restriction, so the fix is the one for a host with the earlier release's profile.
  const program = (await guest.run('me', 'realpath .lidhop/runtime/bin/bwrap')).trim();
  const profile = `abi <abi/4.0>,\nprofile bwrap ${program} flags=(unconfined) {\n  userns,\n}\n`;
  await guest.root(
    'cat > /etc/apparmor.d/bwrap; apparmor_parser -r /etc/apparmor.d/bwrap; dpkg -i /opt/*.deb',
    profile,
  );
  await guest.run('me', (await checks()).AppArmor.fix);
  const after = await checks();
  expect([after.AppArmor, after.sandbox.status, after.network.status]).toEqual([undefined, 'ok', 'ok']);

  const task = await beginTask();
  expect((await inSandbox('cat /proc/self/attr/current')).stdout).toContain('unpriv_bwrap (enforce)');
  await expectFinishedAlone(task);
});
