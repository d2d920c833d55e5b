import { describe, expect, onTestFinished, test } from 'vitest';
import { hasRelease, RELEASED_CLI } from '../../build/test-release.mjs';
import { guardedScene } from '../helpers/guarded.mjs';
import { gate, read, scene, until, usually } from '../helpers/index.mjs';
import { killGuard } from '../lab/host.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const startReleased = (s, ...args) => s.laptop.start('node', [RELEASED_CLI, ...args], { cwd: s.repo });
const released = async (s, ...args) => expect(await startReleased(s, ...args).done).toMatchObject({ code: 0 });

describe.runIf(hasRelease())('after an upgrade,', () => {
  test('a running sandbox comes home with its worktree, and is reused at once', async () => {
    const s = await scene({ files: { '.gitignore': '.claude/worktrees/\n' } });
    const first = gate();
    await s.finishedSession('claude', [
      {
        shell: 'git worktree add -q .claude/worktrees/feat; echo far | tee far.txt .claude/worktrees/feat/far.txt',
        hold: first.promise,
      },
      { say: 'One.' },
      { say: 'Two.' },
    ]);
    await released(s, 'handoff', '--yes');
    const { id, retry } = await s.json(['status']);
    first.open();
    expect([retry, (await s.json(['wait'])).summary]).toEqual([null, 'One.']);
    await s.json(['back']);
    expect([read(s.repo, 'far.txt'), read(s.repo, '.claude/worktrees/feat/far.txt')]).toEqual(['far\n', 'far\n']);
    expect(await s.handOffAndWait()).toMatchObject({ id, summary: 'Two.' });
  });

  test('a running sandbox takes this release’s commands, and goes on under this release after a restart', async () => {
    const s = await scene();
    s.model.scripts.default = [{ shell: 'touch one; sleep 300' }, { shell: 'echo far > far.txt' }, { say: 'One.' }];
    await released(s, 'run', 'claude', '--prompt', 'Do the task.', '--yes', '--deadline', '1h');
    const before = await s.json(['status']);
    const { id } = before;
    expect(Date.parse((await s.json(['extend', '--by', '1h'])).deadline) - Date.parse(before.deadline)).toBe(3_600_000);
    expect(await s.json(['send', '--prompt', 'Then the next.'])).toMatchObject({ agentState: 'working', queued: 1 });
    const inTranscript = ['-rq', 'touch one', `${s.host.sandboxFolder(id)}/box/agent`];
    await until(
      'the agent is at its first step',
      async () => (await s.laptop.start('grep', inTranscript).done).code === 0,
    );
    expect(s.host.stateOf(id).program).toBeUndefined();

    await s.host.restart();
    await s.json(['resume']);
    const after = await s.json(['wait']);
    expect(after).toMatchObject({ sessionId: before.sessionId, agentState: 'done', summary: 'One.', queued: 0 });
    expect(after.cost.tokensUsd).toBeGreaterThan(before.cost.tokensUsd);
    expect([s.host.stateOf(id).program, s.remoteRequests().at(-1).text]).toEqual([
      expect.stringContaining('keeper-'),
      expect.stringContaining('Then the next.'),
    ]);
    await s.json(['back']);
    expect(read(s.repo, 'far.txt')).toBe('far\n');
  });

  test.runIf(IS_THOROUGH)('the last return can still be undone, also after a later one', async () => {
    const s = await scene();
    s.model.scripts.default = [{ shell: 'echo theirs > README.md' }, { say: 'One.' }, { say: 'Two.' }];
    await released(s, 'run', 'claude', '--prompt', 'Do the task.', '--yes');
    await released(s, 'wait');
    await s.sh('echo mine > README.md');
    await released(s, 'back', '--theirs');
    await s.handOffAndWait();
    await s.json(['back']);
    const [, first] = await s.json(['history']);
    await s.json(['undo', '--to', first.id]);
    expect(read(s.repo, 'README.md')).toBe('mine\n');
  });

  test.each(usually('the guard', ['the guard', 'a handoff']))('an armed standby is taken up by %s', async (taker) => {
    const s = await guardedScene();
    await released(s, 'auto', 'on', '--yes');
    const guard = startReleased(s, 'guard');
    onTestFinished(() => killGuard(guard.child));
    await s.startProtected('claude');
    const { id } = s.standbyOf().spec;
    if (taker === 'a handoff')
      return expect(await s.json(['handoff', '--yes'])).toMatchObject({ id, state: 'running' });
    killGuard(guard.child);
    await guard.done;
    s.startGuard();
    await s.untilStandby('is rehearsed and armed', ({ rehearsal, ownership }) => rehearsal && ownership.armed);
    expect([s.host.sandboxIds(), s.remoteRequests()]).toEqual([[id], []]);
  });
});
