import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bootScript } from '../../electron/remote/paths';
import { LidhopError } from '../../shared/model/errors';
import { overallState } from '../../shared/model/sessions';
import { CARRY_ON } from '../../shared/model/spec';
import { SECOND } from '../../shared/text/quantities';
import { KEY } from './support/host.mjs';
import { BASE, CODEX_KEY, KEYS, otherSession, specWith, standby, working } from './support/sandbox-scene.mjs';

const CODEX = otherSession('codex', 2);
const CLAUDE = otherSession('claude', 3);
const MIXED = { otherSessions: [CODEX] };
const statesOf = ({ agentState, sessions }) => [agentState, ...sessions.map((session) => session.agentState)];

test.each([
  ['done done', 'done'],
  ['done waiting working', 'working'],
  ['failed waiting done', 'waiting'],
  ['done interrupted failed', 'failed'],
  ['done interrupted', 'interrupted'],
  ['done none', 'none'],
])('sessions that are %s are %s together', (states, overall) => {
  expect(overallState(states.split(' ').map((agentState) => ({ agentState })))).toBe(overall);
});

test('every session is rehearsed and started, is told of the others, and calls its own vendor with its own key', async () => {
  const { sandbox, model, call, go } = await standby({ otherSessions: [CODEX, CLAUDE] });
  await call('rehearse');
  expect([sandbox.rehearsed, model.calls]).toEqual([[0, 1, 2], []]);
  expect(statesOf(await go())).toEqual(['working', 'working', 'working', 'working']);
  expect([0, 1, 2].map((session) => sandbox.agentOf(session).prompt)).toEqual(['Do the task.', CARRY_ON, CARRY_ON]);
  expect(sandbox.agentOf(0).briefing).toContain(`Codex ${CODEX.sessionId}, Claude Code ${CLAUDE.sessionId}.`);
  expect(sandbox.agentOf(1).briefing).not.toContain(CODEX.sessionId);

  await sandbox.agentOf(1).step();
  expect(model.calls.at(-1).headers.authorization).toBe(`Bearer ${CODEX_KEY.key}`);
  expect(JSON.stringify(model.calls.at(-1))).not.toContain(KEY.key);
  await sandbox.agentOf(2).step();
  expect(model.calls.at(-1).headers['x-api-key']).toBe(KEY.key);
  expect(await sandbox.keeper.askModel({ session: 1, placeholderKey: sandbox.agentOf(0).placeholderKey })).toBe(404);
});

test('if one session doesn’t start, they all stay the laptop’s', async () => {
  const { sandbox, state, go } = await standby(MIXED);
  sandbox.overrides.startAgent = async (_, { session }) => {
    if (session === 1) throw new LidhopError('agent_did_not_start', 'Codex did not start.');
    return { sessionId: state().spec.sessionId };
  };
  await expect(go()).rejects.toMatchObject({ code: 'agent_did_not_start', message: 'Codex did not start.' });
  expect(state()).toMatchObject({ state: 'stopped', ownership: { owner: 'laptop' } });
  expect([statesOf(state()), sandbox.isRunning]).toEqual([['failed', 'failed', 'failed'], false]);
});

test('"go" can leave a session behind, and can’t add one', async () => {
  const { sandbox, go } = await standby(MIXED);
  await expect(go({ sessions: { otherSessions: [CLAUDE] } })).rejects.toMatchObject({ code: 'protocol' });
  expect(statesOf(await go({ sessions: { otherSessions: [] } }))).toEqual(['working', 'working']);
  expect(sandbox.runs).toHaveLength(1);
});

test('each session has its own state, queue and log, and the sandbox is idle only once all are', async () => {
  const { time, sandbox, call, state, log } = await working({ ...MIXED, idleMs: 2 * SECOND });
  await call('send', { prompt: 'For Claude.', ...KEYS });
  await sandbox.agentOf(1).finish('Codex is done.');
  expect(statesOf(await call('status'))).toEqual(['working', 'working', 'done']);
  const sent = await call('send', { sessionId: CODEX.sessionId, prompt: 'For Codex.', ...KEYS });
  expect([sent.queue, sandbox.agentOf(1).prompt]).toEqual([['For Claude.'], 'For Codex.']);
  await expect(call('send', { sessionId: 'another', prompt: 'Hm.', ...KEYS })).rejects.toMatchObject({
    code: 'no_session',
  });
  await sandbox.agentOf(1).fail('Codex broke.');
  await time.pass(5 * SECOND);
  for (let turns = 0; turns < 2; turns++)
    await sandbox
      .agentOf(0)
      .finish('Claude is done.')
      .then(() => time.pass(SECOND));
  await time.until('it has stopped', () => state().state === 'stopped');
  expect([statesOf(state()), state().detail]).toEqual([['failed', 'done', 'failed'], 'Codex broke.']);
  expect(state().sessions.map(({ summary }) => summary)).toEqual(['Claude is done.', 'Codex is done.']);
  const ofCodex = (await log()).filter(({ sessionId }) => sessionId === CODEX.sessionId);
  expect(ofCodex.map(({ text }) => text)).toEqual([CARRY_ON, 'Codex is done.', 'For Codex.', 'Codex broke.']);

  await expect(call('resume', { key: KEY })).rejects.toMatchObject({ code: 'no_key' });
  expect(statesOf(await call('resume', KEYS))).toEqual(['working', 'done', 'working']);
});

