import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ActionQueue } from '../../electron/app/action-queue';
import { sshAliases } from '../../electron/hosts/ssh/aliases';
import { addSpending, readSpending } from '../../electron/store/ledger';
import { deferred } from '../../electron/system/async';
import { sendDraft, setDraftText } from '../../renderer/stores/drafts';
import { NEW_METER } from '../../shared/model/cost';
import { dayOf, lastDays } from '../../shared/model/spending';
import { CANNOT_MOVE } from '../../shared/rules/protection';
import { colouredText } from '../../shared/text/plain-text';
import { TerminalFilter } from '../../shared/text/terminal-filter';
import { lidAnswerOf, standingNotices, trayStatusOf } from '../../shared/view/app-status';
import { controlsOf, describeProgress, minutesLeft } from '../../shared/view/describe';
import { tookOverNotice } from '../../shared/view/notice';
import { NOW, SPEC, stateWith, wardenState } from './support/app-state.mjs';

const filtered = (chunks, keepsScrollback) => {
  const filter = new TerminalFilter(keepsScrollback);
  return chunks.map((chunk) => filter.push(chunk)).join('');
};
const DRAWING = [
  'é🙂',
  '\r\n',
  '\x1b[1;38:2::1:2:3m',
  '\x1b[10;2H',
  '\x1b[2J',
  '\x1b[?1049h',
  '\x1b[?25;2004l',
  '\x1b7',
  '\x1b(B',
  '\x1b[5 q',
];
const HARMFUL = [
  ...[
    '\x1b]52;c;aGk=\x07',
    '\x1b]8;;file:///x\x1b\\',
    '\x1b]0;title\x9c',
    '\x1b]11;?\x07',
    '\x1bP$qm\x1b\\',
    '\x1b_Ga=q\x1b\\',
    '\x1bktitle\x1b\\',
  ],
  ...[
    '\x1b[c',
    '\x1b[>c',
    '\x1b[6n',
    '\x1b[21t',
    '\x1b[>0q',
    '\x1b[?u',
    '\x1b[>1u',
    '\x1b[?2026$p',
    '\x1b[?1004h',
    '\x1b[5i',
    '\x1b[>4;2m',
    '\x1bZ',
    '\x1bc',
    '\x05',
    '\x1b[999999999b',
  ],
];

test('a sandbox’s screen keeps its drawing and loses everything else, however it is cut into pieces', () => {
  const pieces = fc.array(fc.constantFrom(...DRAWING, ...HARMFUL), { maxLength: 12 });
  fc.assert(
    fc.property(pieces, fc.integer({ min: 1, max: 9 }), (parts, size) => {
      const chunks = parts.join('').match(new RegExp(`[^]{1,${size}}`, 'g')) ?? [];
      expect(filtered(chunks)).toBe(parts.filter((part) => DRAWING.includes(part)).join(''));
    }),
    { seed: 1, numRuns: 500 },
  );
  expect([filtered(['\x1b[3J']), filtered(['\x1b[3J'], true)]).toEqual(['\x1b[3J', '']);
});

