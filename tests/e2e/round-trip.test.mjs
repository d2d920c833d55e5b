import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  AGENTS,
  gate,
  has,
  read,
  rowsOf,
  SAVED_KEYS,
  scene,
  snapshot,
  testUsually,
  transcriptPath,
  writeFiles,
} from '../helpers/index.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const FILES = { 'a.txt': 'one\ntwo\nthree\nfour\nfive\n', 'b.txt': 'b\n', 'gone.txt': 'x\n', '.gitignore': '.env\n' };
const WORK = {
  shell: "sed -i 's/five/FIVE/' a.txt; rm gone.txt; printf '\\0\\1\\377' > new.bin; echo remote-$((6*7))",
};

describe.each(AGENTS)('%s', (agent) => {
  test('is handed off in mid-task, finishes with no laptop process alive, and comes home', async () => {
    const s = await scene({ files: FILES });
    await s.sh(
      'echo staged > b.txt; git add b.txt; echo unstaged >> b.txt; echo new > untracked.txt; echo SECRET=1 > .env; git stash list',
    );
    writeFiles(
      s.repo,
      Object.fromEntries(
        ['post-index-change', 'reference-transaction'].map((hook) => [
          `.git/hooks/${hook}`,
          '#!/bin/sh\ntouch "$HOME/hook-ran"\n',
        ]),
      ),
    );
    const held = gate();
    const local = await s.startWorking(agent, [{ ...WORK, hold: held.promise }, { say: 'All done remotely.' }]);
    await s.sh('chmod +x .git/hooks/*');
    const indexBefore = await s.git('ls-files', '-s');
    const gitBefore = snapshot(join(s.repo, '.git'));
    const filesBefore = snapshot(s.repo);

    const sandbox = await s.json(['handoff', '--yes']);
    expect(sandbox).toMatchObject({
      repo: s.repo,
      host: 'box',
      agent,
      state: 'running',
      agentState: 'working',
      stopReason: null,
    });
    await local.done;
    expect(snapshot(join(s.repo, '.git'))).toEqual(gitBefore);
    expect(snapshot(s.repo)).toEqual(filesBefore);

    s.host.mode = 'down';
    s.host.cutLinks();
    held.open();
    await s.untilDone(sandbox.id);
    s.host.mode = 'up';
    const [first] = s.remoteRequests();
    expect(first.key).toBe(SAVED_KEYS[agent]);
    expect(first.text).toMatch(
      /has moved from the user’s laptop.*did not come along: \.env.*Your deadline is.*cut off.*touch started; sleep 300/s,
    );
    expect((await s.lidhop(['logs'])).stdout).toMatch(/\$ .*sed -i.*remote-42.*All done remotely\./s);

    const result = await s.json(['handoff', '--back']);
    expect(result).toMatchObject({ applied: true, branch: null, mergeCommand: null });
    expect(result.files).toEqual([
      { path: 'a.txt', change: 'modified' },
      { path: 'gone.txt', change: 'deleted' },
      { path: 'new.bin', change: 'added' },
    ]);
    const expected = { ...filesBefore, 'a.txt': 'file one\ntwo\nthree\nfour\nFIVE\n', 'new.bin': 'file \0\x01\xff' };
    delete expected['gone.txt'];
    expect(snapshot(s.repo)).toEqual(expected);
    expect(has(s.laptop.home, 'hook-ran')).toBe(false);
    expect(await s.git('ls-files', '-s')).toBe(indexBefore);
    expect(await s.json(['status'])).toMatchObject({ state: 'stopped', stopReason: 'returned', work: 'home' });

    expect(result.resumeCommand).toContain(sandbox.sessionId);
    expect((await s.resumeHere(agent, sandbox.sessionId)).text).toMatch(
      /Do the task\..*remote-42.*All done remotely\./s,
    );
  });

  test.runIf(IS_THOROUGH)('applies nothing after local edits, and the printed merge command works', async () => {
    const s = await scene({ files: FILES });
    await s.startWorking(agent, [WORK, { say: 'All done remotely.' }]);
    const { id, sessionId } = await s.handOffAndFinish();
    await s.sh("sed -i 's/one/ONE/' a.txt; echo mine > mine.txt; git add mine.txt");
    const before = snapshot(s.repo);
    const index = readFileSync(join(s.repo, '.git/index'));

    const fetched = await s.json(['back'], { expected: 3 });
    expect(fetched).toMatchObject({
      applied: false,
      branch: `lidhop/${id}`,
      mergeCommand: `lidhop back ${id} --merge`,
    });
    expect(snapshot(s.repo)).toEqual(before);
    expect(await s.git('show', `lidhop/${id}:a.txt`)).toContain('FIVE');
    expect((await s.resumeHere(agent, sessionId)).text).toContain('All done remotely.');

    s.host.mode = 'down';
    expect(await s.json(fetched.mergeCommand.split(' ').slice(1))).toMatchObject({ applied: true, conflicts: [] });
    expect(read(s.repo, 'a.txt')).toBe('ONE\ntwo\nthree\nfour\nFIVE\n');
    expect(['mine.txt', 'new.bin', 'gone.txt'].map((name) => has(s.repo, name))).toEqual([true, true, false]);
    expect(readFileSync(join(s.repo, '.git/index'))).toEqual(index);

    await s.json(['undo']);
    expect(snapshot(s.repo)).toEqual(before);
  });

  test.runIf(IS_THOROUGH)('keeps both conversations when the local one also went on', async () => {
    const s = await scene();
    await s.finishedSession(agent, [{ say: 'Second answer.' }]);
    s.model.scripts.away = [{ say: 'Said in the sandbox.' }];
    const { sessionId } = await s.handOffAndFinish('--prompt', 'script:away');
    await s.resumeHere(agent, sessionId);

    const { resumeCommand, localResumeCommand } = await s.json(['back']);
    const forkId = resumeCommand.split(' ').at(-1);
    expect(localResumeCommand).toContain(sessionId);
    const fork = (await s.resumeHere(agent, forkId)).text;
    const own = (await s.resumeHere(agent, sessionId)).text;
    expect([fork.includes('Said in the sandbox.'), fork.includes('Second answer.')]).toEqual([true, false]);
    expect([own.includes('Said in the sandbox.'), own.includes('Second answer.')]).toEqual([false, true]);
  });

  testUsually('claude', agent)(
    'goes back and forth in one reused sandbox, which keeps its ignored files but not its secrets',
    async () => {
      const s = await scene({ files: { '.gitignore': 'cache/\n.env\n' } });
      writeFiles(s.repo, { '.env': 'A=1\n' });
      const first = [{ shell: 'mkdir cache; echo kept > cache/x; cp .env first.txt' }, { say: 'One.' }];
      await s.finishedSession(agent, [...first, { shell: 'cat cache/x local.txt .env > second.txt' }, { say: 'Two.' }]);
      const { id, sessionId } = await s.handOffAndFinish('--include-env');
      await s.json(['back']);
      writeFiles(s.repo, { 'local.txt': 'local\n' });

      expect(await s.handOffAndWait()).toMatchObject({ id, sessionId, agentState: 'done' });
      await s.json(['back']);
      expect([read(s.repo, 'first.txt'), read(s.repo, 'second.txt')]).toEqual(['A=1\n', 'kept\nlocal\n']);
      expect((await s.resumeHere(agent, sessionId)).text).toMatch(/One\..*Two\./s);
    },
  );
});

