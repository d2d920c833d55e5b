import { expect, test, vi } from 'vitest';
import { snapshot } from '../helpers/index.mjs';
import { GIT_VIEW, START, twoRepos } from '../helpers/two-repos.mjs';

const UPSTREAM =
  'git init -q ../up; (cd ../up; mkdir in out; for n in 1 2 3; do echo $n | tee a.txt in/x out/y >/dev/null; git add -A; git commit -qm $n; done; git config uploadpack.allowFilter true);';
const CONFLICT = `${START} git checkout -qb side; echo side > a.txt; git commit -qam Side; echo more > m.txt; git add m.txt; git commit -qm More; git checkout -q main; echo main > a.txt; git commit -qam Main;`;
const UPPER =
  "git config filter.upper.clean 'tr a-z A-Z'; git config filter.upper.smudge 'tr A-Z a-z'; git config filter.upper.required true; echo '*.up filter=upper' > .gitattributes;";

/** Each kind of repo, and optionally what the agent then does in it. */
const KINDS = {
  'partly staged files, renames and deletions': [
    `${START} echo c > c; echo d > d; git add .; git commit -qm More; echo s > a.txt; git add a.txt; echo u >> a.txt; git mv b.txt moved.txt; git rm -q c; rm d`,
  ],
  'intent to add, next to an empty staged file': [
    `${START} echo x > intended; git add -N intended; touch empty; git add empty`,
  ],
  'skip-worktree and assume-unchanged': [
    `${START} git update-index --skip-worktree a.txt; git update-index --assume-unchanged b.txt; echo hidden | tee a.txt b.txt`,
    'echo agent >> a.txt',
  ],
  'force-added ignored files': [
    `${START} echo '*.log' > .gitignore; echo x > kept.log; git add -f kept.log`,
    'echo more >> kept.log',
  ],
  'binary, empty and executable files': [
    `${START} head -c 1200000 /dev/urandom > blob; touch empty; chmod +x a.txt`,
    'head -c 100 /dev/urandom >> blob; chmod -x a.txt; chmod +x empty; : > b.txt',
  ],
  symlinks: [
    `${START} ln -s a.txt relative; ln -s nowhere dangling; ln -s /etc outside; git add outside`,
    'ln -sfn ../.. relative; rm dangling; echo file > dangling; rm b.txt; ln -s /etc/passwd b.txt',
  ],
  'files and folders that swap': [
    `${START} mkdir d e l; echo 1 | tee d/x e/x l/x; git add .; git commit -qm More; rm -r a.txt d l; mkdir a.txt; echo in > a.txt/x; echo file > d; ln -s e l`,
    'rm -r a.txt d e; echo back > a.txt; mkdir -p d/deep; echo 2 > d/deep/y; ln -s d e',
  ],
  'CRLF under autocrlf': [
    `${START} git config core.autocrlf true; printf 'a\\r\\nb\\r\\n' > crlf; printf 'a\\r\\nb\\nc\\r' > mixed; git add crlf; git commit -qm CRLF`,
    "printf 'c\\r\\n' >> crlf; printf '\\n' >> mixed",
  ],
  'line endings by attribute': [
    `${START} printf '* text=auto\\n*.bat eol=crlf\\n' > .gitattributes; printf 'x\\r\\n' | tee run.bat plain; git add .; git commit -qm Attributes`,
    "printf 'y\\r\\n' >> run.bat",
  ],
  'clean and smudge filters': [
    `${START} ${UPPER} echo quiet | tee same.up edited.up; git add .; git commit -qm Filter; echo louder > edited.up`,
    'echo again >> edited.up',
  ],
  'LFS, with no git-lfs at the other end': [
    `${START} git lfs install --local >/dev/null; git lfs track '*.psd' >/dev/null; head -c 5000 /dev/urandom > art.psd; git add .; git commit -qm Art`,
    'rm art.psd; git checkout -q art.psd; cp art.psd copy.bin',
  ],
  'awkward names': [
    `${START} for n in 'a b' "it's" '"q"' $'new\\nline' $'tab\\t' -rf '$(x);&|*' 'back\\slash' ':(glob)x' '日本語🙂' $'e\\xcc\\x81' $'\\xc3\\xa9' $'latin\\xe9'; do mkdir -- "$n.d"; echo 1 | tee -- "$n" "$n.d/$n" >/dev/null; done; git add -- ./*.d`,
    'for f in ./*; do [ -d "$f" ] || echo 2 >> "$f"; done; echo 3 > $\'made\\n\\xff\'',
  ],
  'a detached HEAD': [`${START} git checkout -q --detach; git commit -q --allow-empty -m Loose`],
  'a linked worktree': [
    `git init -q ../main; cd ../main; ${START} rmdir ../repo; git worktree add -q ../repo -b feature; cd ../repo; echo x > a.txt; git add a.txt`,
  ],
  'a clone that is ahead of its upstream': [
    `${UPSTREAM} git clone -q ../up .; git tag -am v1 v1; git commit -q --allow-empty -m Ahead`,
  ],
  'a shallow clone': [`${UPSTREAM} git clone -q --depth 1 file://$PWD/../up .; echo x > new`],
  'a partial clone': [`${UPSTREAM} git clone -q --filter=blob:none file://$PWD/../up .; echo x > a.txt`],
  'a sparse checkout': [
    `${UPSTREAM} git clone -q --sparse ../up .; git sparse-checkout set --sparse-index in; echo x > in/x`,
  ],
  'a sparse, partial clone': [
    `${UPSTREAM} git clone -q --sparse --filter=blob:none file://$PWD/../up .; git sparse-checkout set in; mv ../up ../gone`,
    'echo agent > in/x',
  ],
  'a submodule with an unpushed commit and dirty files': [
    `${UPSTREAM} ${START} git submodule -q add ../up sub; git commit -qm Sub; cd sub; git commit -q --allow-empty -m Unpushed; echo dirty > a.txt; echo new > new`,
    'cd sub; echo agent > in/x; git commit -qam Agent; echo more > more',
  ],
  'a submodule that is not checked out': [
    `${UPSTREAM} ${START} git submodule -q add ../up sub; git commit -qm Sub; git submodule -q deinit sub`,
  ],
  'nested repos, one with no commit': [
    `${START} git init -q fresh; echo x > fresh/x; mkdir tool; cd tool; ${START} echo dirty > a.txt`,
    'echo agent | tee fresh/y tool/b.txt',
  ],
  'SHA-256': [`git init -q --object-format=sha256; ${START} echo x > a.txt; git add a.txt`],
  'a merge under way': [
    `${CONFLICT} git merge side >/dev/null || true`,
    'echo both > a.txt; git commit -qam Merged; [ $(git log -1 --format=%p | wc -w) = 2 ]',
    /^The merge was ended in the sandbox, and is still under way here/,
  ],
  'a rebase under way': [
    `${CONFLICT} git checkout -q side; git rebase main >/dev/null 2>&1 || true`,
    'echo both > a.txt; git add a.txt; GIT_EDITOR=true git rebase --continue; [ -f m.txt ]',
    /^The rebase was ended in the sandbox/,
  ],
  'an agent that amends, rebases, switches branch and collects garbage': [
    CONFLICT,
    'git commit -q --amend -m Amended; git checkout -q side; git rebase -q -X theirs main; git reflog expire --expire=now --all; git gc -q --prune=now',
  ],
  'an agent that ignores files which it was given': [
    `${START} echo mine > notes.txt`,
    'echo notes.txt > .gitignore; echo more >> notes.txt',
  ],
  'an agent that deletes .git': [START, 'rm -rf .git; echo still > a.txt'],
};

