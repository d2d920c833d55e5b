// What depends on whether another process is alive: locks, and the removal of old bundles.
import { mkdtempSync, readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { root } from '../../build/setup.mjs';
import { removeOldBundles } from '../../electron/remote/gate/old-bundles';
import { withHeartbeatLock } from '../../electron/system/heartbeat-lock';
import { withLock } from '../../electron/system/lock';
import { until, writeFiles } from '../helpers/index.mjs';
import { start } from '../lab/processes.mjs';

function folderWith(files = {}) {
  const folder = mkdtempSync('/tmp/processes-');
  writeFiles(folder, files);
  return folder;
}

test('a lock is held while its holder is suspended, is free once that is killed, and keeps an earlier release out', async () => {
  const path = join(folderWith(), 'repo');
  const contents = `require('./electron/system/lock').withLock(process.argv[2], '', () => new Promise(() => setInterval(() => console.log('held'), 50)))`;
  const { outputFiles } = buildSync({
    stdin: { contents, resolveDir: root },
    bundle: true,
    platform: 'node',
    write: false,
  });
  writeFiles(`${path}-holder`, { 'holder.cjs': outputFiles[0].text });
  const holder = start('node', [`${path}-holder/holder.cjs`, path], {
    env: { PATH: process.env.PATH },
  });
  onTestFinished(() => holder.child.kill('SIGKILL'));
  await until('it holds the lock', () => holder.output().stdout);
  const attempt = (lock) => lock(path, 'Busy.', async () => 'taken', 0).catch(({ code }) => code);
  expect(await attempt(withHeartbeatLock)).toBe('busy');

  holder.child.kill('SIGSTOP');
  utimesSync(`${path}.lock`, 0, 0);
  expect(await attempt(withLock)).toBe('busy');
  utimesSync(`${path}.lock`, new Date(), new Date());
  holder.child.kill('SIGKILL');
  await holder.done;
  expect(await attempt(withLock)).toBe('taken');
  expect(await withHeartbeatLock(path, '', () => attempt(withLock), 0)).toBe('busy');
});

test('other releases’ bundles are removed from a host, unless they run, start at boot or have just arrived', async () => {
  const names = ['0', 'a', 'b', 'c', 'd'].map((digit) => `keeper-${digit.repeat(16)}.cjs`);
  const [own, , running, atBoot, fresh] = names;
  const host = folderWith({ 'bin/resume-at-boot': `node ${atBoot} boot` });
  for (const name of [...names, `${own}.123`]) {
    writeFiles(host, { [`bin/${name}`]: 'console.log(1); setInterval(() => {}, 1000)' });
    if (name !== fresh) utimesSync(join(host, 'bin', name), 0, 0);
  }
  const warden = start('node', [join(host, 'bin', running)], { env: { PATH: process.env.PATH } });
  onTestFinished(() => warden.child.kill());
  await until('it runs', () => warden.output().stdout);
  await removeOldBundles(host, join(host, 'bin', own));
  expect(readdirSync(join(host, 'bin'))).toEqual([own, running, atBoot, fresh, 'resume-at-boot']);
});
