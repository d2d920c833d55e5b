import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bootScript, sandboxPaths } from '../../electron/remote/paths';
import { CARRY_ON } from '../../shared/model/spec';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import { KEY } from './support/host.mjs';
import { ID, standby, working } from './support/sandbox-scene.mjs';

const CHOICE = { id: 'q1', kind: 'choice', text: 'Which database?', options: ['Postgres', 'SQLite'] };
const PLAN = { id: 'q2', kind: 'plan', text: 'First this.\nThen that.', options: [] };
const PERMISSION = { id: 'q3', kind: 'permission', text: 'Bash: make deploy', options: [] };
const APPROVE = { kind: 'approve' };
const saying = (text) => ({ kind: 'text', text });
const BRIEF = { idleMs: 2 * SECOND, patienceMs: 6 * SECOND };

async function waiting(question, changes) {
  const scene = await working(changes);
  await scene.sandbox.agent.ask(question);
  const answer = (given, questionId = question.id) => scene.call('answer', { questionId, answer: given, key: KEY });
  const untilStopped = () => scene.time.until('it has stopped', () => scene.state().state === 'stopped');
  return { ...scene, answer, untilStopped };
}

test('a question ends `wait`, its answer reaches the running agent once, and both are in the log', async () => {
  const { sandbox, call, answer, log } = await waiting(CHOICE);
  expect(await call('wait', { timeoutMs: MINUTE })).toMatchObject({
    isAtRest: true,
    state: { agentState: 'waiting', sessions: [{ question: CHOICE }] },
  });
  expect(await answer(saying('SQLite'))).toMatchObject({ agentState: 'working', sessions: [{ question: null }] });
  await sandbox.agent.ask(PERMISSION);
  expect((await answer(saying('SQLite'))).sessions[0].question).toEqual(PERMISSION);
  await expect(answer(saying('Postgres'))).rejects.toMatchObject({ code: 'no_question' });
  expect([sandbox.runs.length, sandbox.agent.answers]).toEqual([1, [saying('SQLite')]]);
  expect((await log()).map(({ text }) => text)).toEqual(
    expect.arrayContaining(['The agent asks: Which database?\n1. Postgres\n2. SQLite', 'Answered: SQLite']),
  );
});

test.each([
  ['an approval of a choice', CHOICE, APPROVE, undefined, 'usage'],
  ['a denial of a choice', CHOICE, { kind: 'deny' }, undefined, 'usage'],
  ['only spaces', CHOICE, saying('  '), undefined, 'usage'],
  ['the answer that only patience gives', PERMISSION, { kind: 'unanswered' }, undefined, 'usage'],
  ['an answer to another question', PERMISSION, APPROVE, 'q0', 'no_question'],
])('%s is refused, and the question stays open', async (_, question, given, id, code) => {
  const { sandbox, call, answer } = await waiting(question);
  await expect(answer(given, id)).rejects.toMatchObject({ code });
  expect([(await call('status')).sessions[0].question, sandbox.agent.answers]).toEqual([question, []]);
});

test('an instruction never answers a question or wakes its sandbox, and is delivered after the answer', async () => {
  const { time, sandbox, call, answer, untilStopped } = await waiting(PERMISSION, BRIEF);
  expect(await call('send', { prompt: 'yes', key: KEY })).toMatchObject({ agentState: 'waiting', queue: ['yes'] });
  await untilStopped();
  expect(await call('send', { prompt: 'Then this.', key: KEY })).toMatchObject({
    state: 'stopped',
    agentState: 'waiting',
  });
  expect(await call('resume', { key: KEY })).toMatchObject({ state: 'running', agentState: 'waiting' });
  expect([sandbox.agent.answers, sandbox.prompts]).toEqual([[], ['Do the task.']]);
  await answer({ kind: 'deny' });
  for (let turns = 0; turns < 2; turns++) await sandbox.agent.finish().then(() => time.pass(SECOND));
  expect(sandbox.prompts.slice(1)).toEqual([expect.stringContaining('has denied it'), 'yes', 'Then this.']);
});

