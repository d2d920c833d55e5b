// A folder that is not a git repo, and a repo with no commit, through the real git code of both ends.
import { readdirSync, watch } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { boundaryAtHeads } from '../../electron/checkpoint/shallow-boundary';
import { destinationOf, requireClone } from '../../electron/engine/return/destination';
import { sweepStores } from '../../electron/engine/store-upkeep';
import { DAY } from '../../shared/text/quantities';
import { has, read, snapshot, until, writeFiles } from '../helpers/index.mjs';
import { GIT_VIEW, START, twoRepos } from '../helpers/two-repos.mjs';

const FILES = 'printf "1\\n2\\n3\\n4\\n5\\n" > a.txt; echo two > b.txt;';
const PACKAGES = 'mkdir -p node_modules/x app/.venv; echo big > node_modules/x/i.js; echo big > app/.venv/python;';
const COMMIT = 'git init -q; git add a.txt b.txt; git commit -qm "First, by the agent";';

/** The command at the end of the notice that matches. */
const commandIn = (notices, pattern) => notices.find((text) => pattern.test(text)).split(/: (?=git )/)[1];

describe.each([
  ['a plain folder', ''],
  ['a repo with no commit', 'git init -q -b trunk; git add b.txt;'],
])('%s', (_name, init) => {
  const gitFiles = (t) => (has(t.repo, '.git') ? snapshot(join(t.repo, '.git')) : 'none');

  test('goes and comes back, twice, and nothing else ever appears in it', async () => {
    const t = twoRepos(
      `${FILES} ${PACKAGES} ${init} echo KEY=1 > .env; echo '*.log' > .gitignore; echo x > old.log; ln -s ~ home;
       mkdir -p ~/.config/git; echo '*.bak' > ~/.config/git/ignore; echo x > a.bak; mkdir build; echo mine > build/x`,
    );
    const [before, gitBefore, names] = [snapshot(t.repo), gitFiles(t), readdirSync(t.repo)];
    const seen = new Set();
    const watcher = watch(t.repo, (_event, name) => seen.add(name));
    onTestFinished(() => watcher.close());

    await t.handOff();
    const sent = ['.gitignore', 'a.txt', 'b.txt', 'build/x', 'home'];
    expect(snapshot(t.sandboxRepo)).toEqual(Object.fromEntries(sent.map((path) => [path, before[path]])));
    expect(has(t.sandboxRepo, '.git')).toBe(init !== '');
    if (init) expect(t.there('git branch --show-current; git ls-files')).toBe('trunk\nb.txt\n');
    t.there(`echo new > new.txt; rm b.txt; echo y > new.bak; ${PACKAGES}`);
    expect(await t.back()).toMatchObject({ applied: true, conflicts: [], notices: [] });
    expect(snapshot(t.repo)).toEqual({ ...before, 'new.txt': 'file new\n', 'b.txt': undefined });
    expect(t.leftovers).toEqual({ work: [], ignored: ['app/.venv/', 'new.bak', 'node_modules/'] });

    t.reuse();
    await t.handOff();
    expect(has(t.sandboxRepo, 'node_modules/x/i.js')).toBe(true);
    t.there('echo again > new.txt');
    await t.back();
    expect(read(t.repo, 'new.txt')).toBe('again\n');
    await t.undo((await t.history())[1].id);
    expect([snapshot(t.repo), gitFiles(t)]).toEqual([before, gitBefore]);

    t.here('touch last');
    await until('every event has arrived', () => seen.has('last'));
    expect([...seen].filter((name) => !names.includes(name))).toEqual(['new.txt', 'last']);
  });

  test('with local changes offers no branch, merges, and keeps what it may not write', async () => {
    const t = twoRepos(`${FILES} ${init} echo KEY=mine > .env`);
    const gitBefore = gitFiles(t);
    await t.handOff();
    t.there('sed -i s/1/theirs/ a.txt; echo theirs > b.txt; echo KEY=theirs > .env');
    t.here('sed -i s/5/mine/ a.txt; echo mine > b.txt');
    const edited = snapshot(t.repo);
    const { applied, branch, notices } = await t.back();
    expect([applied, branch, snapshot(t.repo)]).toEqual([false, null, edited]);
    expect(t.here(commandIn(notices, /stayed behind/).replace('PATH', '.env'))).toBe('KEY=theirs\n');

    expect((await t.apply({ strategy: 'merge' })).conflicts).toEqual(['b.txt']);
    expect(read(t.repo, 'a.txt')).toBe('theirs\n2\n3\n4\nmine\n');
    await t.undo();
    await t.apply({ strategy: 'theirs' });
    expect([read(t.repo, 'b.txt'), read(t.repo, '.env'), gitFiles(t)]).toEqual(['theirs\n', 'KEY=mine\n', gitBefore]);
  });

  test('keeps the agent’s first commits outside, for good, and says how to take them', async () => {
    const t = twoRepos(FILES + init);
    const gitBefore = gitFiles(t);
    await t.handOff();
    t.there(`${COMMIT} git worktree add -q side; echo later > side/c.txt; ${PACKAGES}`);
    const { notices, refs } = await t.back({ commits: true });
    expect([refs, gitFiles(t), read(t.repo, 'side/c.txt')]).toEqual([[], gitBefore, 'later\n']);
    expect([has(t.repo, 'side/.git'), has(t.repo, 'node_modules')]).toEqual([false, false]);
    t.reuse();
    await t.handOff();
    expect(t.there('git log --oneline 2>/dev/null || echo none')).toBe('none\n');

    await sweepStores({ home: t.lidhopHome, clock: { now: () => Date.now() + 90 * DAY } });
    expect(has(t.lidhopHome, 'stores', t.place.store)).toBe(false);
    t.here(commandIn(notices, /commits are kept outside/));
    expect(t.here('git log --format="%an: %s"; git status --short')).toBe('Lab User: First, by the agent\n?? side/\n');
  });

  test('in which the user makes the first commit meanwhile is a repo from then on', async () => {
    const t = twoRepos(FILES + PACKAGES + init);
    await t.handOff();
    t.there(`echo new > new.txt; ${COMMIT}`);
    t.here('git init -q; git add a.txt b.txt; git commit -qm Mine');
    expect(await t.back()).toMatchObject({ branch: 'lidhop/calm-otter', refs: ['refs/lidhop/calm-otter/head'] });
    expect((await t.apply({ strategy: 'merge', commits: true })).files).toEqual([{ path: 'new.txt', change: 'added' }]);
    expect([read(t.repo, 'new.txt'), t.here('git log --format=%s')]).toEqual(['new\n', 'Mine\n']);
  });
});

