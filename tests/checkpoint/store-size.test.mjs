// Stores drop what they no longer need. Compressing random bytes is slow, so the files and the slack are scaled down.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { capture } from '../../electron/checkpoint/capture';
import { packCheckpoint } from '../../electron/checkpoint/pack';
import { boundaryAtHeads } from '../../electron/checkpoint/shallow-boundary';
import { SLACK_BYTES } from '../../electron/checkpoint/store-slack';
import { shrinkStore } from '../../electron/engine/store-upkeep';
import { fill } from '../../electron/remote/keeper/fill';
import { read, snapshot, writeFiles } from '../helpers/index.mjs';
import { standbyOf } from '../helpers/standby.mjs';
import { START, twoRepos } from '../helpers/two-repos.mjs';

vi.mock('../../electron/checkpoint/store-slack', () => ({ SLACK_BYTES: 400_000 }));

const USER_GC = 'git reflog expire --expire=now --all; git gc -q --prune=now';
/** A command that writes a file of random bytes, `slacks` times as large as a store's slack. */
const randomFile = (name, slacks) => `head -c ${Math.round(slacks * SLACK_BYTES)} /dev/urandom > ${name}`;

/** The size of the files under a shell pattern, as a multiple of a store's slack. */
function slacksIn(t, pattern) {
  const sizes = t.here(`find ${pattern} -type f -printf '%s\\n'`).split('\n');
  return sizes.reduce((sum, size) => sum + Number(size), 0) / SLACK_BYTES;
}

test('a reused sandbox drops what earlier handoffs left, but does not repack history that arrives late', async () => {
  const t = twoRepos(
    `${START} ${randomFile('large.bin', 1.1)}; git add .; git commit -qm Large; git rm -q large.bin; git commit -qm Gone;`,
  );
  const { store, base, settings } = await t.handOff({}, boundaryAtHeads);
  const folder = join(t.folder, 'sandbox/keeper/store.git/objects/pack');
  const packs = () => readdirSync(folder).filter((name) => name.endsWith('.pack'));
  const received = { checkpoint: base.id, cut: {} };
  await t.keeper.received.receive(received, { ...received, cut: t.boundary }, packCheckpoint(store, base, []));
  const before = packs();
  await fill(t.keeper, received, null);
  expect(packs()).toEqual(before);

  t.here(randomFile('temporary.bin', 2.3));
  const temporary = await capture({ root: t.repo, store, limits: settings.limits });
  const pack = packCheckpoint(temporary.store, temporary.checkpoint, [base]);
  await t.keeper.received.receive({ checkpoint: temporary.checkpoint.id, cut: {} }, null, pack);
  for (let reuse = 0; reuse < 2; reuse++) await fill(t.keeper, received, null);
  expect(slacksIn(t, folder)).toBeLessThan(1.2);
  expect(t.there('git log --format=%s; git status -s; git fsck --no-dangling')).toBe('Gone\nLarge\nStart\n');
});

test('a large file that keeps growing fills neither store', async () => {
  const t = await standbyOf(`${START} ${randomFile('big.bin', 0.36)}`);
  for (let round = 0; round < 14; round++) {
    // The laptop never prunes what was written in the last second.
    t.here(
      `find ${t.lidhopHome}/stores/*/objects/?? -type f -exec touch -d '1 minute ago' {} +; echo ${round} >> big.bin`,
    );
    await t.watch.scan();
    await t.sync.send();
  }
  expect(snapshot(t.sandboxRepo)).toEqual(snapshot(t.repo));
  // All 15 versions together are 5.4 times the slack.
  expect(slacksIn(t, `${t.lidhopHome}/stores`)).toBeLessThan(3);
  expect(slacksIn(t, t.keeper.store.cwd)).toBeLessThan(3);
});

test('collecting the store’s garbage keeps everything that the history needs', async () => {
  const t = twoRepos(`${START} ${randomFile('junk.bin', 1.1)}`);
  const packed = () => slacksIn(t, `${t.lidhopHome}/stores/*/objects/pack`);
  await t.handOff();
  await shrinkStore(t.lidhopHome, t.place);
  // Handoffs that were never returned from.
  for (let round = 0; round < 3; round++) {
    t.here(randomFile('junk.bin', 1.1));
    await t.handOff();
  }
  t.here('rm junk.bin');
  await t.handOff();
  t.there('echo theirs > a.txt; git commit -qam Agent');
  writeFiles(t.repo, { 'a.txt': 'mine\n' });
  await t.back({ strategy: 'theirs' });
  expect(packed()).toBeGreaterThan(4);
  await shrinkStore(t.lidhopHome, t.place);
  expect(packed()).toBeLessThan(0.25);
  t.here(`${USER_GC}; rm -rf ${t.lidhopHome}/stores/*/objects/??`);
  await t.undo();
  expect(read(t.repo, 'a.txt')).toBe('mine\n');
});
