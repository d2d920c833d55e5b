import { expect, test } from 'vitest';
import { has, read, snapshot } from '../helpers/index.mjs';
import { START, twoRepos } from '../helpers/two-repos.mjs';

const WORK =
  'echo committed > a.txt; git commit -qam Agent; rm b.txt; mkdir deep; echo new > deep/new.txt; echo x > x.log;';

test.each([
  ['a junk index', 'echo junk > .git/index', '.git/index', true],
  ['an emptied objects folder', 'rm -rf .git/objects/*', '.git', false],
  ['no objects folder', 'rm -rf .git/objects', '.git', false],
  ['a junk HEAD', 'echo junk > .git/HEAD', '.git', false],
  ['a junk config', 'echo "[[" > .git/config', '.git', false],
  [
    'a staged file whose object is gone',
    'echo s > s.txt; git add s.txt; o=$(git hash-object s.txt); echo t > s.txt; rm -f .git/objects/${o:0:2}/${o:2}',
    '.git/index',
    true,
  ],
])('with %s, every file still comes home, and the damage is named', async (_, damage, path, hasCommits) => {
  const t = twoRepos(`${START} echo '*.log' > .git/info/exclude; echo mine > mine.txt`);
  await t.handOff();
  t.there(`${WORK} ${damage}`);
  const files = snapshot(t.sandboxRepo);
  // As the warden does, when a pack can't be made.
  await t.fetch().catch(() => t.fetch({ salvage: true }));
  expect(t.leftovers.work).toEqual([{ path, reason: 'damaged' }]);
  expect((await t.apply()).refs).toEqual(hasCommits ? ['refs/lidhop/calm-otter/head'] : []);
  expect({ ...snapshot(t.repo), 'x.log': 'file x\n' }).toEqual(files);
  expect([has(t.repo, 'x.log'), snapshot(t.sandboxRepo)]).toEqual([false, files]);
});

test('damage in a nested repo does not affect the outer repo', async () => {
  const t = twoRepos(`${START} mkdir tool; cd tool; ${START}`);
  await t.handOff();
  t.there('echo agent > a.txt; git commit -qam Agent; echo new > tool/new.txt; echo junk > tool/.git/HEAD');
  expect((await t.back()).refs).toEqual(['refs/lidhop/calm-otter/head']);
  expect([snapshot(t.repo), t.leftovers.work]).toEqual([
    snapshot(t.sandboxRepo),
    [{ path: 'tool/.git', reason: 'damaged' }],
  ]);
});

test('an ignored .env comes home, other ignored files are named, and so is whatever is outside the repo', async () => {
  const t = twoRepos(`${START} printf '.env*\\ndist/\\n' > .gitignore; echo mine > .env.local`);
  await t.handOff();
  t.there(`echo A=1 | tee .env .env.local; mkdir dist ../lib; touch dist/x ../lib/new.txt`);
  expect((await t.back()).notices.join()).toMatch(/stayed behind.*: \.env\.local/);
  expect([read(t.repo, '.env'), read(t.repo, '.env.local')]).toEqual(['A=1\n', 'mine\n']);
  expect(t.leftovers).toEqual({
    work: [{ path: '../lib/new.txt', reason: 'outside' }],
    ignored: ['dist/'],
  });
  await t.undo();
  expect(has(t.repo, '.env')).toBe(false);
});

test('a file that stayed behind is not called changed when the sandbox’s is the same', async () => {
  const t = twoRepos(`${START} echo '.env*' > .gitignore`);
  await t.handOff();
  t.there('echo A=1 > .env');
  await t.back();
  t.reuse();
  await t.handOff();
  // The first handoff's copy is still there, and chmod makes it look new.
  t.there('chmod -R u+rX .');
  expect(await t.back()).toMatchObject({ files: [], notices: [] });
  t.there('echo A=2 > .env');
  expect((await t.back()).notices).toEqual([expect.stringMatching(/stayed behind.*: \.env\./)]);
  expect(read(t.repo, '.env')).toBe('A=1\n');
});

test.each([
  ['merge', 'git merge side'],
  ['rebase', 'git rebase side'],
  [
    'merge',
    'git stash apply $(git checkout -q main~ -- a.txt; git commit -qm Back; echo 1 > a.txt; git stash create; git checkout -q -- .; echo 2 > a.txt; git commit -qam Two)',
  ],
])('a %s that is left in conflict is reported as unfinished: %s', async (operation, command) => {
  const t = twoRepos(
    `${START} git checkout -qb side; echo side > a.txt; git commit -qam Side; git checkout -q main; echo main > a.txt; git commit -qam Main`,
  );
  await t.handOff();
  t.there(`! ${command} >/dev/null 2>&1`);
  expect(await t.back()).toMatchObject({
    conflicts: ['a.txt'],
    notices: [expect.stringContaining(`left a ${operation} unfinished, with conflicts in a.txt`)],
  });
  expect(read(t.repo, 'a.txt')).toContain('<<<<<<<');
});