test.each(Object.entries(KINDS))(
  '%s',
  async (_name, [setup, work = 'echo agent > agent.txt; git add agent.txt; git commit -qm Agent', notice]) => {
    const t = twoRepos(setup);
    const files = snapshot(t.repo);
    const view = t.here(GIT_VIEW);
    await t.handOff();
    expect([snapshot(t.sandboxRepo), t.there(GIT_VIEW)]).toEqual([files, view]);
    expect([snapshot(t.repo), t.here(GIT_VIEW)]).toEqual([files, view]);

    t.there(work);
    const staged = t.here('git ls-files -s -v; git rev-parse HEAD');
    expect(await t.back()).toMatchObject({
      applied: true,
      conflicts: [],
      notices: notice ? [expect.stringMatching(notice)] : [],
    });
    expect([snapshot(t.repo), t.here('git ls-files -s -v; git rev-parse HEAD')]).toEqual([
      snapshot(t.sandboxRepo),
      staged,
    ]);
    expect(snapshot(t.repo)).not.toEqual(files);
    t.here('git fsck --no-dangling');

    await t.undo();
    expect(snapshot(t.repo)).toEqual(files);
  },
);

test('global and per-repo excludes stay behind, and hold in the sandbox', async () => {
  const t = twoRepos(
    `${START} mkdir -p ~/.config/git; printf '\\xef\\xbb\\xbf*.swp\\r\\n' > ~/.config/git/ignore; echo private > .git/info/exclude; touch x.swp private`,
  );
  await t.handOff();
  expect(Object.keys(snapshot(t.sandboxRepo))).toEqual(['a.txt', 'b.txt']);
  expect(t.there('touch y.swp private; git status -s')).toBe('');
});