describe('a question outlives', () => {
  const endings = {
    'the idle stop': ({ untilStopped }) => untilStopped(),
    '`stop`': ({ call }) => call('stop'),
    'a restart of the host': ({ host }) => host.restart(),
    'a crash of its agent': ({ sandbox }) => sandbox.agent.crash(),
    'a crash of the sandbox': ({ sandbox, untilStopped }) => sandbox.keeper.kill().then(untilStopped),
    'a return that was not finished': ({ call }) => call('endAgent'),
    'an agent that won’t take the answer': ({ sandbox }) => (sandbox.agent.refuses = true),
  };
  test.each(Object.keys(endings))('%s, and a new run is told the question and the answer', async (ending) => {
    const scene = await waiting(PLAN, BRIEF);
    const { sandbox, call, answer } = scene;
    await endings[ending](scene);
    await scene.time.pass(SECOND);
    expect((await call('list')).sandboxes).toMatchObject([{ agentState: 'waiting', sessions: [{ question: PLAN }] }]);
    for (let times = 0; times < 2; times++)
      expect(await answer(APPROVE)).toMatchObject({ state: 'running', agentState: 'working', queue: [] });
    expect(sandbox.runs).toHaveLength(2);
    expect(sandbox.agent.instructions).toMatchObject([
      {
        approved: PLAN,
        text: expect.stringMatching(/^\[Lidhop].*\n> First this.\n> Then that.\n\nThe user has approved/),
      },
    ]);
  });

  test('a return, even if the agent withdraws it as it is ended', async () => {
    const { time, sandbox, call, answer, state } = await waiting(CHOICE, BRIEF);
    sandbox.overrides.endAgent = async () => {
      await sandbox.agent.report('working');
      await sandbox.agent.report('done');
      await sandbox.agent.end();
      return null;
    };
    const { spec, base } = await call('endAgent');
    await time.pass(10 * SECOND);
    await call('release', { computer: spec.computer, checkpoint: base, keep: false });
    expect([state().sessions[0].question, sandbox.runs.length]).toEqual([CHOICE, 1]);
    await expect(answer(saying('SQLite'))).rejects.toMatchObject({ code: 'wrong_state' });
  });
});

test('words for a permission deny it, and approve nothing', async () => {
  const { sandbox, call, answer } = await waiting(PERMISSION);
  await call('stop');
  await answer(saying('yes'));
  expect(sandbox.agent.instructions).toEqual([
    { id: expect.any(String), text: expect.stringMatching(/denied it.*They say: yes$/) },
  ]);
});

test('a question that is answered in the agent’s own UI is closed', async () => {
  const { sandbox, answer } = await waiting(PERMISSION);
  await sandbox.agent.report('working');
  await expect(answer(APPROVE)).rejects.toMatchObject({ code: 'no_question' });
});

test('an answer that the budget refuses leaves the question open', async () => {
  const { call, answer, untilStopped } = await waiting(CHOICE, { usdPerHour: 3600, budgetUsd: 2 });
  await untilStopped();
  await expect(answer(saying('SQLite'))).rejects.toMatchObject({ code: 'budget_spent' });
  await call('extend', { budgetUsd: 100 });
  expect((await answer(saying('SQLite'))).agentState).toBe('working');
});

