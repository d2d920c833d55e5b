import { join } from 'node:path';
import { expect, test } from 'vitest';
import { deepen } from '../../electron/checkpoint/deepen';
import { packCheckpoint } from '../../electron/checkpoint/pack';
import { boundaryAtHeads, withShallowBoundary } from '../../electron/checkpoint/shallow-boundary';
import { has, read, snapshot } from '../helpers/index.mjs';
import { GIT_VIEW, START, twoRepos } from '../helpers/two-repos.mjs';

const IGNORED = `${START} echo .claude/worktrees/ > .gitignore; mkdir .claude; echo {} > .claude/settings.json; git add -A; git commit -qm Ignore;`;
const FEAT = '.claude/worktrees/feat';
const ENTER = `git worktree add -q -b worktree-feat ${FEAT}; cd ${FEAT};`;
const WORK =
  'echo agent > a.txt; git commit -qam Agent; rm b.txt; echo staged > c.txt; git add c.txt; echo loose > d.txt';
const worktreesOf = (shell) => shell('git worktree list --porcelain | grep -E "^(branch|detached|prunable)" || true');

test.each([
  ['ignored', IGNORED],
  ['not ignored', START],
])(
  'a worktree that the agent made in a folder that is %s comes home linked, and undo takes it away',
  async (_, setup) => {
    const t = twoRepos(setup);
    const files = snapshot(t.repo);
    const branches = t.here('git branch');
    await t.handOff();
    t.there(`${ENTER} ${WORK}`);
    const view = t.there(`cd ${FEAT}; ${GIT_VIEW}`);

    const result = await t.back();
    expect([result.warnings, result.files.map(({ path, change }) => `${change} ${path.slice(FEAT.length)}`)]).toEqual([
      [],
      ['modified /a.txt', 'deleted /b.txt', 'added /c.txt', 'added /d.txt'],
    ]);
    const expectHome = () => {
      expect([snapshot(t.repo), t.here(`cd ${FEAT}; ${GIT_VIEW}`)]).toEqual([snapshot(t.sandboxRepo), view]);
      expect(worktreesOf(t.here)).toBe('branch refs/heads/main\nbranch refs/heads/worktree-feat\n');
      t.here('git fsck --no-dangling');
    };
    expectHome();

    const { entry } = await t.undo();
    expect([snapshot(t.repo), t.here('git branch'), has(t.repo, FEAT)]).toEqual([files, branches, false]);
    await t.undo(entry);
    expectHome();
  },
);

test('the agent’s worktree overwrites none of the user’s branches or folders', async () => {
  const t = twoRepos(
    `${IGNORED} git branch worktree-feat; git worktree add -q -b mine .claude/worktrees/mine; echo me > .claude/worktrees/mine/a.txt`,
  );
  await t.handOff();
  expect(has(t.sandboxRepo, '.claude/worktrees')).toBe(false);
  t.there(
    `git worktree add -q .claude/worktrees/mine -b other; echo agent | tee .claude/worktrees/mine/{a,new}.txt; git worktree add -q ${FEAT} worktree-feat; cd ${FEAT}; ${WORK}`,
  );
  const mine = snapshot(join(t.repo, '.claude/worktrees/mine'));
  const refs = t.here('git for-each-ref refs/heads');

  expect((await t.back()).notices.join()).toMatch(/feat is on no branch here.*stayed behind.*mine\/a\.txt/);
  expect([snapshot(join(t.repo, '.claude/worktrees/mine')), t.here('git for-each-ref refs/heads')]).toEqual([
    mine,
    refs,
  ]);
  expect(
    t.here(
      `git show refs/lidhop/calm-otter/withheld:.claude/worktrees/mine/new.txt; git -C ${FEAT} log -1 --format=%s`,
    ),
  ).toBe('agent\nAgent\n');
  await t.undo();
  expect(t.here('git for-each-ref refs/heads')).toBe(refs);
});

