import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cutAtHeads, deepen } from '../../electron/git/history-cut';
import { packCheckpoint } from '../../electron/git/pack';
import { read, snapshot } from '../helpers/index.mjs';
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

test('a standby’s store does not grow with the number of checkpoints', async () => {
  const t = workshop(START);
  for (let round = 0; round < 28; round++) {
    t.here(`echo ${round} > a.txt`);
    await t.handOff();
  }
  const packs = readdirSync(join(t.folder, 'box/keeper/store.git/objects/pack'));
  expect(packs.filter((name) => name.endsWith('.pack')).length).toBeLessThan(8);
  t.there('echo far >> a.txt');
  await t.back();
  expect(read(t.repo, 'a.txt')).toBe('27\nfar\n');
});
