// Work that is skipped because its result is known, and the cases in which it must not be.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { readRepos } from '../../electron/checkpoint/read-repos';
import { searchForEnvFiles } from '../../electron/engine/handoff/committed-env';
import { UntrackedFiles } from '../../electron/guard/untracked-files';
import { Checkpointer } from '../../electron/remote/keeper/checkpoints';
import { snapshot } from '../helpers/index.mjs';
import { GIT_VIEW, START, twoRepos } from '../helpers/two-repos.mjs';

const LARGE = `${START} head -c 1M /dev/urandom > large.bin; git add -A; git commit -qm Large; git tag v1`;

const packsIn = (gitFolder) =>
  readdirSync(join(gitFolder, 'objects/pack'))
    .filter((name) => name.endsWith('.pack'))
    .map((name) => statSync(join(gitFolder, 'objects/pack', name)));
const largePacksIn = (gitFolder) => packsIn(gitFolder).flatMap(({ size, ino }) => (size > 100_000 ? ino : []));

test('a later handoff copies no unchanged file again, and leaves nothing of the last agent in git', async () => {
  const t = twoRepos(LARGE);
  const { store } = await t.handOff();
  const large = () => [store.cwd, join(t.sandboxRepo, '.git')].map(largePacksIn);
  const before = large();
  t.there(`git config user.name Agent; git config alias.x status; echo far > a.txt; git stash -q; git branch far;
    mkdir .git/hooks; echo exit 1 > .git/hooks/pre-commit; git tag -d v1; echo far > far.txt; git add far.txt;
    git commit -qm Far; git update-index --skip-worktree a.txt --assume-unchanged b.txt; : > empty; git add -N empty`);
  const far = t.there('git rev-parse HEAD').trim();
  t.here('echo near >> b.txt; git commit -qam Near; echo dirty >> a.txt');
  t.reuse();
  await t.handOff();
  expect(large()).toEqual(before);
  const view = `${GIT_VIEW}; git for-each-ref; git stash list; git fsck --no-dangling; git cat-file -e ${far} || echo none`;
  expect([t.there(view), snapshot(t.sandboxRepo)]).toEqual([t.here(view), snapshot(t.repo)]);
  expect(t.there('git config --local --list; ls .git')).not.toMatch(/Agent|alias|hooks/);
});

test.each([
  [
    'collected its garbage',
    'git checkout -q --orphan other; git branch -D main; git tag -d v1; git commit -qm Only; git reflog expire --expire=now --all; git gc -q --prune=now',
  ],
  ['deleted a pack', 'rm .git/objects/pack/*.pack'],
  ['damaged the index', 'echo junk > .git/index'],
])('after an agent has %s, the next handoff is whole', async (_, script) => {
  const t = twoRepos(LARGE);
  await t.handOff();
  t.there(script);
  t.reuse();
  await t.handOff();
  expect(t.there(`${GIT_VIEW}; git fsck --no-dangling`)).toBe(t.here(GIT_VIEW));
});

test('in a large sandbox, a checkpoint between steps reads only what changed, and a whole one finds the rest', async () => {
  const t = twoRepos(`${START} mkdir many; (cd many; seq 2000 | xargs touch); git add -A; git commit -qm Many`);
  const { base } = await t.handOff();
  vi.stubEnv('HOME', t.sandboxHome);
  const request = { base: base.id, cut: {}, keep: [], salvage: false };
  const checkpoints = new Checkpointer(t.keeper);
  const quick = () => checkpoints.capture({ ...request, mayBeQuick: true });
  const whole = () => new Checkpointer(t.keeper).capture(request);
  t.there('mkdir empty');
  await quick();
  for (const step of ['echo 1 > many/1; rm many/2; echo new > many/new', 'git add -A; git commit -qm Far']) {
    t.there(step);
    await sleep(20);
    expect((await quick()).id, step).toBe((await whole()).id);
  }
  // A folder with no files is not watched.
  t.there('echo missed > empty/file');
  await sleep(20);
  expect((await quick()).changedFiles.paths).not.toContain('empty/file');
  expect((await checkpoints.capture(request)).changedFiles.paths).toContain('empty/file');
  t.there('mkdir -p a/b; echo new > a/b/file; echo more >> empty/file');
  await sleep(20);
  expect((await quick()).id).toBe((await whole()).id);
  vi.unstubAllEnvs();
});

test('a repo at rest is listed without git, until any folder or ignore rule changes', async () => {
  const t = twoRepos(
    `${START} mkdir -p empty/inner out; echo out/ > .gitignore; echo '*.log' > empty/.gitignore; : > empty/x.log`,
  );
  const repos = await readRepos(t.repo);
  // An hour ahead, every folder counts as settled.
  let now = Date.now() + 3_600_000;
  const untracked = new UntrackedFiles(t.repo, { now: () => now });
  const list = () => untracked.list(repos, '', true);
  const comeToRest = async () => {
    for (let scan = 0; scan < 3; scan++) {
      now += 25_000;
      await list();
    }
    now += 61_000;
    const last = await list();
    t.here(': > out/ignored');
    expect(await list()).toBe(last);
    await sleep(20);
  };
  for (const [step, path] of [
    [': > empty/inner/new', 'empty/inner/new'],
    ['echo "!x.log" >> empty/.gitignore', 'empty/x.log'],
    [': > .gitignore', 'out/ignored'],
  ]) {
    await comeToRest();
    t.here(step);
    expect(await list()).toContain(path);
  }

  // The scan at sleep is the last, so it asks git whatever the folders' times say.
  t.here('echo out/ > .gitignore');
  await comeToRest();
  const atRest = await list();
  expect(await untracked.list(repos, '', false)).not.toBe(atRest);
});

test('a .env file in the history is named until a rewrite takes it out', async () => {
  const t = twoRepos(`${START} echo A=1 > .env; git add -A; git commit -qm Env; git rm -q .env; git commit -qm Gone`);
  const search = async () => (await searchForEnvFiles(t.lidhopHome, t.repo, await readRepos(t.repo))).join();
  expect([await search(), await search()]).toEqual(Array(2).fill(expect.stringMatching(/^\.env: committed/)));
  t.here('echo B=1 > .env.local; git add -A; git commit -qm Local; git rm -q .env.local; git commit -qm Gone');
  expect(await search()).toMatch(/^\.env\.local.+ \.env: committed/);
  t.here('git reset -q --hard HEAD~4');
  expect(await search()).toBe('');
});