test('no mix of fragments lets a harmful sequence form once others are taken out', () => {
  const fragments = fc.array(fc.constantFrom(...'\x1b\x1b\x1b[[]P?6n;c$p\x07\x00\x9b\x9d\n\\'), { maxLength: 14 });
  fc.assert(
    fc.property(fragments, (parts) => {
      const rest = filtered(parts).split('\x1b').slice(1);
      expect(rest.filter((text) => !/^\[[\d;]*P/.test(text))).toEqual([]);
      expect(filtered(parts)).not.toMatch(/[\x80-\x9f]/);
    }),
    { seed: 2, numRuns: 3000 },
  );
  expect(colouredText('\x1b[31mred\x1b[0m\x1b]52;c;x\x07')).toBe('\x1b[31mred\x1b[0m\\x1b]52;c;x\\x07');
});

test.each([
  [{}, 'handed off to box', null, 'working'],
  [{ agentState: 'done' }, 'the agent has finished', 'bringBack', 'ready'],
  [{ agentState: 'done', interactive: true }, 'the agent has finished', 'bringBack', 'ready'],
  [{ agentState: 'failed' }, 'the agent failed', 'resume', 'attention'],
  [{ agentState: 'waiting' }, 'the agent is waiting for you', null, 'attention'],
  [{ deadline: NOW + 600_000 }, '10m to the deadline', 'extend', 'working'],
  [
    {
      state: 'stopped',
      agentState: 'interrupted',
      stopReason: 'budget',
      meter: { ...NEW_METER, tokensUsd: 10 },
    },
    'the budget is spent',
    'raiseBudget',
    'attention',
  ],
])('%j is announced as "%s"', (changes, title, offers, trayStatus) => {
  const state = stateWith(changes);
  expect([[...standingNotices(state, NOW).values()].at(-1), trayStatusOf(state)]).toEqual([
    expect.objectContaining({ title: `shop: ${title}`, offers }),
    trayStatus,
  ]);
});

const QUESTION = { id: 'q1', kind: 'choice', text: 'Which\nstore?', options: ['Postgres', 'SQLite'] };

/** Claude Code and Codex in one sandbox. */
function withTwoSessions(agentState, [first, second], changes) {
  const session = { detail: null, summary: null, question: null };
  const codex = { agent: 'codex', sessionId: 'second' };
  return stateWith({
    spec: { ...SPEC, automatic: true, otherSessions: [codex] },
    agentState,
    sessions: [
      { ...session, agent: 'claude', sessionId: 'first', ...first },
      { ...session, ...codex, ...second },
    ],
    ...changes,
  });
}
const DONE = { agentState: 'done' };
const WORKING = { agentState: 'working' };
const ASKING = { agentState: 'waiting', question: QUESTION };

test.each([
  ['working', [DONE, WORKING], [], 'working'],
  ['working', [WORKING, ASKING], [['Codex has a question', 'answer']], 'attention'],
  ['working', [{ agentState: 'failed' }, WORKING], [['Claude Code failed', null]], 'attention'],
  ['waiting', [DONE, ASKING], [['Codex has a question', 'answer']], 'attention'],
  ['done', [DONE, DONE], [['the agents have finished', 'bringBack']], 'ready'],
])('a sandbox that is %s, with the sessions %j', (overall, sessions, notices, trayStatus) => {
  const state = withTwoSessions(overall, sessions);
  const [view] = state.sandboxes;
  expect({
    first: view.agentState,
    progress: describeProgress(view),
    question: view.question,
    notices: [...standingNotices(state, NOW).values()].map(({ title, offers }) => [title.slice(6), offers]),
    trayStatus: trayStatusOf(state),
  }).toEqual({
    first: sessions[0].agentState,
    progress: overall,
    question: sessions[1].question ?? null,
    notices,
    trayStatus,
  });
});

test('a choice names the time at which the agent decides, unless the deadline comes first or time stands still', () => {
  const answerBy = (inMs, changes) =>
    withTwoSessions('waiting', [DONE, { ...ASKING, answerBy: NOW + inMs }], changes).sandboxes[0].sessions[1].answerBy;
  expect([answerBy(60_000), answerBy(7_200_000), answerBy(60_000, { state: 'paused' })]).toEqual([
    new Date(NOW + 60_000).toISOString(),
    null,
    null,
  ]);
});

test('a notification leaves out a secret that a question quotes', () => {
  const question = { id: 'q1', kind: 'permission', text: 'curl -H "Authorization: Bearer abc123"', options: [] };
  expect([...standingNotices(withTwoSessions('waiting', [DONE, { ...ASKING, question }]), NOW).values()]).toMatchObject(
    [{ title: 'shop: Codex asks for permission', body: 'curl -H "Authorization: Bearer [removed]"' }],
  );
});

test('a question is one notice, through the idle stop, and the next question is another', () => {
  const stopped = withTwoSessions('waiting', [DONE, ASKING], { state: 'stopped', stopReason: 'idle' });
  const next = withTwoSessions('waiting', [DONE, { ...ASKING, question: { ...QUESTION, id: 'q2' } }]);
  const keysOf = (state) => [...standingNotices(state, NOW).keys()];
  expect(keysOf(stopped)).toEqual(keysOf(withTwoSessions('working', [WORKING, ASKING])));
  expect(keysOf(next)).not.toEqual(keysOf(stopped));
  const [view] = stopped.sandboxes;
  expect([describeProgress(view), controlsOf(view).resume, tookOverNotice(view)]).toEqual([
    'waiting',
    false,
    {
      title: 'shop: Codex has a question',
      body: 'It moved to box. Which store? (Postgres / SQLite)',
      sandbox: 'calm-otter',
      offers: 'answer',
      key: 'calm-otter moved',
    },
  ]);
});

test.each([
  [0, 'under 1m left'],
  [59_400, 'under 1m left'],
  [59_600, '1m left'],
  [150_000, '2m left'],
  [3_659_000, '1h left'],
  [5_430_000, '1h30m left'],
])('with %d ms to the deadline, the tray says "%s"', (leftMs, text) => {
  expect(minutesLeft(stateWith({ deadline: NOW + leftMs }).sandboxes[0], NOW)).toBe(text);
});

test('the lid is safe only when every working session is ready, and an unprotected one is announced', () => {
  const sessions = [
    { id: 'a', activity: 'working' },
    { id: 'b', activity: 'idle' },
  ];
  const protection = {
    sessionId: 'a',
    repo: '/shop',
    state: 'ready',
    checkpointAt: new Date(NOW - 2000).toISOString(),
  };
  const exposed = stateWith(null, {
    sessions,
    protections: [{ ...protection, state: 'unprotected', detail: 'No key.', fix: 'Add one.' }],
  });
  expect(
    [stateWith(null, { sessions, protections: [protection] }), stateWith(null, { sessions }), exposed].map(
      (state) => lidAnswerOf(state, NOW).text,
    ),
  ).toEqual([
    'Safe to close the lid (checkpoint 2s old)',
    'Closing the lid would stop 1 agent',
    'Not ready in shop: No key.',
  ]);
  expect([[...standingNotices(exposed, NOW).values()][0].title, trayStatusOf(exposed)]).toEqual([
    'shop: not protected',
    'unprotected',
  ]);
});

test('a session that can’t move is announced only to somebody who uses automatic handoff, and a repo only once', () => {
  const sessions = ['a', 'b'].map((id) => ({ id, activity: 'working' }));
  const protections = sessions.map(({ id }) => ({
    sessionId: id,
    repo: '/home/me',
    state: 'unprotected',
    reason: CANNOT_MOVE,
    detail: 'It never moves.',
  }));
  const bodies = (autoRepos) =>
    [...standingNotices(stateWith(null, { sessions, protections, autoRepos }), NOW).values()].map(({ body }) => body);
  expect([bodies([]), bodies([{ repo: '/shop' }])]).toEqual([[], ['It never moves.']]);
});

test('the window sends a draft again under the same id, until it has arrived or is changed', async () => {
  const ids = [];
  const send = async (text, arrives) => {
    setDraftText('calm-otter', text);
    const sending = sendDraft('calm-otter', async (_text, id) => {
      ids.push(id);
      if (!arrives) throw new Error('The link was cut.');
    });
    await (arrives ? sending : expect(sending).rejects.toThrow('was cut'));
  };
  await send('Deploy.', false);
  await send('Deploy.', true);
  await send('Deploy.', false);
  await send('Deploy to staging.', true);
  expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 0, 2, 3]);
});