test('one session’s crash or refused key leaves the other alone', async () => {
  const { time, sandbox, model, call } = await working(MIXED);
  await sandbox.agentOf(1).crash();
  expect((await call('status')).sessions.map(({ retry }) => retry?.reason)).toEqual([undefined, 'It crashed.']);
  await time.until('it is resumed', () => sandbox.runs.length === 3);
  await time.pass(SECOND);
  model.fault = { status: 401 };
  await sandbox.agentOf(1).step();
  await time.pass(SECOND);
  const state = await call('status');
  expect([statesOf(state), state.sessions[1].detail]).toEqual([
    ['working', 'working', 'failed'],
    expect.stringContaining('Codex key'),
  ]);
  expect(sandbox.agentOf(0)).toMatchObject({ isRunning: true, instructions: [{ text: 'Do the task.' }] });
});

test('the budget is one for all', async () => {
  const { time, sandbox, model, state } = await working({ ...MIXED, budgetUsd: 1.5 });
  model.usage = { input_tokens: 1_000_000, output_tokens: 0 };
  for (const session of [0, 1]) await sandbox.agentOf(session).step();
  await time.pass(SECOND);
  expect([state().stopReason, statesOf(state())]).toEqual(['budget', ['interrupted', 'interrupted', 'interrupted']]);
});

test.each([
  ['a crash of the sandbox', ({ sandbox }) => sandbox.keeper.kill()],
  [
    'a restart of a host that keeps keys',
    ({ host, call }) => host.restart().then(() => call('resumeCutOff', { key: null })),
  ],
])('after %s, the sessions that were working are resumed', async (_, fault) => {
  const scene = await standby({ otherSessions: [CODEX, CLAUDE], keepsKey: true });
  const { time, host, sandbox, call, go } = scene;
  mkdirSync(dirname(bootScript(host.folder)));
  writeFileSync(bootScript(host.folder), '');
  await go();
  await sandbox.agentOf(0).finish();
  await fault(scene);
  await time.until('both are resumed', () => sandbox.runs.length === 5);
  await time.pass(SECOND);
  expect(statesOf(await call('status'))).toEqual(['working', 'done', 'working', 'working']);
  expect([await sandbox.agentOf(1).step(), await sandbox.agentOf(2).step()]).toEqual([200, 200]);
});

test('a return ends them all, and says which one it cut off', async () => {
  const { sandbox, call } = await working(MIXED);
  await sandbox.agentOf(0).finish();
  const { sessions } = await call('endAgent');
  expect(sessions.map(({ agentState, endedByReturn }) => [agentState, endedByReturn])).toEqual([
    ['done', undefined],
    ['interrupted', true],
  ]);
  expect(sandbox.runs.map(({ isRunning }) => isRunning)).toEqual([false, false]);
});

describe('a standby', () => {
  const AUTOMATIC = { automatic: true, firstPrompt: 'Finish up.' };
  const standByFor = (changes, more) => ({ session: specWith(changes), ...KEYS, ...more });

  test('restarts only for an agent that it lacks, and gives each session the first prompt', async () => {
    const { sandbox, call, state } = await standby(AUTOMATIC);
    const { keeper } = sandbox;
    await call('standBy', standByFor({ otherSessions: [CLAUDE] }));
    expect(sandbox.keeper).toBe(keeper);
    await call('standBy', standByFor(MIXED));
    const { keeper: restarted } = sandbox;
    expect([restarted === keeper, state().base]).toEqual([false, BASE]);
    expect((await call('standBy', standByFor({}))).spec.otherSessions).toBeUndefined();
    await call('standBy', standByFor(MIXED));
    expect(sandbox.keeper).toBe(restarted);
    await call('goOnSleep', { epoch: state().ownership.epoch });
    expect(sandbox.prompts).toEqual(['Finish up.', 'Finish up.']);
  });

  test('can have another agent’s session as its first', async () => {
    const { sandbox, model, call, state } = await standby(AUTOMATIC);
    await call('standBy', { session: specWith(CODEX), key: CODEX_KEY });
    await call('goOnSleep', { epoch: state().ownership.epoch });
    expect([state().spec, sandbox.runs.length]).toMatchObject([{ agent: 'codex', madeFor: 'claude' }, 1]);
    expect(model.calls[0].headers.authorization).toBe(`Bearer ${CODEX_KEY.key}`);
  });

  test.each([
    ['an agent that the host lacks', {}, 'agent_missing'],
    ['no key', { otherKeys: undefined }, 'no_key'],
    ['an old revision', { revision: 0 }, 'stale_epoch'],
  ])('is left as it was by a new session with %s', async (_, more, code) => {
    const { host, sandbox, call, state } = await standby(AUTOMATIC);
    host.missingAgents = ['codex'];
    const { spec, standbyRevision } = state();
    await expect(call('standBy', standByFor(MIXED, more))).rejects.toMatchObject({ code });
    expect([state().spec, state().standbyRevision, sandbox.isRunning]).toEqual([spec, standbyRevision, true]);
  });

  test('takes a checkpoint once', async () => {
    const { call, state } = await standby(AUTOMATIC);
    const refresh = { checkpoint: 'b'.repeat(40), cut: {}, revision: state().standbyRevision };
    await call('refresh', refresh);
    await expect(call('refresh', { ...refresh, checkpoint: BASE })).rejects.toMatchObject({ code: 'stale_epoch' });
    expect(state()).toMatchObject({ state: 'standby', base: refresh.checkpoint });
  });
});
