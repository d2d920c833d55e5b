import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { has, read, scene, snapshot, until, writeFiles } from '../helpers/index.mjs';
import { CLI } from '../lab/laptop.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const FILES = { 'a.txt': 'one\n', 'b.txt': 'b\n', 'pic.bin': '\0old' };

/** A sandbox in which the agent has finished, and `script` has then run. */
async function sandboxAfter(script, files = FILES) {
  const s = await scene({ files });
  const { id, sessionId } = await s.run([{ say: 'Done.' }]);
  await s.untilDone(id);
  const { code, stderr } = await s.inSandbox(`set -e; ${script}`);
  expect([code, stderr]).toEqual([0, expect.any(String)]);
  return { ...s, id, sessionId };
}

test('the agent’s commits come as uncommitted changes and a ref; --commits keeps them as commits; --resume reopens the agent', async () => {
  const s = await sandboxAfter(
    'echo two >> a.txt; git commit -qam "By the agent"; git branch idea; echo staged > c.txt; git add c.txt; echo loose > d.txt',
  );
  const head = await s.git('rev-parse', 'HEAD');
  const before = snapshot(s.repo);
  expect((await s.json(['back'])).refs).toEqual([`refs/lidhop/${s.id}/head`, `refs/lidhop/${s.id}/heads/idea`]);
  expect([await s.git('rev-parse', 'HEAD'), await s.git('status', '-s')]).toEqual([
    head,
    ' M a.txt\n?? c.txt\n?? d.txt\n',
  ]);
  expect(await s.git('log', '-1', '--format=%s by %an', `refs/lidhop/${s.id}/head`)).toBe('By the agent by Lab User\n');

  await s.json(['undo']);
  await s.json(['back', '--commits']);
  expect([await s.git('log', '--format=%s'), await s.git('status', '-sb')]).toEqual([
    'By the agent\nStart\n',
    '## main\nA  c.txt\n?? d.txt\n',
  ]);
  await s.json(['undo']);
  expect([await s.git('rev-parse', 'HEAD'), await s.git('status', '-s'), snapshot(s.repo)]).toEqual([head, '', before]);
  await s.git('fsck', '--strict');

  const terminal = await s.laptop.terminal(s.repo, ['node', CLI, 'back', '--resume']);
  await terminal.shows('Claude Code v');
  await terminal.shows('Do the task.');
});

test('conflicts are named and exit with 3; --theirs takes the sandbox’s side; undo loses no later edit', async () => {
  const s = await sandboxAfter("echo theirs > a.txt; rm b.txt; printf '\\0theirs' > pic.bin");
  writeFiles(s.repo, { 'a.txt': 'mine\n', 'b.txt': 'edited\n', 'pic.bin': '\0mine', 'only-mine.txt': 'x' });
  const before = snapshot(s.repo);

  expect(await s.json(['back', '--merge'], { expected: 3 })).toMatchObject({
    applied: true,
    conflicts: ['a.txt', 'b.txt', 'pic.bin'],
    branch: `lidhop/${s.id}`,
  });
  expect(snapshot(s.repo)).toEqual({
    ...before,
    'a.txt': 'file <<<<<<< laptop\nmine\n=======\ntheirs\n>>>>>>> sandbox\n',
  });
  await s.json(['undo']);
  await s.json(['back', '--theirs']);
  expect(snapshot(s.repo)).toEqual({ 'a.txt': 'file theirs\n', 'pic.bin': 'file \0theirs', 'only-mine.txt': 'file x' });

  writeFiles(s.repo, { 'a.txt': 'later\n' });
  await s.sh('git reflog expire --expire=now --all; git gc -q --prune=now');
  expect((await s.error(['undo'])).code).toBe('needs_confirmation');
  await s.json(['undo', '--yes']);
  expect(snapshot(s.repo)).toEqual(before);
  await s.json(['undo']);
  expect(read(s.repo, 'a.txt')).toBe('later\n');
  expect((await s.json(['history'])).map(({ kind, sandbox, files }) => [kind, sandbox, files.length])).toEqual(
    ['undo', 'undo', 'return', 'undo', 'return'].map((kind, position) => [kind, s.id, position < 3 ? 3 : 1]),
  );
  // Though the first return left a branch with its name.
  expect((await s.json(['handoff', '--yes'])).id).toBe(s.id);
});