test('repos inside a plain folder move with their history, and their commits come home as commits', async () => {
  const t = twoRepos(`echo notes > notes.txt; mkdir api; cd api; ${START} echo edit >> a.txt`);
  await t.handOff({}, boundaryAtHeads);
  expect(t.there(`cd api; ${GIT_VIEW}`)).toBe(t.here(`cd api; ${GIT_VIEW}`));
  t.there('cd api; git commit -qam Edit; mkdir ../web; cd ../web; git init -q; git commit -q --allow-empty -m Web');
  await t.back({ commits: true });
  expect(t.here('git -C api log --format=%s; git -C web log --format=%s')).toBe('Edit\nStart\nWeb\n');
  expect(has(t.repo, '.git')).toBe(false);
});

test('a standby follows a folder that becomes a repo, and one that stops being one', async () => {
  const t = twoRepos(FILES);
  await t.handOff();
  for (const step of ['git init -q; git add a.txt', 'git commit -qm Mine']) {
    t.here(step);
    await t.handOff();
    expect(t.there('git status --short --branch')).toBe(t.here('git status --short --branch'));
  }
  t.here('rm -rf .git');
  await t.handOff();
  expect([has(t.sandboxRepo, '.git'), snapshot(t.sandboxRepo)]).toEqual([false, snapshot(t.repo)]);
});

test.each([
  ['an empty .git, as Codex makes', 'mkdir .git', []],
  ['a repo with other object names', 'git init -q --object-format=sha256', []],
  ['a damaged repo', `${COMMIT} echo junk > .git/HEAD`, [{ path: '.git', reason: 'damaged' }]],
])('the files come home from a sandbox with %s', async (_name, script, left) => {
  const t = twoRepos(FILES);
  await t.handOff();
  t.there(`${script}; echo new > new.txt; ${PACKAGES}`);
  await t.back();
  expect([readdirSync(t.repo), t.leftovers.work]).toEqual([['a.txt', 'b.txt', 'new.txt'], left]);
});

test('an empty folder moves, and --include and .gitignore can send what would stay', async () => {
  const t = twoRepos('true');
  await t.handOff();
  t.there('echo new > new.txt');
  await t.back();
  t.here(`${PACKAGES} echo '!.venv/' > .gitignore`);
  t.reuse();
  await t.handOff({ include: ['node_modules'] });
  expect(Object.keys(snapshot(t.sandboxRepo))).toEqual([
    '.gitignore',
    'app/.venv/python',
    'new.txt',
    'node_modules/x/i.js',
  ]);
});

test.each([
  [{ files: 1 }, 'true', /number of files/],
  [{ megabytes: 100 }, 'truncate -s 90M 1 2 3', /working tree/],
])('a folder over the limit %j is refused before any file is stored', async (limits, script, message) => {
  const t = twoRepos(FILES + script);
  writeFiles(t.lidhopHome, { 'settings.json': JSON.stringify({ limits }) });
  await expect(t.handOff()).rejects.toMatchObject({ code: 'too_large', message: expect.stringMatching(message) });
  expect(snapshot(join(t.lidhopHome, 'stores', t.place.store, 'objects'))).toEqual({});
});

test('the work of a folder that is gone goes only to a copy of it, or to an empty folder', async () => {
  const t = twoRepos(FILES);
  const { store, base } = await t.handOff();
  const record = { id: 'calm-otter', repo: t.place, base: base.id };
  expect(await destinationOf(t.engine, record, '/')).toEqual(t.place);
  t.here('cd ..; cp -r repo copy; echo edit > copy/b.txt; mkdir empty other; echo x > other/a.txt; rm -r repo');
  await expect(destinationOf(t.engine, record, '/')).rejects.toMatchObject({ code: 'repo_missing' });
  for (const name of ['copy', 'empty']) await requireClone(store, base, join(t.home, name));
  await expect(requireClone(store, base, join(t.home, 'other'))).rejects.toMatchObject({ code: 'repo_missing' });
});

test('a repo that has lost its .git is not taken for the plain folder that its work belongs in', async () => {
  const t = twoRepos(START);
  const { base } = await t.handOff();
  t.here('rm -rf .git');
  await expect(destinationOf(t.engine, { id: 'calm-otter', repo: t.place, base: base.id }, t.repo)).rejects.toThrow(
    'is no longer a repo',
  );
});
