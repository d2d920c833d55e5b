import { join } from 'node:path';
import { expect, test } from 'vitest';
import { AGENTS, CLI, gate, has, read, scene, until } from '../helpers/index.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const FEAT = '.claude/worktrees/feat';

test.runIf(IS_THOROUGH)(
  'a session that enters a worktree in the sandbox comes home in it, and moves again from the main checkout',
  async () => {
    const s = await scene({ files: { 'a.txt': 'one\n', '.gitignore': '.claude/worktrees/\n' } });
    const worktree = join(s.repo, FEAT);
    const { id, sessionId } = await s.run([
      { tool: 'EnterWorktree', input: { name: 'feat' } },
      { shell: 'echo two > a.txt; git commit -qam Agent; echo loose > loose.txt' },
      { say: 'One.' },
      { shell: 'git branch --show-current > here.txt' },
      { say: 'Two.' },
      { shell: 'git rev-parse --git-dir > there.txt' },
      { say: 'Three.' },
    ]);
    await s.untilDone(id);
    expect(await s.json(['back'])).toMatchObject({
      home: true,
      warnings: [],
      worktrees: [FEAT],
      files: [`${FEAT}/a.txt`, `${FEAT}/loose.txt`].map((path) => ({ path })),
    });
    await s.json(['rm', id]);
    expect(await s.laptop.git(worktree, 'status', '-sb')).toBe('## worktree-feat\n?? loose.txt\n');
    await s.laptop.startAgent('claude', s.repo, 'Go on.', ['--resume', sessionId]).done;
    expect(read(worktree, 'here.txt')).toBe('worktree-feat\n');

    expect(await s.handOffAndWait()).toMatchObject({ repo: worktree, sessionId, summary: 'Three.' });
    expect(await s.json(['back'])).toMatchObject({
      home: true,
      files: [{ path: 'there.txt' }],
      localResumeCommand: null,
    });
    expect(read(worktree, 'there.txt')).toMatch(/\/worktrees\/feat\n$/);
    expect((await s.json(['history'])).map(({ kind, repo }) => [kind, repo])).toEqual([
      ['return', worktree],
      ['return', s.repo],
    ]);
  },
);

test.runIf(IS_THOROUGH)('`claude -w` moves in mid-task, with the tools that its command line denied', async () => {
  const s = await scene();
  const worktree = join(s.repo, FEAT);
  const flags = ['-w', 'feat', '--disallowedTools', 'Bash(git push:*),Bash(rm *)', '--permission-mode', 'acceptEdits'];
  const local = await s.startWorking(
    'claude',
    [{ shell: 'rm README.md' }, { shell: 'pwd > far.txt' }, { say: 'Done.' }],
    {
      cwd: worktree,
      start: () => s.laptop.startAgent('claude', s.repo, 'Do the task.', flags),
    },
  );
  const { sessionId } = await s.handOffAndWait();
  await local.done;
  expect(await s.json(['back'])).toMatchObject({
    home: true,
    files: [{ path: 'far.txt' }],
    resumeCommand: `claude --allowedTools Bash --disallowedTools 'Bash(git push:*),Bash(rm *)' --resume ${sessionId}`,
  });
  expect([read(worktree, 'far.txt'), has(worktree, 'README.md')]).toEqual([`${worktree}\n`, true]);

  s.model.scripts.again = [{ shell: 'rm README.md' }, { say: 'Tried again.' }];
  await s.handOffAndWait('--prompt', 'script:again');
  expect((await s.json(['back'])).files).toEqual([]);
});

