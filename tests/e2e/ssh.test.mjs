import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { has, read, scene, until, writeFiles } from '../helpers/index.mjs';
import { makeKey } from '../lab/host.mjs';
import { CLI } from '../lab/laptop.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

/** A laptop whose ssh_config calls the server "work". */
async function aliased(extra = () => '') {
  const s = await scene({ isBare: true });
  const config = `Host work\n  HostName 127.0.0.1\n  Port ${s.host.port}\n  User lab\n${await extra(s)}\n`;
  writeFiles(s.laptop.home, { '.ssh/config': config });
  const fingerprint = (await s.sh(`ssh-keygen -lf ${s.host.hostKey}.pub`)).split(' ')[1];
  return { ...s, fingerprint, add: (options) => s.json(['host', 'add', 'box', 'work', '--accept-host-key'], options) };
}

const authorized = (extra) => (s) => {
  s.host.authorize(`${s.laptop.identity}.pub`);
  return extra?.(s) ?? '';
};

const ROUTES = {
  directly: authorized(),
  'through a ProxyCommand': authorized(
    () => `  ProxyCommand node -e "const s=require('net').connect(%p,'%h');process.stdin.pipe(s).pipe(process.stdout)"`,
  ),
};

test.each(Object.keys(ROUTES))(
  '%s: an unknown host key is shown and asked about, and a changed one refused',
  async (route) => {
    const s = await aliased(ROUTES[route]);
    expect(await s.error(['host', 'add', 'box', 'work'])).toMatchObject({
      code: 'host_key_unknown',
      message: expect.stringContaining(s.fingerprint),
    });

    const terminal = await s.laptop.terminal(s.repo, ['node', CLI, 'host', 'add', 'box', 'work']);
    await terminal.shows('Trust this key?');
    expect(await terminal.screen()).toContain(s.fingerprint);
    await terminal.type('y');
    await terminal.shows('Added box, as the default host');
    expect(
      await s.sh(
        'ssh -F ~/.ssh/config -i ~/.ssh/id_ed25519 -o UserKnownHostsFile=$HOME/.ssh/known_hosts -o BatchMode=yes work echo in',
      ),
    ).toBe('in\n');

    await s.sh(`rm ${s.host.hostKey}*`);
    await makeKey(s.host.hostKey, '', { uid: statSync(s.host.home).uid });
    expect(await s.error(['host', 'add', 'again', 'work', '--accept-host-key'])).toMatchObject({
      code: 'host_key_changed',
      hint: expect.stringContaining('ssh-keygen -R'),
    });
  },
);

test.runIf(IS_THOROUGH)('a whole handoff goes through a ProxyJump, past a chatty login', async () => {
  const s = await aliased(async (world) => {
    const jump = await world.newHost();
    for (const host of [jump, world.host]) host.authorize(`${world.laptop.identity}.pub`);
    writeFiles(join(world.host.home, '..'), {
      sshd_config: `${read(world.host.home, '../sshd_config')}ForceCommand printf 'Welcome!'; eval "$SSH_ORIGINAL_COMMAND"\n`,
    });
    return `  ProxyJump gateway\nHost gateway\n  HostName 127.0.0.1\n  Port ${jump.port}\n  User lab`;
  });
  await s.add();
  await s.laptop.saveKey('claude');
  const { id } = await s.run([{ shell: 'echo far > far.txt' }, { say: 'Done.' }]);
  await s.untilDone(id);
  await s.json(['back']);
  expect(read(s.repo, 'far.txt')).toBe('far\n');
});

test('a key with a passphrase works by asking, and through the agent without', async () => {
  const s = await aliased(async ({ laptop, host }) => {
    await makeKey(join(laptop.home, 'locked'), 'open sesame');
    host.authorize(join(laptop.home, 'locked.pub'));
    return `  IdentityFile ${laptop.home}/locked`;
  });
  expect((await s.add({ expected: 1 })).error.code).toBe('auth_failed');

  const terminal = await s.laptop.terminal(s.repo, ['node', CLI, 'host', 'add', 'asked', 'work']);
  await terminal.shows('Enter passphrase');
  await terminal.type('open sesame', 'Enter');
  await terminal.shows('Added asked');
  expect(await terminal.screen()).not.toContain('sesame');

  const socket = join(s.laptop.home, 'agent.sock');
  const { child } = s.laptop.start('ssh-agent', ['-D', '-a', socket]);
  onTestFinished(() => child.kill());
  await until('the agent listens', () => has(socket));
  await s.sh(
    `cp ~/locked ~/copy; ssh-keygen -q -p -P 'open sesame' -N '' -f ~/copy; SSH_AUTH_SOCK=${socket} ssh-add -q ~/copy; rm ~/copy`,
  );
  expect(await s.add({ env: { SSH_AUTH_SOCK: socket } })).toMatchObject({ name: 'box', default: false });
});

test('hosts are listed, chosen and removed, and doctor prints the fixes', async () => {
  const s = await scene({ isBare: true });
  await makeKey(join(s.laptop.home, 'other'));
  s.host.authorize(join(s.laptop.home, 'other.pub'));
  const added = await s.json([
    'host',
    'add',
    'box',
    s.host.destination,
    '--accept-host-key',
    '--identity',
    '../other',
    '--rate',
    '0.5',
  ]);
  expect(added.checks).toContainEqual({ name: 'sandbox', status: 'ok', detail: 'bubblewrap started one' });
  expect((await s.error(['host', 'add', 'box', s.host.destination])).code).toBe('host_exists');
  expect(await s.json(['host', 'ls'])).toMatchObject([
    { name: 'box', default: true, usdPerHour: 0.5 },
    { name: 'local', default: false },
  ]);

  const keyless = await s.json(['doctor'], { expected: 1 });
  expect(keyless.laptop).toContainEqual(expect.objectContaining({ status: 'fail', fix: 'lidhop key set claude' }));
  await s.laptop.saveKey('claude');
  expect((await s.json(['doctor'])).ok).toBe(true);
  s.host.mode = 'down';
  expect((await s.lidhop(['doctor'])).stdout).toMatch(/Host box\n +✗ connection .*\n +fix: /);

  expect(await s.json(['host', 'default', 'local'])).toEqual({ default: 'local' });
  await s.json(['host', 'rm', 'box']);
  expect(await s.json(['host', 'ls'])).toMatchObject([{ name: 'local', default: true }]);
});
