import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { has, read, SAVED_KEYS, scene, until, writeFiles } from '../helpers/index.mjs';
import { NO_CREDIT } from '../lab/model-server.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const KEY = 'sk-ant-dummy-abcdef123456';

test('with no keychain a key goes in a private file, with a warning, and is never printed', async () => {
  const s = await scene({ isBare: true });
  const saved = await s.lidhop(['key', 'set', 'claude', '--json'], {
    input: `\ufeff  export ANTHROPIC_API_KEY="${KEY}" \r\n`,
  });
  expect(saved.stderr).toContain('No keychain is available');
  const file = join(s.laptop.dataFolder, 'keys.json');
  expect([statSync(file).mode & 0o777, JSON.parse(read(file)).keys.claude.key]).toEqual([0o600, KEY]);

  const others = await Promise.all(
    [
      ['key', 'ls'],
      ['key', 'ls', '--json'],
      ['doctor', '--json'],
      ['key', 'set', KEY],
      ['key', 'set', 'claude', KEY],
    ].map((args) => s.lidhop(args)),
  );
  for (const { stdout, stderr } of [saved, ...others]) expect(stdout + stderr).not.toContain(KEY);
  expect((await s.error(['key', 'set', 'claude'], { input: 'sk-ant-oat01-dummy' })).message).toContain(
    'subscription login',
  );
  await s.json(['key', 'rm', 'claude']);
  expect(read(file)).not.toContain(KEY);
});

test('with a keychain, on a private bus, the key is in no file of Lidhop’s and a handoff uses it', async () => {
  const s = await scene();
  const { home } = s.laptop;
  const bus = `<busconfig><listen>unix:path=${home}/bus</listen><policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`;
  writeFiles(home, { 'bus.conf': bus });
  const env = { DBUS_SESSION_BUS_ADDRESS: `unix:path=${home}/bus`, XDG_RUNTIME_DIR: s.laptop.env.TMPDIR };
  const daemons = [s.laptop.start('dbus-daemon', ['--nofork', `--config-file=${home}/bus.conf`])];
  onTestFinished(() => daemons.forEach(({ child }) => child.kill()));
  await until('the bus listens', () => has(home, 'bus'));
  daemons.push(
    s.laptop.start('gnome-keyring-daemon', ['--foreground', '--unlock', '--components=secrets'], {
      env,
      input: 'lab-password',
    }),
  );
  const save = () => s.json(['key', 'set', 'claude', '--base-url', s.model.url], { env, input: KEY });
  await until('the keychain takes the key', async () => (await save()).storage === 'keychain');
  expect((await s.laptop.start('grep', ['-r', KEY, home]).done).code).toBe(1);

  s.model.scripts.default = [{ say: 'Done.' }];
  const run = ['run', 'claude', '--prompt', 'Go.', '--yes'];
  expect((await s.error(run)).code).toBe('keychain_failed');
  await s.json(run, { env });
  expect(s.model.requests[0].key).toBe(KEY);
  await s.json(['key', 'rm', 'claude'], { env });
  expect(await s.json(['key', 'ls'])).toMatchObject([{ agent: 'codex' }]);
});

test('a key is tried as it is saved: a refused one is not saved, and one that can’t be tried is marked', async () => {
  const s = await scene();
  const save = ['key', 'set', 'claude', '--base-url', `${s.model.url}/v1`, '--header', 'X-Team: shop-secret'];
  const savedKey = () => JSON.parse(read(s.laptop.dataFolder, 'keys.json')).keys.claude.key;
  expect((await s.error(['key', 'set', 'claude'], { input: 'hello' })).code).toBe('bad_key');
  for (const [fault, code] of [
    [NO_CREDIT.claude, 'no_credit'],
    [{ status: 403 }, 'key_rejected'],
  ]) {
    s.model.fault = () => fault;
    expect([(await s.error(save, { input: KEY })).code, savedKey()]).toEqual([code, SAVED_KEYS.claude]);
  }
  s.model.fault = () => ({ status: 529 });
  expect([(await s.json(save, { input: KEY })).status, savedKey()]).toEqual(['unchecked', KEY]);

  s.model.fault = () => undefined;
  await s.run([{ say: 'Done.' }]);
  expect(s.model.calls.at(-1).headers).toMatchObject({ 'x-team': 'shop-secret', authorization: `Bearer ${KEY}` });
  const keys = await s.json(['key', 'ls']);
  expect(keys[0]).toMatchObject({ status: 'working', baseUrl: s.model.url, headers: ['x-team'] });
  expect(JSON.stringify(keys)).not.toContain('shop-secret');
});

test.runIf(IS_THOROUGH)(
  'a saved base URL that ends in /v1 works, and the check fails on a gateway that answers 403',
  async () => {
    const s = await scene();
    const keys = { claude: { key: KEY, baseUrl: `${s.model.url}/v1` } };
    writeFiles(s.laptop.dataFolder, { 'keys.json': JSON.stringify({ version: 1, keys }) });
    expect((await s.lidhop(['doctor'])).stdout).toMatch(/✓ claude API +the key made a real call/);
    s.model.fault = () => ({ status: 403 });
    expect(await s.lidhop(['doctor'])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/claude API.*rejected.*403/),
    });
  },
);
