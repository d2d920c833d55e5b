import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { capture } from '../../electron/checkpoint/capture';
import { deepen } from '../../electron/checkpoint/deepen';
import { packCheckpoint } from '../../electron/checkpoint/pack';
import { Recapturer } from '../../electron/checkpoint/recapture';
import { boundaryAtHeads } from '../../electron/checkpoint/shallow-boundary';
import { fill } from '../../electron/remote/keeper/fill';
import { read, snapshot, writeFiles } from '../helpers/index.mjs';
import { START, twoRepos } from '../helpers/two-repos.mjs';

const HISTORY = `${START} git tag v1; git branch side; echo more >> a.txt; git commit -qam More; echo dirty > b.txt;`;

test('work on a repo whose history never arrived comes home, commits included', async () => {
  const t = twoRepos(HISTORY);
  await t.handOff({}, boundaryAtHeads);
  expect(t.there('git log --format=%s; git rev-parse --is-shallow-repository; git status -s')).toBe(
    'More\ntrue\n M b.txt\n',
  );
  t.there('git commit -qam Far; echo far > far.txt');
  await t.back({ commits: true });
  expect(snapshot(t.repo)).toEqual(snapshot(t.sandboxRepo));
  expect(t.here('git log --format=%s; git rev-parse --is-shallow-repository; git fsck --no-dangling')).toBe(
    'Far\nMore\nStart\nfalse\n',
  );
});

test('history that arrives late leaves what the agent has done alone', async () => {
  const t = twoRepos(HISTORY);
  const { store, base } = await t.handOff({}, boundaryAtHeads);
  t.there('git commit -qam Far; git branch side; echo far > far.txt');
  const received = { checkpoint: base.id, cut: {} };
  await t.keeper.received.receive(received, { ...received, cut: t.boundary }, packCheckpoint(store, base, []));
  await deepen(t.keeper.store, t.sandboxRepo, base, t.boundary);
  expect(t.there('git log --format=%s side; git tag; git status -s; git fsck --no-dangling')).toBe(
    'Far\nMore\nStart\nv1\n?? far.txt\n',
  );
});

test('a standby’s store does not grow with the number of checkpoints', async () => {
  const t = twoRepos(START);
  const { store, base, settings } = await t.handOff();
  const options = { root: t.repo, store, limits: settings.limits };
  const recapturer = await Recapturer.after(await capture(options));
  const received = ({ id }) => ({ checkpoint: id, cut: {} });
  let last = base;
  for (let round = 0; round < 28; round++) {
    writeFiles(t.repo, { 'a.txt': `${round}\n` });
    const next = await recapturer.capture(options, { paths: ['a.txt'] });
    const pack = packCheckpoint(next.store, next.checkpoint, [last]);
    await t.keeper.received.receive(received(next.checkpoint), received(last), pack);
    last = next.checkpoint;
  }
  const packs = readdirSync(join(t.folder, 'sandbox/keeper/store.git/objects/pack'));
  expect(packs.filter((name) => name.endsWith('.pack')).length).toBeLessThan(8);
  await fill(t.keeper, received(last), received(base));
  expect(read(t.sandboxRepo, 'a.txt')).toBe('27\n');
});