test('the user’s own worktree in the repo is linked in the sandbox too, as it comes, changes and goes', async () => {
  const t = twoRepos(`${START} git commit -q --allow-empty -m Second`);
  const { base } = await t.handOff({}, boundaryAtHeads);
  const { boundary } = t;
  expect(boundary).toEqual({ '': base.manifest.repos[0].head });
  const recent = 'git --no-optional-locks status --porcelain=v2 --branch -uall; git ls-files -s';
  for (const step of [`${ENTER} echo mine > a.txt`, 'git commit -q --allow-empty -m Third', `cd ${FEAT}; ${WORK}`]) {
    t.here(step);
    await t.handOff({}, () => boundary);
    expect([snapshot(t.sandboxRepo), t.there(`cd ${FEAT}; ${recent}`), worktreesOf(t.there)]).toEqual([
      snapshot(t.repo),
      t.here(`cd ${FEAT}; ${recent}`),
      worktreesOf(t.here),
    ]);
  }
  t.here(`git worktree remove -f ${FEAT}`);
  await t.handOff({}, () => boundary);
  expect([snapshot(t.sandboxRepo), worktreesOf(t.there)]).toEqual([snapshot(t.repo), 'branch refs/heads/main\n']);
});

test('a repo that is a linked worktree is one in the sandbox, before and after its history arrives, and when reused', async () => {
  const t = twoRepos(
    `git init -q ../main; cd ../main; ${START} git commit -q --allow-empty -m Second; echo private > .git/info/exclude; rmdir ../repo; git worktree add -q ../repo -b feature; cd ../repo; echo x > a.txt`,
  );
  const isLinked =
    '[ -f .git ] && [ "$(git rev-parse --git-dir)" != "$(git rev-parse --git-common-dir)" ]; touch private;';
  const { store, base } = await t.handOff({}, boundaryAtHeads);
  expect(t.there(`${isLinked} git status -s; git log --format=%s`)).toBe(' M a.txt\nSecond\n');
  const whole = { checkpoint: base.id, cut: {} };
  await t.keeper.received.receive(
    whole,
    { ...whole, cut: t.boundary },
    packCheckpoint(store, base, [withShallowBoundary(base, t.boundary)]),
  );
  await deepen(t.keeper.store, t.sandboxRepo, base, t.boundary);
  expect(t.there(GIT_VIEW)).toBe(t.here(GIT_VIEW));

  t.there('git commit -qam Agent');
  await t.back({ commits: true });
  expect(t.here('git log -1 --format=%s; git status -sb')).toBe('Agent\n## feature\n');
  t.reuse();
  await t.handOff();
  expect(t.there(`${isLinked} ${GIT_VIEW}`)).toBe(t.here(GIT_VIEW));
});

test('a worktree’s files come home even if the agent deleted the .git that it was linked to', async () => {
  const t = twoRepos(IGNORED);
  await t.handOff();
  t.there(`(${ENTER} ${WORK}); rm -rf .git`);
  await t.back();
  expect([snapshot(t.repo), t.leftovers.work]).toEqual([
    snapshot(t.sandboxRepo),
    [{ path: `${FEAT}/.git`, reason: 'damaged' }],
  ]);
});

test('the work in worktrees outside the repo comes home as commits, even once their folders are gone', async () => {
  const t = twoRepos(START);
  await t.handOff();
  t.there(
    `for name in clean dirty detached removed; do git worktree add -q --detach ../$name; done
    echo x | tee ../dirty/{a,new}.txt ../removed/a.txt; git -C ../detached commit -q --allow-empty -m Detached`,
  );
  await t.fetch();
  expect(t.leftovers.work).toEqual([]);
  t.there('git worktree remove -f ../removed; rm -r ../dirty');
  const { refs, notices } = await t.back();
  const [detached, dirty] = ['detached', 'dirty'].map((name) => `refs/lidhop/calm-otter/outside-worktrees/${name}`);
  expect([refs, notices]).toEqual([[detached, dirty], [expect.stringContaining(dirty)]]);
  expect(t.here(`git log -1 --format=%s ${detached}; git show ${dirty}:a.txt ${dirty}:new.txt`)).toBe(
    'Detached\nx\nx\n',
  );
});

test('a reused sandbox has no trace of a worktree that went home', async () => {
  const t = twoRepos(IGNORED);
  await t.handOff();
  t.there(`${ENTER} ${WORK}`);
  await t.back();
  t.here(`git worktree remove -f ${FEAT}; git branch -qD worktree-feat`);
  t.reuse();
  await t.handOff();
  expect(snapshot(t.sandboxRepo)).toEqual(snapshot(t.repo));
  t.there(`${ENTER} echo again > a.txt`);
  await t.back();
  expect(read(t.repo, FEAT, 'a.txt')).toBe('again\n');
});
