import { describe, expect, test } from 'vitest';
import { isWatcher } from '../../electron/agents/claude/shell-commands';
import { StreamReader } from '../../electron/agents/claude/stream-reader';
import { TranscriptReader } from '../../electron/agents/claude/transcript-reader';
import { Threads } from '../../electron/agents/codex/threads';
import { splitSettings } from '../../electron/agents/driving';
import { OpenQuestion } from '../../electron/remote/keeper/open-question';
import { exitOf } from '../../electron/remote/keeper/run-reports';
import { StepsView } from '../../electron/remote/keeper/steps-view';
import { LONGEST_QUESTION, questionSchema } from '../../shared/model/question';
import { TERMINAL_INPUT } from '../../shared/protocol/calls';

const text = (words) => ({ kind: 'text', text: words });
const options = (...labels) => labels.map((label) => ({ label, description: '' }));
const said = (words, more) => ({ type: 'assistant', message: { content: [{ type: 'text', text: words }], ...more } });
const system = (subtype, more) => ({ type: 'system', subtype, ...more });
const refused = (content) => [
  { type: 'assistant', message: { content: [{ type: 'tool_use', name: 'Bash', input: { command: 'make' } }] } },
  { type: 'user', message: { content: [{ type: 'tool_result', is_error: true, content }] } },
];