describe('patience', () => {
  test('is 15 minutes unless the spec says otherwise, and a pause does not count', async () => {
    const { time, host, call } = await waiting(CHOICE);
    const askedAt = host.clock.now();
    await call('pause');
    await time.pass(5 * SECOND);
    expect((await call('resume', { key: null })).sessions[0].answerBy).toBe(askedAt + 15 * MINUTE + 5 * SECOND);
  });

  test.each([
    ['before the idle stop', { ...BRIEF, idleMs: MINUTE }],
    ['in a VM, which stays up for it', { ...BRIEF, isolation: 'vm' }],
  ])('runs out %s', async (_, changes) => {
    const { time, sandbox, state } = await waiting(CHOICE, changes);
    await time.pass(5 * SECOND);
    expect(state()).toMatchObject({ state: 'running', agentState: 'waiting' });
    await time.pass(2 * SECOND);
    expect([state().agentState, sandbox.agent.answers]).toEqual(['working', [{ kind: 'unanswered' }]]);
  });

  test('wakes a sandbox that has stopped meanwhile, under the deadline that it had', async () => {
    const { time, sandbox, state, answer, untilStopped } = await waiting(CHOICE, BRIEF);
    const { deadline } = state();
    await untilStopped();
    await time.until('it works again', () => state().agentState === 'working');
    expect([state().deadline, sandbox.agent.prompt]).toEqual([deadline, expect.stringContaining('Nobody answered')]);
    await expect(answer(saying('SQLite'))).rejects.toMatchObject({ code: 'no_question' });
  });

  test('runs out after a restart of a host that keeps keys, which are deleted at the end', async () => {
    const { time, host, sandbox, call, state, go } = await standby({ ...BRIEF, keepsKey: true });
    mkdirSync(dirname(bootScript(host.folder)));
    writeFileSync(bootScript(host.folder), '');
    await go();
    await sandbox.agent.ask(CHOICE);
    await time.until('it has stopped', () => state().state === 'stopped');
    await host.restart();
    await call('resumeCutOff', { key: null });
    await time.until('it works again', () => state().agentState === 'working');
    await sandbox.agent.finish();
    await call('stop');
    expect(existsSync(sandboxPaths(host.folder, ID).keptKey)).toBe(false);
  });

  test.each([
    ['for a plan', PLAN, {}],
    ['for a permission', PERMISSION, {}],
    ['when it is for ever', CHOICE, { patienceMs: null }],
    ['after the deadline', CHOICE, { deadlineMs: 5 * SECOND }],
    ['after `stop`', CHOICE, {}, 'stop'],
    ['once a return has begun', CHOICE, {}, 'endAgent'],
  ])('does not run out %s', async (_, question, changes, step) => {
    const { time, sandbox, call, state, untilStopped } = await waiting(question, { ...BRIEF, ...changes });
    await untilStopped();
    if (step) await call(step);
    await time.pass(10 * SECOND, SECOND);
    expect(state()).toMatchObject({ state: 'stopped', agentState: 'waiting', sessions: [{ question }] });
    expect([sandbox.runs.length, sandbox.agent.answers]).toEqual([1, []]);
  });
});

describe('a session that is handed off with its question', () => {
  test('waits with no agent, which is told of the move along with the answer', async () => {
    const { sandbox, call, go } = await standby({ question: CHOICE });
    expect(await go({ prompt: CARRY_ON })).toMatchObject({
      ownership: { owner: 'sandbox' },
      agentState: 'waiting',
      queue: [],
      sessions: [{ question: CHOICE }],
    });
    expect(sandbox.runs).toEqual([]);
    await call('stop');
    await call('answer', { questionId: CHOICE.id, answer: saying('SQLite'), key: KEY });
    expect(sandbox.agent).toMatchObject({
      briefing: expect.stringContaining('has moved from the user’s laptop'),
      prompt: expect.stringContaining('The user’s answer: SQLite'),
    });
  });

  test('keeps it while its UI is opened, and gets the user’s prompt after the answer', async () => {
    const { sandbox, call, go } = await standby();
    expect((await go({ sessions: { question: PLAN } })).queue).toEqual(['Do the task.']);
    expect((await call('openTerminal', { kind: 'agent', key: null })).sessions[0].question).toEqual(PLAN);
    await call('answer', { questionId: PLAN.id, answer: APPROVE, key: KEY });
    expect(sandbox.runs).toMatchObject([{ showsUi: true, instructions: [{ approved: PLAN }] }]);
  });
});

test.each([
  [undefined, 'not answered after 15m comes back to you'],
  [null, 'waits until they answer'],
])('with the patience %s, the agent is told that it may ask', async (patienceMs, words) => {
  const { sandbox } = await working({ patienceMs });
  expect(sandbox.agent.briefing).toContain(words);
  expect(sandbox.agent.briefing).not.toContain('Nobody is watching');
});
