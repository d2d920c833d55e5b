// What an agent on the laptop is doing and asking, by its own records. tests/e2e/local-activity has the real agents.
import { mkdtempSync, utimesSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { busyCommands, parseProcesses } from '../../electron/agents/claude/background-work';
import { projectFolder } from '../../electron/agents/claude/format';
import { recordedQuestion } from '../../electron/agents/claude/open-question';
import { readLastTurn } from '../../electron/agents/codex/last-turn';
import { writePrivateFile } from '../../electron/system/files';
import { questionSchema } from '../../shared/model/question';

const scratch = () => mkdtempSync(join(tmpdir(), 'records-'));
const writeRows = (path, rows) => writePrivateFile(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(''));

describe('a background command of Claude Code’s', () => {
  const SHELL = '/bin/zsh -c source /Users/me/.claude/shell-snapshots/snapshot-zsh-1.sh && eval …';
  /** `ps` output for an agent, 10, whose shell, 11, runs each of `commands` under the one before. The last uses the CPU. */
  const listing = (cpu, commands, parent = SHELL) =>
    parseProcesses(
      ['claude', parent, ...commands]
        .map((line, depth) => `  ${10 + depth}  ${9 + depth}  ${depth > commands.length ? cpu : '0.0'} ${line}`)
        .join('\n'),
    );

  test.each([
    [['npm test', 'node /Users/me/dev/shop/node_modules/.bin/jest']],
    [['cargo build --release', '/opt/rust/bin/rustc --crate-name shop']],
    [['python3 -m pytest -q']],
  ])('is work while %j is busy', (commands) => {
    expect(busyCommands(10, listing('85.3', commands))).toEqual([commands.map((_, depth) => 12 + depth)]);
    expect(busyCommands(10, listing('0.4', commands))).toEqual([]);
  });

  test.each([
    [['npm run dev', 'node vite']],
    [['npm run build', 'sh -c tsc --watch']],
    [['tsc -w']],
    [['npm test', 'jest --watchAll']],
    [['make serve']],
    [['cargo run']],
    [['node /Users/me/test/worker.js']],
  ])('is no work as %j, however busy', (commands) => {
    expect(busyCommands(10, listing('99.0', commands))).toEqual([]);
  });

  test('is not confused with an MCP server, or with another agent’s command', () => {
    expect(busyCommands(10, listing('99.0', ['jest'], 'node test-tools-mcp.js'))).toEqual([]);
    expect(busyCommands(9, listing('99.0', ['jest']))).toEqual([]);
  });
});

describe('Claude Code’s question', () => {
  const call = (message, id, name, input) => ({
    type: 'assistant',
    message: { id: message, content: [{ type: 'tool_use', id, name, input }] },
  });
  const result = (id) => ({ type: 'user', message: { content: [{ type: 'tool_result', tool_use_id: id }] } });

  /** `subagents` are oldest first. */
  async function questionIn(rows, ...subagents) {
    const place = { home: scratch(), repo: '/shop', cwd: '/shop', id: '11111111-2222-3333-4444-555555555555' };
    const stem = join(projectFolder(place.home, place.cwd), place.id);
    await writeRows(`${stem}.jsonl`, rows);
    for (const [age, own] of subagents.entries()) {
      const path = join(stem, 'subagents', `agent-${age}.jsonl`);
      await writeRows(path, own);
      utimesSync(path, 1000 + age, 1000 + age);
    }
    return recordedQuestion(place);
  }

  test('is the first open call of the last message, and not one that was cut off earlier', async () => {
    const bash = (message, command) => call(message, command, 'Bash', { command });
    const rows = [bash('m1', 'old'), bash('m2', 'done'), bash('m2', 'asked'), bash('m2', 'later'), result('done')];
    expect(await questionIn(rows)).toMatchObject({ kind: 'permission', text: 'asked' });
    expect(await questionIn([...rows, result('asked'), result('later')])).toBe(null);
  });

  test('may be a subagent’s', async () => {
    const delegation = [call('m1', 'a', 'Agent', { description: 'look' })];
    const asks = (command) => [call('m2', 'b', 'Bash', { command })];
    expect(await questionIn(delegation, asks('stale'), asks('rm x'))).toMatchObject({ text: 'rm x' });
    expect(await questionIn(delegation)).toMatchObject({ text: 'Agent look' });
  });

  test('fits the schema whatever the model wrote, and keeps its id', async () => {
    const options = Array(30).fill({ label: 'x'.repeat(900) });
    const questions = [{ question: 'y'.repeat(20_000), options, multiSelect: true }];
    const rows = [call('m1', 'odd id/', 'AskUserQuestion', { questions })];
    const question = await questionIn(rows);
    expect(questionSchema.parse(question)).toMatchObject({ kind: 'choice', multiple: true });
    expect((await questionIn(rows)).id).toBe(question.id);
  });
});

describe('a Codex rollout', () => {
  const [started, complete, aborted] = ['task_started', 'task_complete', 'turn_aborted'].map((type) => ({ type }));
  const plan = { type: 'item_completed', item: { type: 'Plan', id: 'p', text: 'Do it.\n' } };
  const inMode = (mode) => ({ type: 'thread_settings_applied', thread_settings: { collaboration_mode: { mode } } });
  const call = (name, input) => ({ type: 'function_call', call_id: name, name, arguments: JSON.stringify(input) });
  const choice = call('request_user_input', { questions: [{ question: 'Which?', options: [{ label: 'A' }] }] });
  const answer = { type: 'function_call_output', call_id: choice.call_id };

  test.each([
    ['a plan', [started, plan, complete, inMode('plan')], 'waiting', 'Do it.'],
    ['a plan in mid-turn', [started, plan], 'working', undefined],
    ['a plan and a change of mode', [started, plan, complete, inMode('default')], 'idle', undefined],
    ['a plan and another turn', [started, plan, complete, started, complete], 'idle', undefined],
    ['a choice', [started, choice], 'waiting', 'Which?'],
    ['an answered choice', [started, choice, answer], 'working', undefined],
    ['a dismissed choice', [started, choice, aborted], 'idle', undefined],
    [
      'a command that may need approval',
      [started, choice, started, call('exec_command', { cmd: 'ls' })],
      'working',
      'ls',
    ],
  ])('that ends with %s', async (_name, payloads, activity, text) => {
    const path = join(scratch(), 'rollout.jsonl');
    await writeRows(
      path,
      payloads.map((payload) => ({ payload })),
    );
    const turn = await readLastTurn(path);
    expect([turn.activity, turn.question?.text]).toEqual([activity, text]);
  });
});
