import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { capture } from '../../electron/checkpoint/capture';
import { deepen } from '../../electron/checkpoint/deepen';
import { cutAtHeads } from '../../electron/checkpoint/history-cut';
import { packCheckpoint } from '../../electron/checkpoint/pack';
import { Recapturer } from '../../electron/checkpoint/recapture';
import { fill } from '../../electron/remote/keeper/fill';
import { read, snapshot, writeFiles } from '../helpers/index.mjs';
import { START, workshop } from '../helpers/trip.mjs';

const HISTORY = `${START} git tag v1; git branch side; echo more >> a.txt; git commit -qam More; echo dirty > b.txt;`;

test('work on a repo whose history never arrived comes home, commits included', async () => {
  const t = workshop(HISTORY);
  await t.handOff({}, cutAtHeads);
  expect(t.there('git log --format=%s; git rev-parse --is-shallow-repository; git status -s')).toBe(
    'More\ntrue\n M b.txt\n',
  );
  t.there('git commit -qam Far; echo far > far.txt');
  await t.back({ commits: true });
  expect(snapshot(t.repo)).toEqual(snapshot(t.box));
  expect(t.here('git log --format=%s; git rev-parse --is-shallow-repository; git fsck --no-dangling')).toBe(
    'Far\nMore\nStart\nfalse\n',
  );
});

test('history that arrives late leaves what the agent has done alone', async () => {
  const t = workshop(HISTORY);
  const { store, base } = await t.handOff({}, cutAtHeads);
  t.there('git commit -qam Far; git branch side; echo far > far.txt');
  const arrival = { checkpoint: base.id, cut: {} };
  await t.keeper.arrivals.receive(arrival, { ...arrival, cut: t.cut }, packCheckpoint(store, base, []));
  await deepen(t.keeper.store, t.box, base, t.cut);
  expect(t.there('git log --format=%s side; git tag; git status -s; git fsck --no-dangling')).toBe(
    'Far\nMore\nStart\nv1\n?? far.txt\n',
  );
});

test('a reused sandbox drops what earlier handoffs left, and doesn’t take late history for that', async () => {
  const large = 'head -c 9000000 /dev/urandom > large.bin;';
  const t = workshop(`${START} ${large} git add .; git commit -qm Large; git rm -q large.bin; git commit -qm Gone;`);
  const { store, base, settings } = await t.handOff({}, cutAtHeads);
  const folder = join(t.folder, 'box/keeper/store.git/objects/pack');
  const packs = () => readdirSync(folder).filter((name) => name.endsWith('.pack'));
  const arrival = { checkpoint: base.id, cut: {} };
  await t.keeper.arrivals.receive(arrival, { ...arrival, cut: t.cut }, packCheckpoint(store, base, []));
  const before = packs();
  await fill(t.keeper, arrival, null);
  expect(packs()).toEqual(before);

  t.here('head -c 19000000 /dev/urandom > passing.bin');
  const passing = await capture({ root: t.repo, store, limits: settings.limits });
  const pack = packCheckpoint(passing.store, passing.checkpoint, [base]);
  await t.keeper.arrivals.receive({ checkpoint: passing.checkpoint.id, cut: {} }, null, pack);
  for (let reuse = 0; reuse < 2; reuse++) await fill(t.keeper, arrival, null);
  expect(packs().reduce((sum, name) => sum + statSync(join(folder, name)).size, 0)).toBeLessThan(10_000_000);
  expect(t.there('git log --format=%s; git status -s; git fsck --no-dangling')).toBe('Gone\nLarge\nStart\n');
});

test('a standby’s store does not grow with the number of checkpoints', async () => {
  const t = workshop(START);
  const { store, base, settings } = await t.handOff();
  const options = { root: t.repo, store, limits: settings.limits };
  const recapturer = await Recapturer.after(await capture(options));
  const arrival = ({ id }) => ({ checkpoint: id, cut: {} });
  let last = base;
  for (let round = 0; round < 28; round++) {
    writeFiles(t.repo, { 'a.txt': `${round}\n` });
    const next = await recapturer.capture(options, ['a.txt']);
    const pack = packCheckpoint(next.store, next.checkpoint, [last]);
    await t.keeper.arrivals.receive(arrival(next.checkpoint), arrival(last), pack);
    last = next.checkpoint;
  }
  const packs = readdirSync(join(t.folder, 'box/keeper/store.git/objects/pack'));
  expect(packs.filter((name) => name.endsWith('.pack')).length).toBeLessThan(8);
  await fill(t.keeper, arrival(last), arrival(base));
  expect(read(t.box, 'a.txt')).toBe('27\n');
});