test.runIf(IS_THOROUGH)('Claude Code’s terminal UI is ended, and comes home in the mode that it had', async () => {
  const s = await scene();
  const start = () =>
    s.laptop.terminal(s.repo, [
      'claude',
      '--permission-mode',
      'acceptEdits',
      '--allowedTools',
      'Bash',
      '--',
      'Do the task.',
    ]);
  const terminal = await s.startWorking('claude', [{ shell: 'echo x > x.txt' }, { say: 'Finished far away.' }], {
    start,
  });
  const { sessionId } = await s.handOffAndFinish();
  await terminal.shows('[exit ');
  await s.json(['back']);

  const resumed = await s.laptop.terminal(s.repo, ['claude', '--resume', sessionId]);
  await resumed.shows('Finished far away.');
  await resumed.shows('accept edits on');
  await resumed.close();
});

test.runIf(IS_THOROUGH)(
  'Codex’s terminal UI, whose turns its daemon runs, is ended and comes home without full access',
  async () => {
    const s = await scene();
    const start = () =>
      s.laptop.terminal(s.repo, ['codex', '-s', 'workspace-write', '-a', 'on-request', 'Do the task.']);
    const terminal = await s.startWorking('codex', [{ shell: 'echo x > x.txt' }, { say: 'Finished far away.' }], {
      start,
    });
    const { sessionId } = await s.handOffAndFinish();
    const ofSession = s.model.requests.filter(({ body }) => body.client_metadata.thread_id === sessionId);
    expect(ofSession.map(({ key }) => key === SAVED_KEYS.codex)).toEqual([false, true, true]);
    await terminal.close();
    await s.json(['back']);

    const resumed = await s.laptop.terminal(s.repo, ['codex', 'resume', sessionId, 'And now?']);
    await resumed.shows('Finished far away.');
    await resumed.shows('has no more steps');
    const { payload } = rowsOf(transcriptPath(s.laptop, sessionId)).findLast(({ type }) => type === 'turn_context');
    expect(payload).toMatchObject({
      cwd: s.repo,
      approval_policy: 'on-request',
      sandbox_policy: { type: 'workspace-write' },
    });
    await resumed.close();
    await s.laptop.start('codex', ['app-server', 'daemon', 'stop']).done;
  },
);

test.runIf(IS_THOROUGH)(
  'the local host needs no SSH, outlives the command, and says that it does not outlive sleep',
  async () => {
    const s = await scene({ isBare: true });
    await s.laptop.saveKey('claude');
    await s.startWorking('claude', [{ shell: 'uname -n > where.txt' }, { say: 'Done.' }]);
    expect(await s.error(['handoff', '--yes'])).toMatchObject({
      code: 'no_host',
      hint: expect.stringContaining('--host local'),
    });

    const { code, stderr } = await s.lidhop(['handoff', '--host', 'local', '--yes']);
    expect([code, stderr]).toEqual([0, expect.stringContaining('not sleep')]);
    expect(await s.json(['wait'])).toMatchObject({ host: 'local', agentState: 'done' });
    await s.json(['back']);
    expect(read(s.repo, 'where.txt')).toBe('sandbox\n');
    await s.json(['rm']);
    expect(await s.json(['ls'])).toEqual([]);
  },
);
