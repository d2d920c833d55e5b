// The strategy "auto", which `--auto-return`, the window and a following terminal use.
import { describe, expect, test } from 'vitest';
import { GIT_VIEW, START, twoRepos } from '../helpers/two-repos.mjs';

const AUTO = { strategy: 'auto' };
const commit = (message, date = '2026-01-01T00:00:00Z') =>
  `git add -A; GIT_COMMITTER_DATE=${date} git -c user.name=Agent -c user.email=a@example.test commit -qm '${message}';`;
const LATER = '2026-01-02T00:00:00Z';

/** `agentHere` and `agentThere` run a command as an agent's step, which its conversation then shows. */
async function handedOff(setup = START) {
  const t = twoRepos(setup);
  const steps = { local: [], remote: [] };
  Object.assign(await t.handOff(), { stepsIn: async () => steps });
  const step = (end, run) => (input) => {
    const startedAt = Date.now();
    run(input);
    steps[end].push({ input, startedAt, endedAt: Date.now() });
  };
  const [agentHere, agentThere] = [step('local', t.here), step('remote', t.there)];
  const onBothSides = (input) => [agentHere, agentThere].forEach((run) => run(input));
  return Object.assign(t, { agentHere, agentThere, onBothSides });
}

describe('a step that ran on both sides', () => {
  test('leaves its result once, beside the user’s edits, and can be undone', async () => {
    const t = await handedOff(`seq -f 'line %g' 9 > long.txt; echo 'x = 1' > sed.txt; ${START}`);
    t.onBothSides('echo same > same.txt');
    t.onBothSides('echo appended >> a.txt; echo appended >> long.txt');
    t.onBothSides('echo draft > new.txt');
    t.onBothSides('sed -i s/1/2/ sed.txt');
    t.onBothSides('pwd > where.txt');
    t.agentThere('echo more >> a.txt; echo more >> long.txt; sed -i s/draft/final/ new.txt; sed -i s/2/3/ sed.txt');
    t.here('sed -i 1s/.*/mine/ long.txt; echo mine > b.txt');
    const before = t.here('tail -n+1 *.txt');

    expect(await t.back(AUTO)).toMatchObject({ conflicts: [], warnings: [] });
    expect(t.here('cat same.txt a.txt new.txt sed.txt b.txt; sed -n "1p;9,\\$p" long.txt; cat where.txt')).toBe(
      `same\none\nappended\nmore\nfinal\nx = 3\nmine\nmine\nline 9\nappended\nmore\n${t.sandboxRepo}\n`,
    );
    await t.undo();
    expect(t.here('tail -n+1 *.txt')).toBe(before);
  });

  test('is known by the sandbox’s commits, even if the file is binary or was deleted there afterwards', async () => {
    const t = await handedOff();
    const make = 'printf "\\0v1" > image.bin; echo scratch >> b.txt;';
    t.here(make);
    t.there(`${make} ${commit('First')} printf "\\0v2" > image.bin; rm b.txt`);
    expect((await t.back(AUTO)).conflicts).toEqual([]);
    expect(t.here('cat image.bin; ls')).toBe('\0v2a.txt\nimage.bin\n');
  });

  test('never stands for an edit of the user’s', async () => {
    const t = await handedOff(`echo 'x = 10' > x.txt; printf 'keep\\ndrop\\n' > d.txt; ${START}`);
    t.here('echo mine >> a.txt');
    t.onBothSides('echo step >> a.txt; echo step >> b.txt');
    t.agentThere('echo more >> a.txt; echo more >> b.txt; echo theirs > new.txt');
    t.agentThere('sed -i "s/x = 10/x = 1 + y/" x.txt; sed -i s/drop/dropped/ d.txt');
    t.here('echo mine >> b.txt; echo mine > new.txt; echo "x = 1" > x.txt; echo keep > d.txt');
    expect((await t.back(AUTO)).conflicts).toEqual(['a.txt', 'b.txt', 'd.txt', 'new.txt', 'x.txt']);
  });
});

describe('the agent’s commits', () => {
  const STATE = 'git log --format=%s; git status --porcelain';

  test('stand for the same ones here', async () => {
    const t = await handedOff();
    t.here(`echo step >> a.txt; ${commit('Step')} echo mine >> b.txt; git add b.txt`);
    t.there(`echo step >> a.txt; ${commit('Step', LATER)} echo more >> a.txt; ${commit('More')} echo last >> a.txt`);
    const before = t.here(GIT_VIEW);
    expect(await t.back(AUTO)).toMatchObject({ conflicts: [], notices: [] });
    expect(t.here(`${STATE}; cat a.txt`)).toBe('More\nStep\nStart\n M a.txt\nM  b.txt\none\nstep\nmore\nlast\n');
    expect(t.here('git rev-parse HEAD')).toBe(t.there('git rev-parse HEAD'));
    await t.undo();
    expect(t.here(GIT_VIEW)).toBe(before);
  });

  test('go on top of the user’s, whose staged work stays staged', async () => {
    const t = await handedOff(`seq 9 > long.txt; ${START}`);
    t.here(`sed -i 1s/.*/mine/ long.txt; echo mine > mine.txt; rm b.txt; ${commit('Mine')}`);
    t.here('sed -i 5s/.*/staged/ long.txt; git add long.txt; echo loose > loose.txt');
    t.there(`echo 10 >> long.txt; ${commit('One')} git mv a.txt c.txt; ${commit('Two')} echo open >> c.txt`);
    const before = t.here(GIT_VIEW);
    expect(await t.back(AUTO)).toMatchObject({ conflicts: [], notices: [] });
    expect(t.here(STATE)).toBe('Two\nOne\nMine\nStart\n M c.txt\nM  long.txt\n?? loose.txt\n');
    expect(t.here('git diff --cached -U0 | tail -2; git log -1 --format=%an; git fsck --no-dangling')).toBe(
      '-5\n+staged\nAgent\n',
    );
    await t.undo();
    expect(t.here(GIT_VIEW)).toBe(before);
  });

  test('never take a pushed commit off the branch', async () => {
    const t = await handedOff();
    t.here(`echo step >> a.txt; ${commit('Step')} git update-ref refs/remotes/origin/main HEAD`);
    t.there(`echo step >> a.txt; ${commit('Step', LATER)} echo more >> a.txt; ${commit('More')}`);
    await t.back(AUTO);
    expect(t.here(STATE)).toBe('More\nStep\nStart\n');
    expect(t.here('git rev-parse HEAD^')).toBe(t.here('git rev-parse origin/main'));
  });

  test('are not put on another branch without a yes', async () => {
    const t = await handedOff();
    t.here('git checkout -qb other');
    t.there(`echo step >> a.txt; ${commit('Step')}`);
    expect((await t.back(AUTO)).warnings).toEqual(['The work began on main, and the repo here is now on other.']);
    expect(t.here(STATE)).toBe('Start\n M a.txt\n');
  });
});
