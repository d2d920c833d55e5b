import { readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { historyOf } from '../../electron/engine/return/history';
import { sweepStores } from '../../electron/engine/store-upkeep';
import { DAY } from '../../shared/text/quantities';
import { read, snapshot } from '../helpers/index.mjs';
import { START, twoRepos } from '../helpers/two-repos.mjs';

const USER_GC = 'git reflog expire --expire=now --all; git gc -q --prune=now';

async function handOffAndBack(t, there, options) {
  t.reuse();
  await t.handOff();
  t.there(there);
  return t.back(options);
}

test('an edit that --theirs overwrote can be had after any later returns, and every step can be gone back to', async () => {
  const t = twoRepos(START);
  await t.handOff();
  t.there('echo theirs > a.txt');
  t.here('echo mine > a.txt');
  const states = [snapshot(t.repo)];
  await t.back({ strategy: 'theirs' });
  for (const work of ['true', 'rm b.txt; echo new > new.txt']) {
    states.unshift(snapshot(t.repo));
    await handOffAndBack(t, work);
  }
  t.here(USER_GC);
  const last = snapshot(t.repo);
  const entries = await t.history();
  expect(entries).toMatchObject(
    [['b.txt', 'new.txt'], [], ['a.txt']].map((paths) => ({
      kind: 'return',
      sandbox: 'calm-otter',
      files: paths.map((path) => ({ path })),
    })),
  );

  const { entry: firstUndo } = await t.undo(entries[2].id);
  expect([read(t.repo, 'a.txt'), (await t.history()).map(({ undone }) => undone)]).toEqual([
    'mine\n',
    [false, true, true, true],
  ]);
  for (const [position, { id }] of entries.entries()) {
    await t.undo(id.slice(0, 6).toUpperCase());
    expect(snapshot(t.repo)).toEqual(states[position]);
  }
  await t.undo(firstUndo);
  expect([snapshot(t.repo), (await t.history()).some(({ undone }) => undone)]).toEqual([last, false]);
  await expect(t.undo('nothing')).rejects.toMatchObject({
    code: 'nothing_to_undo',
    message: expect.stringContaining('no entry "nothing"'),
  });
});

test('a conflict that was resolved by hand survives an undo and a second return', async () => {
  const t = twoRepos(START);
  await t.handOff();
  t.there('echo theirs > a.txt');
  t.here('echo mine > a.txt');
  await t.back({ strategy: 'merge' });
  t.here('echo resolved > a.txt; echo unrelated > b.txt');
  const { entry, warnings } = await t.undo();
  expect([read(t.repo, 'a.txt'), warnings]).toEqual(['mine\n', [expect.stringContaining('edited these since: a.txt')]]);
  await t.back({ strategy: 'merge' });
  t.here(USER_GC);
  await t.undo(entry);
  expect([read(t.repo, 'a.txt'), read(t.repo, 'b.txt')]).toEqual(['resolved\n', 'unrelated\n']);
});

test('HEAD goes back over several returns with --commits, and forward again', async () => {
  const t = twoRepos(START);
  await handOffAndBack(t, 'echo 1 > a.txt; git commit -qam One', { commits: true });
  await handOffAndBack(t, 'git checkout -qb idea; echo 2 > a.txt; git commit -qam Two', { commits: true });
  const view = () => t.here('git status -sb; git log --format=%s; git branch');
  const after = view();
  const { entry } = await t.undo((await t.history()).at(-1).id);
  expect(view()).toBe('## main\nStart\n* main\n');
  t.here(USER_GC);
  await t.undo(entry);
  expect(view()).toBe(after);
});

test('an undo that finds something in its way is finished by the next, and counts as one', async () => {
  const t = twoRepos(START);
  await handOffAndBack(t, 'rm a.txt; echo agent > b.txt');
  t.here('mkdir a.txt; touch a.txt/x; echo edited > b.txt');
  expect((await t.undo()).warnings.at(-1)).toMatch(/in the way of a\.txt/);
  t.here('rm -r a.txt');
  await t.undo();
  expect(snapshot(t.repo)).toEqual({ 'a.txt': 'file one\n', 'b.txt': 'file two\n' });
  await t.undo();
  expect(snapshot(t.repo)).toEqual({ 'b.txt': 'file edited\n' });
});

test('a history follows a folder that is renamed after its sandbox is gone', async () => {
  const t = twoRepos(START);
  await handOffAndBack(t, 'echo agent > a.txt');
  renameSync(t.repo, join(t.home, 'moved'));
  expect(await historyOf(t.engine, join(t.home, 'moved'))).toHaveLength(1);
});

test('entries are kept for 30 days, and then go with their store', async () => {
  const t = twoRepos(START);
  onTestFinished(() => vi.useRealTimers());
  const start = Date.now();
  const onDay = (day) => vi.useFakeTimers({ toFake: ['Date'], now: start + day * DAY });
  const counts = [];
  for (const day of [0, 29, 31]) {
    onDay(day);
    await handOffAndBack(t, `echo ${day} > a.txt`);
    counts.push((await t.history()).length);
  }
  expect(counts).toEqual([1, 2, 2]);
  const countsOn = async (day) => {
    onDay(day);
    await sweepStores(t.engine);
    return [(await t.history()).length, readdirSync(join(t.lidhopHome, 'stores')).length];
  };
  expect([await countsOn(60), await countsOn(62)]).toEqual([
    [2, 1],
    [0, 0],
  ]);
});