test('a handoff runs no hook or filter, and sends no stash, credential or command', async () => {
  const t =
    twoRepos(`${START} echo stashed-secret > a.txt; git stash -q; echo x > b.txt; echo '* filter=spy' > .gitattributes
    git remote add origin https://me:token@example.test/r.git; git config alias.x '!id'
    git config filter.spy.clean 'touch ~/ran; cat'; printf '#!/bin/sh\\ntouch ~/ran\\n' > ~/spy; chmod +x ~/spy; git config core.fsmonitor ~/spy
    for h in post-index-change reference-transaction; do cp ~/spy .git/hooks/$h; done`);
  await t.handOff();
  expect(t.here('ls ~')).toBe('repo\nspy\n');
  expect(t.there('git cat-file --batch-all-objects --batch; cat .git/config')).not.toMatch(
    /stashed-secret|token|alias|touch|fsmonitor/,
  );
});

test('a repo that the agent creates comes home with its history and without its settings', async () => {
  const t = twoRepos(START);
  await t.handOff();
  t.there(
    "git init -q app; cd app; echo x > x; git add x; git -c user.name=A -c user.email=a@example.test commit -qm Scaffold; git config core.fsmonitor 'false'",
  );
  await t.back();
  expect(t.here('cd app; git log --format=%s; git status -s; git config core.fsmonitor || echo unset')).toBe(
    'Scaffold\nunset\n',
  );
  await t.undo();
  expect(t.here('ls')).toBe('a.txt\nb.txt\n');
});

test('nested repos of mixed object formats are refused, with the cause', async () => {
  const t = twoRepos(`${START} git init -q --object-format=sha256 odd`);
  await expect(t.handOff()).rejects.toMatchObject({
    code: 'unsupported_repo',
    message: expect.stringContaining('odd'),
  });
});

test.each([
  ['edits', 'echo mine > b.txt'],
  ['stages', 'git add new.txt'],
  ['commits', 'git add .; git commit -qm Mine'],
  ['switches branch', 'git checkout -qb elsewhere'],
])('when the user %s meanwhile, nothing is applied until they merge', async (_name, meanwhile) => {
  const t = twoRepos(`${START} echo new > new.txt; git branch lidhop`);
  await t.handOff();
  t.there('echo theirs > a.txt');
  t.here(meanwhile);
  const files = snapshot(t.repo);
  const index = t.here('git ls-files -s');
  const { applied, branch } = await t.back();
  expect([applied, snapshot(t.repo), t.here(`git show ${branch}:a.txt`)]).toEqual([false, files, 'theirs\n']);
  await t.apply({ strategy: 'merge' });
  expect([snapshot(t.repo), t.here('git ls-files -s')]).toEqual([{ ...files, 'a.txt': 'file theirs\n' }, index]);
});

test('an edit made during the return is kept, and named', async () => {
  const t = twoRepos(`${START} echo c > c.txt; chmod 600 c.txt`);
  await t.handOff();
  t.there('echo theirs | tee a.txt c.txt new.txt; rm b.txt');
  const { conflicts } = await t.back({ meanwhile: () => t.here('echo mine | tee a.txt b.txt new.txt') });
  expect(conflicts).toEqual(['a.txt', 'b.txt', 'new.txt']);
  expect(t.here('cat a.txt b.txt new.txt c.txt; stat -c %a c.txt')).toBe('mine\nmine\nmine\ntheirs\n600\n');
});

test('a folder that still holds an ignored file is not replaced by a file', async () => {
  const t = twoRepos(`${START} mkdir d; echo d/precious > .gitignore; echo 1 | tee d/x d/precious`);
  await t.handOff();
  t.there('rm -r d; echo file > d');
  expect((await t.back()).conflicts).toEqual(['d']);
  expect(t.here('cat d/precious')).toBe('1\n');
});

test('an undo that is blocked by a folder can be finished later', async () => {
  const t = twoRepos(`${START} echo precious > notes`);
  await t.handOff();
  t.there('rm notes');
  await t.back();
  t.here('mkdir notes; echo new > notes/x');
  expect((await t.undo()).warnings.join()).toContain('in the way of notes');
  t.here('mv notes elsewhere');
  await t.undo();
  expect(t.here('cat notes elsewhere/x')).toBe('precious\nnew\n');
});

test('the agent commits under the user’s name when that comes from variables', async () => {
  const t = twoRepos(`${START} : > ~/.gitconfig`);
  vi.stubEnv('GIT_AUTHOR_NAME', 'From Variables');
  vi.stubEnv('GIT_AUTHOR_EMAIL', 'variables@example.test');
  await t.handOff();
  expect(t.there('git commit -q --allow-empty -m Agent; git log -1 --format="%an %ae"')).toBe(
    'From Variables variables@example.test\n',
  );
});