test.runIf(IS_THOROUGH)(
  '--dry-run leaves the agent working, and --keep leaves the sandbox up with its agent ended',
  async () => {
    const s = await scene();
    const { id } = await s.run([{ shell: 'echo half > half.txt; sleep 300' }]);
    await until('the agent is in mid-task', () => has(s.host.sandboxFolder(id), 'box/repo/half.txt'));
    expect(await s.json(['back', '--dry-run'])).toMatchObject({
      applied: false,
      wouldApply: true,
      files: [{ path: 'half.txt', change: 'added' }],
    });
    expect([has(s.repo, 'half.txt'), (await s.json(['status'])).agentState]).toEqual([false, 'working']);

    await s.json(['back', '--keep']);
    expect(await s.json(['status'])).toMatchObject({ state: 'running', agentState: 'interrupted', work: 'home' });
    expect((await s.error(['send', '--prompt', 'More.'])).code).toBe('wrong_state');
    expect((await s.json(['back'])).files).toEqual([]);
    await s.json(['rm']);
    expect(s.host.sandboxIds()).toEqual([]);
  },
);

test.runIf(IS_THOROUGH)('an agent that has the session open here is ended first, after asking', async () => {
  const s = await scene();
  await s.finishedSession('claude', [{ say: 'Said far away.' }]);
  const { sessionId } = await s.handOffAndFinish();
  const terminal = await s.laptop.terminal(s.repo, ['claude', '--resume', sessionId]);
  await terminal.shows('Ready.');
  await until('it has recorded itself', async () =>
    (await s.json(['back', '--dry-run'])).warnings.join().includes('open here'),
  );
  expect((await s.error(['back'])).code).toBe('needs_confirmation');

  expect((await s.json(['back', '--yes'])).localResumeCommand).toBe(null);
  await terminal.shows('[exit ');
  expect((await s.resumeHere('claude', sessionId)).text).toContain('Said far away.');
});

test('files that run code here, and a wiped repo, are called out before anything is applied', async () => {
  const s = await sandboxAfter('rm -rf ./* .git; mkdir .vscode; echo {} > .vscode/tasks.json; echo x > .envrc');
  const before = snapshot(s.repo);
  const refused = await s.lidhop(['back']);
  expect([refused.code, refused.stderr]).toEqual([
    1,
    expect.stringMatching(
      /run code on this computer: \.envrc, \.vscode\/tasks\.json.*deleted 3 of the repo’s 3 files/s,
    ),
  ]);
  expect(snapshot(s.repo)).toEqual(before);

  await s.json(['back', '--yes']);
  expect(Object.keys(snapshot(s.repo))).toEqual(['.envrc', '.vscode/tasks.json']);
  await s.json(['undo']);
  expect(snapshot(s.repo)).toEqual(before);
});

test.runIf(IS_THOROUGH)('the user may rewrite history, collect garbage and move the folder meanwhile', async () => {
  const s = await sandboxAfter(
    'echo two >> a.txt; git commit -qam Agent; git checkout -qb other; git commit -q --amend -m Amended; git gc -q --prune=now',
  );
  await s.sh(
    'git checkout -q --orphan fresh; echo c > c.txt; git add c.txt; git commit -qm Unrelated; git branch -qD main; git reflog expire --expire=now --all; git gc -q --prune=now',
  );
  const moved = join(s.laptop.home, 'moved here');
  renameSync(s.repo, moved);

  const { branch } = await s.laptop.json(moved, ['back'], { expected: 3 });
  expect(await s.laptop.git(moved, 'log', '--format=%s', `${branch}~`)).toBe('Amended\nStart\n');
  await s.laptop.json(moved, ['back', '--merge']);
  expect([read(moved, 'a.txt'), read(moved, 'c.txt')]).toEqual(['one\ntwo\n', 'c\n']);
  expect((await s.resumeHere('claude', s.sessionId, { cwd: moved })).text).toContain('Done.');
  await s.laptop.git(moved, 'fsck', '--strict');
});
