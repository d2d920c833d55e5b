import { readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
import { AGENTS, gate, has, read, scene, testUsually, transcriptPath, until, writeFiles } from '../helpers/index.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const PICKER = { claude: ['claude', '--resume'], codex: ['codex', 'resume'] };

async function terminalOf(s, command) {
  const terminal = await s.laptop.terminal(s.repo, command);
  onTestFinished(terminal.close);
  return terminal;
}

describe.each(AGENTS)('%s', (agent) => {
  const flagsFor = (folder) =>
    agent === 'claude'
      ? ['--add-dir', folder, '--dangerously-skip-permissions', '--model', 'opus']
      : ['--add-dir', folder, '-s', 'danger-full-access', '-a', 'never'];

  testUsually('codex', agent)(
    'steps that ran on both sides come home once, as one conversation that reopens as it was',
    async () => {
      const s = await guardedScene({ lease: '8s', flags: ['--auto-return'] });
      const settings = JSON.parse(read(s.laptop.home, '.claude/settings.json'));
      writeFiles(s.laptop.home, {
        '.claude/settings.json': JSON.stringify({ ...settings, skipDangerousModePermissionPrompt: true }),
      });
      const lib = await s.laptop.makeRepo('lib');
      const moved = gate();
      s.model.scripts.default = [
        { shell: 'echo one > log.txt' },
        {
          shell:
            'echo two >> log.txt; git add log.txt; git commit -qm Two; echo "on $((1 + 1))${LIDHOP_SANDBOX:-laptop}"',
          hold: s.next.promise,
        },
        { shell: 'echo three >> log.txt; git commit -qam Three', hold: moved.promise },
        { say: 'All done.' },
        { say: 'Glad to be back.' },
      ];
      const guard = s.startGuard();
      // Claude Code refuses to skip permissions as root without this.
      await terminalOf(s, ['env', 'IS_SANDBOX=1', agent, ...flagsFor(lib), 'My own task']);
      await until('the standby is armed', () => s.standbyOf()?.ownership.armed && s.standbyHas('log.txt'));
      const agentHome = join(s.host.sandboxFolder(s.standbyOf().spec.id), 'box/agent');
      const hasStep = async () =>
        (await s.laptop.start('grep', ['-rqE', 'tool_result|function_call_output', agentHome]).done).code === 0;
      await until('the standby has the conversation so far', hasStep);
      const { id, sessionId } = s.standbyOf().spec;

      s.host.mode = 'down';
      s.host.cutLinks();
      s.next.open();
      await until('the step has run here', () => read(transcriptPath(s.laptop, sessionId)).includes('on 2laptop'));
      writeFiles(s.repo, { 'README.md': 'Edited on the train.\n' });
      await s.untilStandby('has taken over', ({ ownership }) => ownership.owner === 'sandbox');
      moved.open();
      await s.untilDone(id);
      s.host.mode = 'up';
      await guard.says(/the work is home.*2 commits.*To go on: /);
      expect(await s.sh('cat log.txt; git log --format=%s; git status --porcelain')).toBe(
        'one\ntwo\nthree\nThree\nTwo\nStart\n M README.md\n',
      );

      const [session] = (await s.json(['back'])).sessions;
      expect(session).toMatchObject({ sessionId, localResumeCommand: null, wasInterrupted: false });
      expect(session.resumeCommand).toContain(`--add-dir ${lib}`);
      const picker = await terminalOf(s, PICKER[agent]);
      await picker.shows('My own task');
      expect((await picker.screen()).match(/My own task|Lidhop/g)).toHaveLength(1);

      const reopened = await terminalOf(s, ['bash', '-c', `IS_SANDBOX=1 ${session.resumeCommand}`]);
      await reopened.shows('All done.');
      await reopened.shows('This session has moved');
      if (agent === 'claude') await reopened.shows('bypass permissions on');
      await reopened.enter('And now?');
      await reopened.shows('Glad to be back.');
      expect(await reopened.screen()).not.toMatch(/back home|on 2laptop/);
      const { text } = s.model.requests.findLast((request) => request.text.includes('And now?'));
      expect(text).toMatch(/This session has moved.*back home/s);
      expect(text).not.toContain('on 2laptop');

      await s.json(['undo']);
      expect(await s.git('log', '--format=%s')).toBe('Two\nStart\n');
      expect(read(session.setAside, readdirSync(session.setAside)[0])).toContain('on 2laptop');
    },
  );

  test.runIf(IS_THOROUGH)('two conversations are each labelled, in the output and in the picker', async () => {
    const s = await scene();
    s.model.scripts.default = [{ say: 'Ready.' }, { say: 'Next.' }];
    await (await terminalOf(s, [agent, 'My own task'])).shows('Ready.');
    const { id, sessionId } = await s.handOffAndFinish();
    if (agent === 'codex') await s.sh(`codex unarchive ${sessionId}`);
    await s.resumeHere(agent, sessionId);
    const { stdout } = await s.lidhop(['back']);
    expect(stdout).toMatch(new RegExp(`\\[on this computer].* ${sessionId}\n\\[in ${id}] `));
    const picker = await terminalOf(s, PICKER[agent]);
    await picker.shows('[on this computer] My own task');
    await picker.shows(`[in ${id}] My own task`);
  });
});

test('an open question comes home, to the user and to the agent', async () => {
  const s = await scene();
  const options = ['Postgres', 'SQLite'].map((label) => ({ label, description: label }));
  const questions = [{ question: 'Which database?', header: 'Database', multiSelect: false, options }];
  await s.finishedSession('claude', [{ tool: 'AskUserQuestion', input: { questions } }, { say: 'Chosen.' }]);
  const { id, sessionId } = await s.json(['handoff', '--yes']);
  await until('the agent asks', () => s.host.stateOf(id).agentState === 'waiting');

  expect((await s.lidhop(['back'])).stdout).toMatch(/waiting for you: .*Which database\?.*2\. SQLite/s);
  const { question, sessions } = await s.json(['back']);
  expect(question).toMatchObject({ kind: 'choice', options: ['Postgres', 'SQLite'] });
  expect(sessions).toMatchObject([{ sessionId, question, wasInterrupted: false }]);
  expect((await s.resumeHere('claude', sessionId)).text).toMatch(/back home.*waiting for an answer.*Which database/s);
});

test.runIf(IS_THOROUGH)('a conflict holds the automatic return back, and changes nothing here', async () => {
  const s = await guardedScene({ flags: ['--auto-return', '--takeover', 'sleep'] });
  const logind = await s.startLogind();
  const guard = s.startGuard();
  const local = await s.startProtected('claude');
  await logind.emit('PrepareForSleep', true);
  const { spec } = await s.untilStandby('has taken over', ({ ownership }) => ownership.owner === 'sandbox');
  await logind.emit('PrepareForSleep', false);
  await local.done;
  writeFiles(s.repo, { 'who.txt': 'the user\n' });
  s.next.open();
  await guard.says(/waits for you.*conflicts with your changes to who\.txt/);
  expect([read(s.repo, 'who.txt'), await s.git('for-each-ref', '--format=%(refname)')]).toEqual([
    'the user\n',
    'refs/heads/main\n',
  ]);
  expect(read(transcriptPath(s.laptop, spec.sessionId))).not.toContain('All done.');
  expect(await s.json(['back', '--theirs'])).toMatchObject({ home: true, sessions: [{ sessionId: spec.sessionId }] });
});

test.runIf(IS_THOROUGH).each(AGENTS)('%s: an agent that is brought home at work is told so', async (agent) => {
  const s = await scene();
  await s.finishedSession(agent, [{ shell: 'sleep 300' }, { say: 'Went on.' }]);
  const { sessionId } = await s.json(['handoff', '--yes']);
  expect((await s.json(['back'])).sessions).toMatchObject([{ sessionId, wasInterrupted: true }]);
  expect((await s.resumeHere(agent, sessionId)).text).toMatch(/back home.*cut your last turn short/s);
});

test.runIf(IS_THOROUGH)('`back --all` goes on past a sandbox that fails, and past one that needs a merge', async () => {
  const s = await scene();
  s.model.scripts.default = [{ shell: 'echo far > far.txt' }, { say: 'Done.' }];
  const repos = [s.repo, await s.laptop.makeRepo('api')];
  const [shop, api] = await Promise.all(
    repos.map((repo) => s.laptop.json(repo, ['run', 'claude', '--prompt', 'Do the task.', '--yes'])),
  );
  await Promise.all([shop, api].map(({ id }) => s.untilDone(id)));
  const backAll = async (expected, ...flags) => {
    const results = await s.laptop.json(s.laptop.home, ['back', '--all', ...flags], { expected });
    return Object.fromEntries(results.map(({ id, error, applied }) => [id, error?.code ?? applied]));
  };

  writeFiles(s.repo, { 'mine.txt': 'mine\n' });
  renameSync(repos[1], `${repos[1]}-moved`);
  expect(await backAll(1)).toEqual({ [shop.id]: false, [api.id]: 'repo_missing' });
  renameSync(`${repos[1]}-moved`, repos[1]);
  expect(await backAll(3)).toEqual({ [shop.id]: false, [api.id]: true });
  expect(await backAll(0, '--merge')).toEqual({ [shop.id]: true });
  expect(repos.map((repo) => has(repo, 'far.txt'))).toEqual([true, true]);

  await s.json(['undo']);
  expect(await backAll(0)).toEqual({});
  expect((await s.lidhop(['back', '--all', shop.id])).code).toBe(2);
});