test('what can’t be fetched is named, and the work is not home until that has come too', async () => {
  const s = await scene({ files: { 'a.txt': 'one\n', 'b.txt': 'one\n', '.gitignore': '.env\ndist/\n' } });
  await s.sh('echo uncommitted > b.txt');
  const work = `echo two | tee a.txt .env secret.txt; mkdir dist locked ../lib; echo in | tee dist/x locked/in.txt ../lib/new.txt; chmod 000 b.txt secret.txt locked`;
  const { id } = await s.run([{ shell: work }, { say: 'Done.' }]);
  await s.json(['wait']);
  // Meanwhile this computer's disk has damaged its own copy.
  await s.sh(
    `cd ${s.laptop.dataFolder}/stores/*; : > HEAD; chmod -R u+w .; truncate -s 40 objects/pack/*.pack; rm -rf objects/??`,
  );
  const left = [
    ...['locked', 'b.txt', 'secret.txt'].map((path) => ({ path, reason: 'unreadable' })),
    { path: '../lib/new.txt', reason: 'outside' },
  ];
  const back = (expected) => s.json(['back'], { expected });
  expect(await back(3)).toMatchObject({
    home: false,
    files: [{ path: '.env' }, { path: 'a.txt' }],
    leftInSandbox: left,
    ignoredInSandbox: ['dist/'],
  });
  const again = await s.lidhop(['back']);
  expect([again.code, again.stderr]).toEqual([
    3,
    expect.stringMatching(/can’t be read there: locked, b\.txt.*outside the repo: \.\.\/lib\/new\.txt/s),
  ]);
  expect(await s.json(['status'])).toMatchObject({ work: 'fetched', partlyHome: true, state: 'stopped' });
  expect((await s.lidhop(['ls'])).stdout).toContain('stopped (partly home)');
  expect([(await s.error(['rm'])).code, read(s.repo, 'b.txt')]).toEqual(['work_not_home', 'uncommitted\n']);

  await s.json(['cp', `${id}:../lib/new.txt`, '../copied.txt']);
  await s.inSandbox('chmod -R u+rX .; rm -r ../lib');
  expect((await s.error(['rm'])).message).toContain('changed since the return');
  expect(await back(0)).toMatchObject({
    home: true,
    files: [{ path: 'locked/in.txt' }, { path: 'secret.txt' }],
    localResumeCommand: null,
  });
  expect([read(s.repo, 'secret.txt'), read(s.repo, '../copied.txt')]).toEqual(['two\n', 'in\n']);
  await s.json(['rm']);
  expect((await s.lidhop(['undo'])).stdout).toMatch(/Put back 2 files(?!.*lidhop back).*lidhop undo --to/s);
});

test.runIf(IS_THOROUGH)(
  'after `back --offline` the work is still away, and the next return brings the rest into the same conversation',
  async () => {
    const s = await scene();
    const later = gate();
    const { id } = await s.run([
      { shell: 'echo 1 > a.txt' },
      { shell: 'echo 2 > a.txt; echo junk > .git/index', hold: later.promise },
      { say: 'Done.' },
    ]);
    await until('the first step has come here', async () => (await s.json(['back', '--dry-run'])).files.length > 0);
    s.host.mode = 'down';
    expect(await s.json(['back', '--offline', '--yes'])).toMatchObject({ applied: true, home: false });
    s.host.mode = 'up';
    expect((await s.error(['rm'])).code).toBe('work_not_home');
    expect(await s.json(['ls'])).toMatchObject([{ id, work: 'away', agentState: 'working' }]);
    later.open();
    await s.json(['wait']);
    expect(await s.json(['back'], { expected: 3 })).toMatchObject({
      files: [{ path: 'a.txt', change: 'modified' }],
      localResumeCommand: null,
      leftInSandbox: [{ path: '.git/index', reason: 'damaged' }],
    });
    expect(read(s.repo, 'a.txt')).toBe('2\n');
  },
);

for (const agent of AGENTS)
  test.runIf(IS_THOROUGH)(
    `a conversation that is begun in ${agent}’s own UI goes on there, and comes home with the first`,
    async () => {
      const s = await scene();
      const { sessionId } = await s.run([{ say: 'First answer.' }], [], agent);
      await s.json(['wait']);
      s.model.scripts.fresh = [{ say: 'Second answer.' }, { say: 'Third answer.' }];
      const terminal = await s.laptop.terminal(s.repo, ['node', CLI, 'attach']);
      // Until Claude Code's own UI opens, Lidhop shows its steps.
      if (agent === 'claude') await terminal.shows('bypass permissions');
      await terminal.shows('First answer.');
      await terminal.enter(agent === 'claude' ? '/clear' : '/new');
      await terminal.until('the screen is cleared', async () => !(await terminal.visible()).includes('First answer.'));
      await terminal.enter('Start afresh. script:fresh');
      await until('it has answered', async () => (await s.json(['status'])).summary === 'Second answer.');
      await terminal.close();
      await s.json(['stop']);
      await s.json(['send', '--prompt', 'And then?']);
      expect((await s.json(['wait'])).summary).toBe('Third answer.');

      const { resumeCommand, otherResumeCommands, localResumeCommand } = await s.json(['back']);
      const current = resumeCommand.split(' ').at(-1);
      expect([current === sessionId, otherResumeCommands, localResumeCommand]).toEqual([
        false,
        [expect.stringContaining(sessionId)],
        null,
      ]);
      expect((await s.resumeHere(agent, current)).text).toMatch(/Second answer.*Third answer/s);
      expect((await s.resumeHere(agent, sessionId)).text).toContain('First answer.');
    },
  );
