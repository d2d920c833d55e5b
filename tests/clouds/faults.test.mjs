import { expect, test } from 'vitest';
import { E2B_KEY } from '../doubles/cloud/e2b.mjs';
import { cloudScene, PROVIDERS, startDouble } from '../helpers/clouds.mjs';
import { has, read, scene } from '../helpers/index.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const RUN = ['run', 'claude', '--prompt', 'Go.', '--yes'];
const OUTAGES = { auth: 'not_signed_in', rate: 'rate_limited', down: 'host_unreachable' };

test.runIf(IS_THOROUGH).each(PROVIDERS)(
  '%s: each fault has its own error, and none is taken for a lost sandbox',
  async (provider) => {
    const s = await cloudScene(provider);
    s.cloud.quota = 0;
    expect(await s.error(RUN)).toMatchObject({ code: 'quota_reached', hint: expect.stringContaining('quota') });
    s.cloud.quota = 1;
    for (const kind of ['list', 'create', 'ttl']) s.cloud.fail(kind, 'rate');
    s.cloud.fail('ttl', 'down', { afterwards: true });
    const { id } = await s.run([{ shell: 'sleep 300' }]);
    const vm = s.cloud.vmOf(id);
    expect(s.cloud.live).toEqual([vm]);

    for (const [outage, code] of Object.entries(OUTAGES)) {
      s.cloud.outage = outage;
      const [listed, refused] = await Promise.all([s.json(['ls']), s.error(['back'])]);
      expect([listed, refused]).toMatchObject([[{ state: 'unreachable', lastKnownState: 'running' }], { code }]);
      if (outage === 'auth') expect(listed[0].unreachableBecause).toMatch(/sbx login|lidhop host login cloud/);
    }
    s.cloud.outage = undefined;
    if (provider === 'e2b') s.cloud.unlisted.add(vm);
    else s.cloud.listing = '{"items": []}';
    expect((await s.json(['status'])).state).toBe(provider === 'e2b' ? 'running' : 'unreachable');
    s.cloud.listing = undefined;

    s.cloud.fail('stop', 'down', { times: 3 });
    const { stdout, stderr } = await s.lidhop(['stop', '--json']);
    expect([JSON.parse(stdout).error.code, vm.status]).toEqual(['host_unreachable', 'running']);
    expect(stderr).toMatch(/could not be stopped, and may be billed until/);
    await s.json(['ls']);
    expect(vm.status).toBe('stopped');
    if (provider === 'e2b') return;
    vm.status = 'failed';
    expect(await s.json(['status'])).toMatchObject({ state: 'lost' });
  },
);

test('`host add --provider docker-cloud` needs a recent sbx that is signed in, starts no VM, and says what is untried', async () => {
  const s = await scene({ isBare: true });
  const add = ['host', 'add', 'cloud', '--provider', 'docker-cloud'];
  expect(await s.error(add)).toMatchObject({
    code: 'host_missing_tool',
    message: expect.stringContaining('sbx is not installed'),
  });
  const cloud = Object.assign(await startDouble(s, 'docker-cloud'), { version: '0.39.1', outage: 'auth' });
  expect((await s.error(add)).message).toContain('sbx 0.39.1 is too old');
  cloud.version = '0.45.0';
  expect(await s.error(add)).toMatchObject({ code: 'not_signed_in', hint: expect.stringContaining('sbx login') });
  cloud.outage = undefined;
  const { code, stderr } = await s.lidhop(add);
  expect([code, stderr, cloud.vms]).toEqual([0, expect.stringContaining('not been run against the live Docker'), []]);
  cloud.version = '0.39.1';
  expect((await s.lidhop(['ls'])).stderr).toMatch(/too old.*Install sbx 0\.45/s);
});

test('an E2B key is tried before it is saved, can be replaced, and goes with its host', async () => {
  const s = await scene({ isBare: true });
  const cloud = await startDouble(s, 'e2b');
  const add = ['host', 'add', 'cloud', '--provider', 'e2b'];
  expect((await s.error(add)).code).toBe('bad_key');
  expect((await s.error(add, { input: 'e2b_wrong' })).code).toBe('not_signed_in');
  expect(has(s.laptop.dataFolder, 'accounts.json')).toBe(false);
  expect(await s.json(add, { input: `export E2B_API_KEY="${E2B_KEY}"\r\n` })).toMatchObject({
    kind: 'cloud',
    default: true,
  });

  cloud.key = 'e2b_second';
  expect((await s.lidhop(['ls'])).stderr).toContain('lidhop host login cloud');
  await s.json(['host', 'login', 'cloud'], { env: { E2B_API_KEY: cloud.key } });
  expect((await s.lidhop(['ls'])).stderr).toBe('');
  await s.json(['host', 'rm', 'cloud']);
  expect(read(s.laptop.dataFolder, 'accounts.json')).not.toContain('e2b_');
});

test.runIf(IS_THOROUGH)(
  'an sbx whose rules let everything out makes no VM and changes no rule, but still brings work home',
  async () => {
    const s = await cloudScene('docker-cloud');
    const { id } = await s.run([{ shell: 'echo far > far.txt' }, { say: 'Done.' }], ['--network', 'none']);
    await s.json(['wait']);
    const tooOld = { code: 'host_missing_tool', message: 'sbx 0.44.1 is too old.' };
    s.cloud.version = '0.44.1';
    expect(await s.error(['network', '--allow', 'example.org'])).toMatchObject(tooOld);
    expect(s.cloud.vmOf(id).rules).toEqual([]);
    expect((await s.json(['back', '--yes'])).files).toMatchObject([{ path: 'far.txt' }]);
    await s.json(['rm', id]);
    expect([await s.error(['run', 'claude', '--prompt', 'Go.', '--yes']), s.cloud.live]).toMatchObject([tooOld, []]);
  },
);
