import { expect, test } from 'vitest';
import { START, twoRepos } from '../helpers/two-repos.mjs';

const SIGNS = `ssh-keygen -q -t ed25519 -N '' -f ~/key; echo "user@example.test $(cat ~/key.pub)" > ~/signers
git config --global gpg.format ssh; git config --global gpg.ssh.allowedSignersFile ~/signers
git config user.signingKey ~/key; git config --global commit.gpgSign yes`;
const commit = (name) => `echo ${name} > ${name}.txt; git add -A; git commit -qm ${name};`;
const CONTENTS = 'git log --topo-order --format="%T %an %ae %ad %cn %cd %B" --date=raw';
const SIGNATURES = 'git log --topo-order --format="%G? %s"';

async function handedOff() {
  const t = twoRepos(`${START} ${SIGNS}`);
  Object.assign(await t.handOff(), { stepsIn: async () => ({ local: [], remote: [] }) });
  return t;
}

test('the agent’s commits are signed at home, merges too, with nothing else changed, and undo takes them off', async () => {
  const t = await handedOff();
  t.there(`git checkout -qb side; ${commit('side')} git checkout -q main
    echo x > x.txt; git add -A; git commit -q --author 'Zoë <z@example.test>' --cleanup=verbatim -m 'own' -m '# kept  '
    git merge -q --no-edit side; echo loose > loose.txt`);
  expect((await t.back({ commits: true })).notices).toEqual([
    'Signed 3 commits, so the ids differ from those in the sandbox.',
  ]);
  expect(t.here(SIGNATURES)).toBe("G Merge branch 'side'\nG side\nG own\nN Start\n");
  expect(t.here(CONTENTS)).toBe(t.there(CONTENTS));
  expect(t.here('git gc -q --prune=now; git fsck --no-dangling; git status --short')).toBe('?? loose.txt\n');
  await t.undo();
  expect(t.here(`${SIGNATURES}; git status --short`)).toBe('N Start\n');
});

test('commits that were pushed keep their ids, and those put on top of the user’s are signed', async () => {
  const t = await handedOff();
  const pushed = t.there(`${commit('pushed')} git update-ref refs/remotes/origin/agent/x HEAD; git rev-parse HEAD`);
  t.there(commit('later'));
  expect((await t.back({ commits: true })).notices[0]).toBe(
    'Lidhop did not sign 1 commit that the remote already has.',
  );
  expect(t.here(`${SIGNATURES}; git rev-parse HEAD^`)).toBe(`G later\nN pushed\nN Start\n${pushed}`);

  const both = await handedOff();
  both.here(commit('mine'));
  both.there(commit('theirs'));
  await both.back({ strategy: 'auto' });
  expect(both.here(SIGNATURES)).toBe('G theirs\nG mine\nN Start\n');
});

test('without the key, the commits come unsigned, with a command that signs them', async () => {
  const t = await handedOff();
  t.there(`${commit('one')} ${commit('two')} echo edit >> a.txt`);
  t.here('mv ~/key ~/away');
  const [notice] = (await t.back({ commits: true })).notices;
  expect(notice).toContain('The agent’s commits are not signed.');
  expect(t.here(SIGNATURES)).toBe('N two\nN one\nN Start\n');
  t.here(`mv ~/away ~/key; ${notice.split('To sign them: ')[1]}`);
  expect(t.here(`${SIGNATURES}; git status --short`)).toBe('G two\nG one\nN Start\n M a.txt\n');
});