test('costs are counted once, on the day that they were seen or last worked on, across a sandbox’s handoffs', async () => {
  const home = mkdtempSync(join(tmpdir(), 'ledger-'));
  const note = (startedAt, tokensUsd, changes) =>
    addSpending(home, 'box', wardenState({ meter: { ...NEW_METER, startedAt, tokensUsd }, ...changes }));
  const today = NOW;
  const tomorrow = NOW + 86_400_000;
  await Promise.all([note(1, 1), note(1, 1)]);
  await note(1, 3, { state: 'stopped', checkpointAt: today, updatedAt: tomorrow });
  await note(2, 0.5, { updatedAt: tomorrow });
  await note(1, 3);
  expect((await readSpending(home)).map(({ day, tokensUsd }) => [day, tokensUsd])).toEqual([
    [dayOf(today), 3],
    [dayOf(tomorrow), 0.5],
  ]);
  expect(lastDays(5, NOW)).toEqual(['2026-12-31', '2027-01-01', '2027-01-02', '2027-01-03', '2027-01-04']);
});

test('what a standby costs before it takes over is counted apart', async () => {
  const home = mkdtempSync(join(tmpdir(), 'ledger-'));
  for (const [owner, earlierComputeUsd] of [
    ['laptop', 1],
    ['sandbox', 3],
  ]) {
    const meter = { ...NEW_METER, startedAt: 1, earlierComputeUsd };
    await addSpending(home, 'box', wardenState({ spec: { ...SPEC, automatic: true }, ownership: { owner }, meter }));
  }
  expect(await readSpending(home)).toMatchObject([{ standbyUsd: 1, computeUsd: 3 }]);
});

