import { appendFileSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { AGENTS, has, read, scene, snapshot, transcriptPath, until, writeFiles } from '../helpers/index.mjs';
import { hostUserFolder } from '../lab/host.mjs';
import { IS_THOROUGH, LAB } from '../lab/places.mjs';

const sessionIdIn = async (s) => (await s.json(['handoff', '--dry-run'])).sessionId;

describe.each(AGENTS)('%s', (agent) => {
  test.runIf(IS_THOROUGH)(
    'a transcript cut in mid-line, with unknown and huge rows, goes to an older CLI with a warning, and comes back byte for byte',
    async () => {
      const s = await scene();
      const bin = join(s.host.home, '.lidhop/agents/node_modules/.bin');
      hostUserFolder(join(s.host.home, '.lidhop'));
      mkdirSync(bin, { recursive: true });
      symlinkSync(join(LAB, 'agents/older/node_modules/.bin', agent), join(bin, agent));
      await s.finishedSession(agent, [{ say: 'Said by the older one.' }]);
      const { sessionId, warnings } = await s.json(['handoff', '--dry-run']);
      expect(warnings.join()).toMatch(/older than .*host setup/);

      const transcript = transcriptPath(s.laptop, sessionId);
      appendFileSync(
        transcript,
        `{"type":"from-the-future","payload":{"x":"${'é'.repeat(3_000_000)}"}}\n{"type":"assist`,
      );
      const before = readFileSync(transcript);
      await s.handOffAndFinish();
      await s.json(['back']);
      expect(readFileSync(transcriptPath(s.laptop, sessionId)).subarray(0, before.length).equals(before)).toBe(true);
      expect((await s.resumeHere(agent, sessionId)).text).toMatch(/Ready\..*Said by the older one\./s);
    },
  );

  test.runIf(IS_THOROUGH)('works from a subfolder, through a symlink, in a long path with any characters', async () => {
    const s = await scene({
      name: `${'long-'.repeat(30)}/-it's "é" $(x) 日本🙂\n;${'-name'.repeat(10)}`,
      files: { 'pkg/a.txt': 'a\n' },
    });
    const link = join(s.laptop.home, 'link');
    symlinkSync(s.repo, link);
    const cwd = join(link, 'pkg');
    await s.startWorking(agent, [{ shell: 'echo here > made.txt' }, { say: 'Said far away.' }], { cwd });
    const { sessionId } = await s.laptop.json(cwd, ['handoff', '--yes']);
    await s.laptop.json(link, ['wait']);
    await s.laptop.json(cwd, ['back']);
    expect(read(s.repo, 'pkg/made.txt')).toBe('here\n');
    expect((await s.resumeHere(agent, sessionId, { cwd })).text).toContain('Said far away.');
  });

  test.runIf(IS_THOROUGH)('subagents’ files travel both ways', async () => {
    const s = await scene();
    const spawn = (name) =>
      agent === 'claude'
        ? {
            tool: 'Task',
            input: {
              description: name,
              prompt: `script:${name}`,
              subagent_type: 'general-purpose',
              run_in_background: false,
            },
          }
        : {
            tool: 'spawn_agent',
            namespace: 'collaboration',
            input: { task_name: name, message: `script:${name}`, fork_turns: 'none' },
          };
    const waitFor = (name) => ({ shell: `until [ -e ${name}.txt ]; do sleep 0.2; done` });
    for (const name of ['near', 'far'])
      s.model.scripts[name] = [{ shell: `echo ${name}-helper-$((6*7)) | tee ${name}.txt` }, { say: 'Helped.' }];
    s.model.scripts.default = [
      spawn('near'),
      waitFor('near'),
      { say: 'One.' },
      spawn('far'),
      waitFor('far'),
      { say: 'Two.' },
    ];
    await s.laptop.startAgent(agent, s.repo, 'Do the task.').done;
    const { sessionFiles } = await s.json(['handoff', '--dry-run']);
    expect(sessionFiles.filter((name) => name.endsWith('.jsonl'))).toHaveLength(2);

    await s.handOffAndFinish();
    await s.json(['back']);
    const after = (await s.json(['handoff', '--dry-run'])).sessionFiles;
    expect([after.filter((name) => name.endsWith('.jsonl')).length, has(s.repo, 'far.txt')]).toEqual([3, true]);
  });
});

test.runIf(IS_THOROUGH)('a compacted Claude Code session carries on from its summary', async () => {
  const s = await scene();
  await s.finishedSession('claude', [{ say: 'The summary mentions walruses.' }]);
  const id = await sessionIdIn(s);
  await s.laptop.start('claude', ['-p', '--resume', id, '/compact'], { cwd: s.repo }).done;
  expect(read(transcriptPath(s.laptop, id))).toContain('compact_boundary');
  s.model.scripts.away = [{ say: 'Said far away.' }];
  await s.handOffAndFinish('--prompt', 'script:away');
  await s.json(['back']);
  expect((await s.resumeHere('claude', id)).text).toMatch(/walruses.*Said far away\./s);
});

test.runIf(IS_THOROUGH)(
  'a forked Codex thread on the built-in provider resumes through the proxy, with its parent along and untouched',
  async () => {
    const s = await scene();
    const config = read(s.laptop.home, '.codex/config.toml');
    writeFiles(s.laptop.home, {
      '.codex/config.toml': config.replace('model_provider = "mock"', `openai_base_url = "${s.model.url}/v1"`),
    });
    await s.finishedSession('codex', [{ say: 'Said in the fork.' }, { say: 'Said far away.' }]);
    const parentId = await sessionIdIn(s);
    await s.sh(`codex exec fork ${parentId} 'Go on.' </dev/null`);
    const parent = read(transcriptPath(s.laptop, parentId));
    const { sessionId } = await s.handOffAndFinish();
    expect(s.remoteRequests()).not.toEqual([]);
    await s.json(['back']);
    expect([sessionId === parentId, read(transcriptPath(s.laptop, parentId))]).toEqual([false, parent]);
    expect((await s.resumeHere('codex', sessionId)).text).toMatch(/Ready\..*Said in the fork\..*Said far away\./s);
  },
);

test.runIf(IS_THOROUGH)(
  'two repos that share one Claude folder, and a linked worktree, each have their own handoff',
  async () => {
    const s = await scene({ name: 'my-app' });
    const twin = await s.laptop.makeRepo('my.app');
    const worktree = join(s.repo, '.worktrees/fix');
    await s.sh(`echo .worktrees > .git/info/exclude; git worktree add -q ${worktree}`);
    const repos = [s.repo, twin, worktree];
    for (const cwd of repos)
      await s.finishedSession('claude', [{ shell: 'echo $PWD > where.txt' }, { say: 'Done.' }], { cwd });

    const sandboxes = [];
    for (const cwd of repos) sandboxes.push(await s.laptop.json(cwd, ['handoff', '--yes']));
    const paths = sandboxes.map(({ sessionId }) => transcriptPath(s.laptop, sessionId));
    expect([new Set(paths).size, dirname(paths[0])]).toEqual([3, dirname(paths[1])]);
    for (const { id } of sandboxes) await s.untilDone(id);
    for (const cwd of repos) await s.laptop.json(cwd, ['back']);
    expect(repos.map((repo) => read(repo, 'where.txt').trim())).toEqual(repos);
  },
);

test('a stale record never gets an unrelated process signalled', async () => {
  const s = await scene();
  const killed = await s.startWorking('claude', [{ say: 'Done.' }]);
  const folder = join(s.laptop.home, '.claude/sessions');
  const record = JSON.parse(read(folder, `${killed.child.pid}.json`));
  killed.child.kill('SIGKILL');
  await until('it has gone', () => killed.child.signalCode);
  const bystander = s.laptop.start('sleep', ['300']);
  appendFileSync(join(folder, `${bystander.child.pid}.json`), JSON.stringify({ ...record, pid: bystander.child.pid }));
  await s.json(['handoff', '--yes']);
  expect(bystander.child.signalCode).toBe(null);
  bystander.child.kill();
});

test('racing commands make one handoff and one return', async () => {
  const s = await scene();
  await s.startWorking('claude', [{ shell: 'echo once >> once.txt' }, { say: 'Done.' }]);
  const before = snapshot(s.repo);
  const race = async (...args) =>
    (await Promise.all([1, 2, 3].map(() => s.lidhop([...args, '--json'])))).map(({ stdout }) => JSON.parse(stdout));
  const lost = (await race('handoff', '--yes')).flatMap(({ error }) => error?.code ?? []);
  expect([lost, s.host.sandboxIds().length]).toEqual([
    [1, 2].map(() => expect.stringMatching(/^(busy|already_handed_off)$/)),
    1,
  ]);
  await s.untilDone(s.host.sandboxIds()[0]);
  expect((await race('back')).filter(({ files }) => files?.length > 0)).toHaveLength(1);
  expect(read(s.repo, 'once.txt')).toBe('once\n');
  await s.json(['undo']);
  expect(snapshot(s.repo)).toEqual(before);
});
