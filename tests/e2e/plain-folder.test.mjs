import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { has, read, scene, usually, writeFiles } from '../helpers/index.mjs';

const UI = {
  claude: ['claude', '--allowedTools', 'Bash', '--', 'Do the task.'],
  codex: ['codex', '-s', 'workspace-write', '-a', 'never', 'Do the task.'],
};

test.each(usually('codex'))('%s’s terminal UI moves from a folder that is no repo, and comes home', async (agent) => {
  const s = await scene({
    files: { 'plan.md': 'one\n', '.env': 'KEY=1\n', 'node_modules/x/index.js': '', 'docs/a.md': '' },
  });
  await s.sh('rm -rf .git');
  const inside = join(s.repo, 'docs');
  const start = async () => {
    const terminal = await s.laptop.terminal(s.repo, UI[agent]);
    onTestFinished(terminal.close);
    if (agent === 'codex') onTestFinished(() => s.laptop.start('codex', ['app-server', 'daemon', 'stop']).done);
    return terminal;
  };
  const work = 'ls -A > seen.txt; echo two >> plan.md; git init -q; git add plan.md; git commit -qm First';
  await s.startWorking(agent, [{ shell: work }, { say: 'Finished far away.' }], { start });

  const { code, stderr: preview } = await s.laptop.lidhop(inside, ['handoff', '--yes']);
  expect(code, preview).toBe(0);
  expect(preview).toContain(`${s.repo} → box`);
  expect(preview).toMatch(/this folder, with 3 files.*Stays behind.*\.env.*node_modules\/ +installed or generated/s);
  const { id, sessionId } = await s.laptop.json(inside, ['wait']);

  writeFiles(s.repo, { 'mine.txt': 'mine\n' });
  const fetched = await s.laptop.lidhop(inside, ['back']);
  expect([fetched.code, fetched.stdout.includes('branch')]).toEqual([3, false]);
  expect(fetched.stdout).toContain(`lidhop back ${id} --merge`);
  const { applied, warnings } = await s.laptop.json(inside, ['back', '--merge', '--commits']);
  expect([applied, warnings]).toEqual([true, [expect.stringContaining('commits are kept outside it')]]);
  expect(read(s.repo, 'plan.md')).toBe('one\ntwo\n');
  expect(read(s.repo, 'seen.txt')).toBe('docs\nplan.md\nseen.txt\nstarted\n');
  expect(readdirSync(s.repo)).toEqual(['.env', 'docs', 'mine.txt', 'node_modules', 'plan.md', 'seen.txt', 'started']);

  const resumed = await s.laptop.terminal(s.repo, [agent, agent === 'codex' ? 'resume' : '--resume', sessionId]);
  onTestFinished(resumed.close);
  await resumed.shows('Finished far away.');
  await s.laptop.json(inside, ['undo']);
  expect([read(s.repo, 'plan.md'), has(s.repo, 'seen.txt')]).toEqual(['one\n', false]);
});