test('ssh_config’s aliases are found as people write them', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'ssh-'));
  const config = `\ufeffHost box "my pi" # home\r\n  HostName x\r\nhost=*.corp !bad gpu?\r\nINCLUDE ${folder}/*.conf ${folder}/config\r\n#Host old\r\n`;
  writeFileSync(join(folder, 'config'), config);
  writeFileSync(join(folder, 'work.conf'), '\tHost build box\n');
  expect(await sshAliases(join(folder, 'config'))).toEqual(['box', 'my pi', 'build']);
});

test('an action waits for earlier ones on its subject, also for one that fails, and for no other subject', async () => {
  const queue = new ActionQueue();
  const adding = deferred();
  const ran = [];
  const run = (id, doing, work) =>
    queue.run({ id, doing, isMove: false }, async () => {
      ran.push(doing);
      return work?.();
    });
  const results = Promise.allSettled([
    run('host:e2b', 'Checking', () => adding.promise.then(() => Promise.reject(new Error('no answer')))),
    run('host:e2b', 'Saving', () => 'saved'),
    run('host:e2b', 'Removing'),
  ]);
  await run('host:box', 'Installing');
  expect(ran).toEqual(['Checking', 'Installing']);

  adding.resolve();
  expect(await results).toMatchObject([{ reason: { message: 'no answer' } }, { value: 'saved' }, { value: undefined }]);
  expect(ran).toEqual(['Checking', 'Installing', 'Saving', 'Removing']);
});

test('a move waits its turn, and refuses every later action on its subject until it has ended', async () => {
  const queue = new ActionQueue();
  const fetching = deferred();
  const run = (doing, isMove, work) => queue.run({ id: 'calm-otter', doing, isMove }, async () => work());
  const preview = run('Fetching the work', false, () => fetching.promise);
  const move = run('Bringing it back', true, () => Promise.reject(new Error('a conflict')));
  const refusal = { code: 'busy', message: 'Bringing it back is still under way.' };
  for (const isMove of [false, true]) await expect(run('Stopping', isMove, () => 'ran')).rejects.toMatchObject(refusal);

  fetching.resolve();
  await preview;
  await expect(move).rejects.toThrow('a conflict');
  expect(await run('Stopping', false, () => 'ran')).toBe('ran');
});
