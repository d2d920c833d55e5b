import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { snapshot } from '../helpers/index.mjs';
import { START, twoRepos } from '../helpers/two-repos.mjs';

// A double of a disk that ignores case: in the laptop's folders, a name finds any entry that differs only in case.
vi.mock('../../electron/checkpoint/git/path-bytes', async (original) => {
  const real = await original();
  const { readdirSync, statSync } = await import('node:fs');
  const entry = (folder, name) =>
    (statSync(folder, { throwIfNoEntry: false })?.isDirectory() &&
      readdirSync(folder).find((other) => other.toLowerCase() === name.toLowerCase())) ||
    name;
  const find = (root, path) => path.split('/').reduce((folder, name) => `${folder}/${entry(folder, name)}`, root);
  return {
    ...real,
    onDisk: (root, path) =>
      /home\/(?:repo|lib)$/.test(root) ? Buffer.from(find(root, path)) : real.onDisk(root, path),
  };
});

test('names that collide are reported and overwrite nothing', async () => {
  const t = twoRepos(`${START} echo mine > .env`);
  await t.handOff();
  t.there('echo upper | tee A.TXT NEW .ENV; echo lower > new');
  const { conflicts, notices } = await t.back();
  expect([conflicts, notices.join()]).toEqual([['A.TXT', 'new'], expect.stringContaining('.ENV')]);
  expect(t.here('cat a.txt NEW .env')).toBe('one\nupper\nmine\n');
});

test('a file and a folder that only changed case come home, and go back', async () => {
  const t = twoRepos(`${START} mkdir src; echo x > src/x`);
  const before = snapshot(t.repo);
  await t.handOff();
  t.there('mv a.txt A.txt; mv src Src');
  expect((await t.back()).conflicts).toEqual([]);
  expect(snapshot(t.repo)).toEqual(snapshot(t.sandboxRepo));
  await t.undo();
  expect(snapshot(t.repo)).toEqual(before);
});

test('a file in an extra folder that only changed case comes home', async () => {
  const t = twoRepos(`${START} mkdir ../lib; echo x > ../lib/a`);
  t.extraFolders = [join(t.home, 'lib')];
  await t.handOff();
  t.there('mv ~/lib/a ~/lib/A');
  await t.back();
  expect(snapshot(t.extraFolders[0])).toEqual({ A: 'file x\n' });
  await t.undo();
  expect(snapshot(t.extraFolders[0])).toEqual({ a: 'file x\n' });
});
