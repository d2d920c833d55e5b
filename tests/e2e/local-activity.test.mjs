// What the agents' real interactive UIs are doing and asking, as Lidhop reads it from their records.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { AGENT_DEFINITIONS } from '../../electron/agents/registry';
import { confirmDialog } from '../helpers/dialogs.mjs';
import { gate, has, read, scene, transcriptPath, until, writeFiles } from '../helpers/index.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const OPTIONS = [
  { label: 'Postgres', description: 'A server' },
  { label: 'SQLite', description: 'A file' },
];
const CHOICE = {
  kind: 'choice',
  text: 'Which?',
  options: ['Postgres', 'SQLite'],
  descriptions: ['A server', 'A file'],
};

async function openAgent(agent, flags) {
  const s = await scene();
  vi.stubEnv('CLAUDE_CONFIG_DIR', join(s.laptop.home, '.claude'));
  vi.stubEnv('CODEX_HOME', join(s.laptop.home, '.codex'));
  onTestFinished(() => vi.unstubAllEnvs());
  const definition = AGENT_DEFINITIONS[agent];
  s.model.scripts.default = [{ say: 'Hello.' }];
  const terminal = await s.laptop.terminal(s.repo, [agent, ...flags, '--', 'Hi.']);
  onTestFinished(terminal.close);
  await terminal.shows('Hello.');
  const becomes = (wanted) =>
    until(`the session is ${wanted}`, async () =>
      (await definition.liveSessions()).find(({ activity }) => activity === wanted),
    );
  const place = { home: definition.home(), repo: s.repo, cwd: s.repo, id: (await becomes('idle')).id };
  const question = () => definition.openQuestion(place);
  let scripts = 0;
  return {
    ...s,
    id: place.id,
    terminal,
    becomes,
    question,
    /** Gives a prompt that runs `steps`, and waits until the screen has `text`. */
    async prompt(steps, text) {
      s.model.scripts[`s${++scripts}`] = steps;
      await terminal.enter(`script:s${scripts}`);
      await terminal.shows(text);
    },
    async asks(expected) {
      await becomes('waiting');
      expect(await until('the question is recorded', question)).toMatchObject(expected);
    },
  };
}

test('claude: questions, a server, a subagent and a test run', async () => {
  const s = await openAgent('claude', ['--permission-mode', 'default', '--allowedTools', 'Bash']);
  const questions = [{ question: 'Which?', header: 'Database', multiSelect: false, options: OPTIONS }];
  const write = { tool: 'Write', input: { file_path: `${s.repo}/x.txt`, content: 'x' } };
  await s.prompt([{ tool: 'AskUserQuestion', input: { questions } }, { say: 'Chosen.' }], 'A file');
  await s.asks(CHOICE);
  await confirmDialog(s.terminal, 'Chosen.');
  await s.prompt([write, { say: 'Written.' }], 'x.txt?');
  await s.asks({ kind: 'permission', text: `Write ${s.repo}/x.txt` });
  await confirmDialog(s.terminal, 'Written.');
  await s.becomes('idle');
  expect(await s.question()).toBe(null);

  // Both are busy, and named like a test run. Only the port tells them apart.
  const spin = `const { existsSync, writeFileSync } = require('fs'); writeFileSync('busy', ''); while (existsSync('busy'));`;
  writeFiles(s.repo, {
    'test.js': spin,
    'test-api.js': `require('http').createServer().listen(0, '127.0.0.1', () => { ${spin} });`,
  });
  const inBackground = (shell) => ({ shell, input: { run_in_background: true } });
  const untilBusy = { shell: 'until [ -e busy ]; do sleep 0.1; done' };
  await s.prompt([inBackground('node test.js'), untilBusy, { say: 'Testing.' }, { say: 'Passed.' }], 'still running');
  await s.becomes('working');
  rmSync(join(s.repo, 'busy'));
  await s.terminal.shows('Passed.');
  await s.prompt([inBackground('node test-api.js'), untilBusy, { say: 'Serving.' }], 'Serving.');
  await s.becomes('idle');
  expect(has(s.repo, 'busy')).toBe(true);
  rmSync(join(s.repo, 'busy'));

  const child = gate();
  s.model.scripts.child = [{ say: 'Found.', hold: child.promise }];
  const delegate = { tool: 'Agent', input: { description: 'look', prompt: 'script:child', run_in_background: true } };
  await s.prompt([delegate, { say: 'Delegated.' }, { say: 'It has reported.' }], 'Waiting for 1 background agent');
  await s.becomes('working');
  child.open();
  await s.terminal.shows('It has reported.');
  await s.becomes('idle');

  await s.terminal.enter('/plan');
  await s.terminal.shows('plan mode on');
  await s.prompt([{ say: 'First this.' }], 'First this.');
  const [file_path] = /\/[^ "\\]*\/plans\/[\w-]+\.md/.exec(s.model.requests.at(-1).text);
  await s.prompt([{ tool: 'Write', input: { file_path, content: 'Do it.' } }, { tool: 'ExitPlanMode' }], 'to proceed?');
  await s.asks({ kind: 'plan', text: 'Do it.' });
});

test.each(IS_THOROUGH ? [[[]], [['--no-daemon']]] : [[[]]])(
  'codex %j: questions, a server and a subagent',
  async (flags) => {
    const s = await openAgent('codex', [...flags, '-s', 'workspace-write', '-a', 'on-request']);
    await s.prompt([{ shell: 'sleep 300', input: { yield_time_ms: 250 } }, { say: 'Serving.' }], 'Serving.');
    await s.becomes('idle');

    const child = gate();
    s.model.scripts.child = [{ say: 'Found.', hold: child.promise }];
    const input = { task_name: 'look', message: 'script:child', fork_turns: 'none' };
    await s.prompt([{ tool: 'spawn_agent', namespace: 'collaboration', input }, { say: 'Delegated.' }], 'Delegated.');
    await until('the turn has ended', () =>
      read(transcriptPath(s.laptop, s.id)).includes('"last_agent_message":"Delegated."'),
    );
    await s.becomes('working');
    child.open();
    await s.becomes('idle');

    // Only the daemon knows of a request for approval.
    if (flags.length === 0) {
      const escalated = { sandbox_permissions: 'require_escalated', justification: 'May I?' };
      await s.prompt([{ shell: 'touch x.txt', input: escalated }, { say: 'Touched.' }], 'May I?');
      await s.asks({ kind: 'permission', text: 'touch x.txt' });
      await confirmDialog(s.terminal, 'Touched.');
      await s.becomes('idle');
    }

    await s.terminal.enter('/plan');
    await s.terminal.shows('for Plan mode');
    const questions = [{ id: 'db', question: 'Which?', header: 'Database', options: OPTIONS }];
    const propose = { say: '<proposed_plan>\nDo it.\n</proposed_plan>' };
    await s.prompt([{ tool: 'request_user_input', input: { questions } }, propose], 'A file');
    await s.asks(CHOICE);
    await s.terminal.type('Enter');
    await s.terminal.shows('Implement this plan?');
    await s.asks({ kind: 'plan', text: 'Do it.' });
    await s.terminal.type('Enter');
    await s.becomes('idle');
    expect(await s.question()).toBe(null);
  },
);
