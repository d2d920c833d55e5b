import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright';
import { expect, onTestFinished, test } from 'vitest';
import { E2B_KEY } from '../doubles/cloud/e2b.mjs';
import { startDouble } from '../helpers/clouds.mjs';
import { has, read, scene, until } from '../helpers/index.mjs';
import { startDisplay } from '../lab/app.mjs';
import { LAB } from '../lab/places.mjs';

// Seen from here, the project's own node_modules is not a parent folder that could fill in for a missing package.
const PACKAGES = `${LAB}/packages`;

async function roundTrip(s, lidhop) {
  await s.finishedSession('claude', [{ shell: 'echo far > far.txt' }, { say: 'Done.' }]);
  await s.sh(`'${lidhop}' handoff --yes; '${lidhop}' wait; '${lidhop}' back --yes`);
  expect(read(s.repo, 'far.txt')).toBe('far\n');
  // E2B's SDK is a file of its own.
  await startDouble(s, 'e2b');
  expect(await s.sh(`echo ${E2B_KEY} | '${lidhop}' host add cloud --provider e2b`)).toContain('Added cloud');
}

function startUntilTestEnds(s, program, args, options) {
  const running = s.laptop.start(program, args, options);
  onTestFinished(() => running.child.kill('SIGKILL'));
  return (pattern) => until(`it prints ${pattern}`, () => Object.values(running.output()).join().match(pattern)?.[0]);
}

test.each(['tarball', ...(has(PACKAGES, 'git') ? ['git'] : [])])(
  'installed by npm from a %s, it makes a round trip and serves its page, without Electron',
  async (source) => {
    const s = await scene();
    const modules = join(PACKAGES, source, 'node_modules');
    expect(readdirSync(modules)).not.toContain('electron');
    await roundTrip(s, join(modules, '.bin/lidhop'));
    const prints = startUntilTestEnds(s, join(modules, '.bin/lidhop'), ['ui', '--no-open']);
    const page = await fetch(await prints(/http:\S+/));
    expect([page.status, await page.text()]).toEqual([200, expect.stringContaining('<title>Lidhop')]);
  },
);

test.runIf(has(PACKAGES, 'app'))('the packaged app starts and guards, and its CLI makes a round trip', async () => {
  const s = await scene();
  const { DISPLAY, close } = await startDisplay(s.laptop);
  onTestFinished(close);
  const app = join(
    PACKAGES,
    'app',
    readdirSync(join(PACKAGES, 'app')).find((name) => name.endsWith('unpacked')),
  );
  const flags = ['--no-sandbox', '--disable-gpu', '--remote-debugging-port=0'];
  const env = { DISPLAY, DBUS_SESSION_BUS_ADDRESS: 'disabled:' };
  const prints = startUntilTestEnds(s, join(app, 'lidhop-app'), flags, { env });
  const address = await prints(/ws:\S+/);
  const hasPage = async () =>
    JSON.stringify(await (await fetch(`http://${new URL(address).host}/json`)).json()).includes('"Lidhop"');
  await until('the window is open', hasPage);
  const page = (await chromium.connectOverCDP(address, { noDefaults: true })).contexts()[0].pages()[0];
  page.setDefaultTimeout(60_000);
  await page.getByRole('button', { name: 'Settings' }).click();
  await page.getByRole('button', { name: 'Put it on the PATH' }).click();
  await page.getByText('installed', { exact: true }).waitFor();

  const lidhop = join(s.laptop.home, '.local/bin/lidhop');
  await roundTrip(s, lidhop);
  await s.sh(`'${lidhop}' auto on --yes`);
  await s.startWorking('codex', []);
  const status = async () => JSON.parse(await s.sh(`'${lidhop}' auto status --json`));
  await until('the session is protected', async () => (await status()).sessions[0]?.state === 'ready');
  // It was packaged with no feed.
  expect([has(app, 'resources/app-update.yml'), read(s.laptop.dataFolder, 'lidhop.log').includes('update')]).toEqual([
    false,
    false,
  ]);
});