describe('Claude Code’s protocol', () => {
  function reading(...rows) {
    const sent = [];
    const reader = new StreamReader(async (message) => sent.push(message.response), 'bypassPermissions');
    for (const row of [system('init'), ...rows]) reader.read(row);
    return { reader, sent, open: new OpenQuestion(() => reader.state.requests) };
  }
  const result = (more) => ({ type: 'result', subtype: 'success', is_error: false, num_turns: 1, ...more });
  const asks = (tool_name, input, request_id = 'r1') => ({
    type: 'control_request',
    request_id,
    request: { subtype: 'can_use_tool', tool_name, input },
  });

  test.each([
    ['a reply', [said('Hi'), result()], 'done', null],
    ['an API error', [result({ is_error: true, result: 'API Error: 400' })], 'failed', 'API Error: 400'],
    ['an interrupt', [result({ is_error: true, terminal_reason: 'aborted_tools' })], 'interrupted', null],
    [
      'a subagent’s block',
      [...refused('PreToolUse:Bash hook error: no').map((row) => ({ ...row, parent_tool_use_id: 't' })), result()],
      'done',
      null,
    ],
    ['a failing command', [...refused('Exit code 1'), result()], 'done', null],
    [
      'a hook’s block',
      [...refused('PreToolUse:Bash hook error: [vpn.sh]: no'), result()],
      'failed',
      expect.stringContaining('`vpn.sh`'),
    ],
    [
      'a rule’s block',
      [...refused('Permission to use Bash with make has been denied.'), result()],
      'failed',
      expect.stringContaining('(make)'),
    ],
    [
      'a blocked prompt',
      [system('informational', { level: 'warning', content: 'no VPN' }), result({ num_turns: 0 })],
      'failed',
      'no VPN',
    ],
  ])('a turn that ends after %s', (_, rows, state, detail) => {
    expect(reading(...rows).reader.state.turn).toEqual({ state, detail });
  });

  test('a subagent is awaited, and a shell command is left to be looked at', () => {
    const withTask = (task_type) => reading(system('background_tasks_changed', { tasks: [{ task_type }] }), result());
    expect(['local_agent', 'local_bash'].map((type) => withTask(type).reader.state.background)).toEqual([
      'awaited',
      'commands',
    ]);
  });

  test('several questions in one call come one after another, and get one reply', async () => {
    const questions = [
      { question: 'Which?', options: options('A', 'B') },
      { question: 'Which ones?', options: options('C', 'D'), multiSelect: true },
    ];
    const { open, sent } = reading(asks('AskUserQuestion', { questions }));
    const first = open.current;
    expect([first, open.current.id]).toMatchObject([{ kind: 'choice', options: ['A', 'B'] }, first.id]);
    await open.answer(text('B'));
    expect([open.current, open.current.id === first.id, sent]).toMatchObject([{ multiple: true }, false, []]);
    await open.answer({ kind: 'unanswered' });
    expect(open.current).toBeNull();
    expect(sent[0].response.updatedInput.answers).toEqual({
      'Which?': 'B',
      'Which ones?': expect.stringContaining('Decide for yourself'),
    });
  });

  test('a plan with no file is what the agent said last, and approving it leaves plan mode', async () => {
    const { open, sent } = reading(said('First this.'), asks('ExitPlanMode', {}));
    expect(open.current).toMatchObject({ kind: 'plan', text: 'First this.' });
    await open.answer({ kind: 'approve' });
    expect(sent[0].response).toMatchObject({ behavior: 'allow', updatedPermissions: [{ mode: 'bypassPermissions' }] });
  });

  test.each([{ kind: 'deny' }, { kind: 'unanswered' }, text('yes')])(
    'only an approval grants a permission, not %j',
    async (answer) => {
      const { open, sent } = reading(asks('Bash', { command: 'rm x' }));
      expect(open.current).toMatchObject({ kind: 'permission', text: 'rm x' });
      await open.answer(answer);
      expect(sent[0].response.behavior).toBe('deny');
    },
  );

  test('a request that is withdrawn gives way to the next, under another id', () => {
    const { reader, open } = reading(asks('Bash', { command: 'one' }), asks('Bash', { command: 'two' }, 'r2'));
    const first = open.current;
    reader.read({ type: 'control_cancel_request', request_id: 'r1' });
    expect([first.text, open.current.text, open.current.id === first.id]).toEqual(['one', 'two', false]);
  });

  test('an earlier approval covers only the very same command', () => {
    const covers = (approved, command) =>
      reading(asks('Bash', { command })).open.repeats(reading(asks('Bash', { command: approved })).open.current);
    const long = 'x'.repeat(LONGEST_QUESTION);
    expect([covers('rm x', 'rm x'), covers('rm x', 'rm x y'), covers(`${long} a`, `${long} b`)]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test('a question of any size fits its schema', () => {
    const long = 'x'.repeat(20_000);
    const questions = [{ question: long, options: Array(50).fill({ label: long, description: long }) }];
    expect(questionSchema.safeParse(reading(asks('AskUserQuestion', { questions })).open.current).success).toBe(true);
  });
});

describe('the transcript of Claude Code’s UI', () => {
  const user = (content, origin = { kind: 'human' }) => ({ type: 'user', origin, message: { content } });

  test('has the prompts that were typed, also in mid-turn, and not Lidhop’s or Claude Code’s own', () => {
    const reader = new TranscriptReader();
    const rows = [
      user('<b> is broken'),
      user([{ type: 'image' }, { type: 'text', text: 'See this' }]),
      { type: 'attachment', attachment: { type: 'queued_command', prompt: 'And this', origin: { kind: 'human' } } },
      user('Sent', { kind: 'plugin', name: 'lidhop' }),
      user('<task-notification>', { kind: 'task-notification' }),
      { type: 'user', message: { content: '<command-name>/model</command-name>' } },
    ];
    expect(rows.flatMap((row) => reader.read(row)).map((event) => event.text)).toEqual([
      '<b> is broken',
      'See this',
      'And this',
    ]);
    expect(reader.instructionCount).toBe(1);
  });

  test.each([
    ['done', [said('Hi'), system('turn_duration')]],
    ['done', [said('Hi', { stop_reason: 'end_turn' })]],
    ['interrupted', []],
    [
      'interrupted',
      [
        { type: 'user', message: { content: [{ type: 'text', text: '[Request interrupted by user]' }] } },
        system('turn_duration'),
      ],
    ],
    ['failed', [{ ...said('API Error', { model: '<synthetic>' }), isApiErrorMessage: true }, system('turn_duration')]],
  ])('a UI that has gone idle is %s (case %#)', (state, rows) => {
    const reader = new TranscriptReader();
    for (const row of [user('Go'), ...rows]) reader.read(row);
    reader.closeTurn();
    expect(reader.turn.state).toBe(state);
  });
});

describe('Codex’s app server', () => {
  async function following({ isPlanning = false, results = {} } = {}) {
    const seen = { calls: [], sent: [], events: [], sessions: [] };
    const answers = { 'thread/resume': { thread: { id: 'own' }, model: 'gpt' }, ...results };
    const client = {
      send: (message) => seen.sent.push(message),
      async call(method, params) {
        seen.calls.push({ method, ...params });
        return answers[`${method} ${params.threadId}`] ?? answers[method];
      },
    };
    const host = {
      onEvents: async (events) => seen.events.push(...events),
      onSession: async (id) => seen.sessions.push(id),
      onPlanMode: async (mode) => (seen.isPlanning = mode),
      onChange: () => undefined,
    };
    const launch = { spec: { isolation: 'bubblewrap' }, session: { sessionId: 'own', permissions: {} }, isPlanning };
    const threads = new Threads(client, host, launch);
    await threads.start();
    const tell = (method, params, id) => threads.receive({ id, method, params: { threadId: 'own', ...params } });
    await tell('turn/started', { turn: { id: 't1' } });
    const end = (status = 'completed', error) => tell('turn/completed', { turn: { id: 't1', status, error } });
    return { threads, seen, tell, end, open: new OpenQuestion(() => threads.requests) };
  }
  const active = (threadId) => ({ threadId, status: { type: 'active' } });

  test.each([
    ['completed', 'done', null],
    ['interrupted', 'interrupted', null],
    ['failed', 'failed', 'No credit'],
  ])('a turn that is %s', async (status, state, detail) => {
    const { threads, end } = await following({ results: { 'thread/backgroundTerminals/list': { data: [{}] } } });
    await end(status, { message: 'No credit' });
    expect(threads.status).toEqual({ state, detail, hasBackgroundTasks: true });
  });

  test('a subagent keeps the session working, and a thread for a title does not', async () => {
    const { threads, tell, end, seen } = await following({
      results: {
        'thread/read sub': { thread: { parentThreadId: 'own' } },
        'thread/read title': { thread: { ephemeral: true } },
      },
    });
    await tell('thread/status/changed', active('title'));
    await tell('thread/status/changed', active('sub'));
    await end();
    expect(threads.status).toMatchObject({ state: 'working', isBetweenTurns: true });
    await tell('thread/status/changed', { threadId: 'sub', status: { type: 'idle' } });
    expect([threads.status.state, seen.sessions]).toEqual(['done', []]);
  });

  test('a thread that the user begins is joined, and each of its steps is reported once', async () => {
    const item = { type: 'userMessage', id: 'i1', content: [{ text: 'Afresh' }] };
    const joined = { thread: { turns: [{ id: 't2', status: 'inProgress', items: [item] }] } };
    const { threads, tell, end, seen } = await following({
      results: { 'thread/read': { thread: {} }, 'thread/resume new': joined },
    });
    await end();
    await tell('thread/status/changed', active('new'));
    await tell('item/completed', { threadId: 'new', item });
    expect([seen.sessions, seen.events, threads.status.state]).toEqual([
      ['new'],
      [{ kind: 'prompt', text: 'Afresh' }],
      'working',
    ]);
  });

  test.each([
    [{ kind: 'approve' }, 'default', 'dangerFullAccess'],
    [text('Smaller.'), 'plan', undefined],
  ])('a plan that gets %j goes on in %s mode', async (answer, mode, policy) => {
    const { tell, end, open, seen } = await following({ isPlanning: true });
    expect(seen.calls[0].sandbox).toBe('read-only');
    await tell('item/completed', { item: { type: 'plan', id: 'p', text: 'Do it.\n' } });
    await end();
    expect(open.current).toMatchObject({ kind: 'plan', text: 'Do it.' });
    await open.answer(answer);
    const turn = seen.calls.at(-1);
    expect([turn.collaborationMode.mode, turn.sandboxPolicy?.type, open.current]).toEqual([mode, policy, null]);
  });

  test('an edit’s approval names its files, and goes away when the UI has answered it', async () => {
    const { tell, open, seen } = await following();
    await tell('item/started', { item: { type: 'fileChange', id: 'e', changes: [{ path: 'a.txt' }] } });
    await tell('item/fileChange/requestApproval', { itemId: 'e' }, 0);
    expect(open.current).toMatchObject({ kind: 'permission', text: 'Edit a.txt' });
    await tell('serverRequest/resolved', { requestId: 0 });
    expect([open.current, seen.sent]).toEqual([null, []]);
  });
});

test.each([
  ['working', 137, false, 'failed', true],
  ['working', 143, true, 'interrupted', false],
  ['waiting', 143, true, 'waiting', false],
  ['failed', 0, true, 'failed', false],
  ['done', 137, false, 'done', false],
  [undefined, 1, false, 'failed', false],
])('a run that was %s and exits with %s (ended: %s) is %s', (was, exitCode, wasEnded, state, hasCrashed) => {
  const last = was && { state: was, detail: null };
  expect(exitOf(last, { exitCode, wasEnded, lastNotice: '' })).toMatchObject({ state, hasCrashed });
});

test('a line that was begun before a question came does not answer it', async () => {
  const done = [];
  const keys = (typed) => Buffer.concat([Buffer.of(TERMINAL_INPUT.keys), Buffer.from(typed)]);
  const question = { id: 'q', kind: 'permission', text: 'rm x', options: [] };
  const settle = () => new Promise((resolve) => setImmediate(resolve));
  let view;
  async function* input() {
    yield keys('ye');
    await settle();
    view.setActivity({ question });
    yield keys('s\r');
    yield keys('no\r');
  }
  const actions = {
    prompt: async (line) => done.push(line),
    answer: async (id, { kind }) => done.push(`${id} ${kind}`),
  };
  view = new StepsView('Agent', { cols: 80 }, { input: input(), write: async () => undefined }, actions);
  await expect.poll(() => done).toEqual(['yes', 'q deny']);
  view.close();
});

test('sessions share only the settings that they agree on', () => {
  const own = { model: 'a', features: { x: true } };
  expect(splitSettings(own, [own, { model: 'b', features: { x: true } }])).toEqual({
    shared: { features: { x: true } },
    own: { model: 'a' },
  });
});

test('a file watcher is not waited for', () => {
  const commands = ['tsc --watch', 'npx nodemon app.js', 'jest --watchAll=false', 'gh pr checks --watch', 'npm test'];
  expect(commands.filter(isWatcher)).toEqual(['tsc --watch', 'npx nodemon app.js']);
});

test('Claude Code’s note about an earlier process’s background command does not end the instruction’s turn', () => {
  const state = (name) => ({ type: 'system', subtype: 'session_state_changed', state: name });
  const init = { type: 'system', subtype: 'init' };
  const note = [state('running'), init, { type: 'result', num_turns: 0, origin: { kind: 'task-notification' } }];
  const turnAfter = (...rows) => {
    const reader = new StreamReader(async () => undefined, 'default');
    for (const row of rows) reader.read(row);
    return reader.state.turn;
  };
  expect(turnAfter(...note)).toBe('working');
  expect(turnAfter(...note, state('idle'))).toMatchObject({ state: 'done' });
  const failure = { type: 'result', is_error: true, result: 'No.' };
  expect(turnAfter(...note, init, failure, state('idle'))).toMatchObject({ state: 'failed' });
});
