// Several sessions in one repo, with the real engine, guard, gate and warden. The agents, clocks and network are fake.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { autoStatus } from '../../electron/engine/auto/status';
import { handOff } from '../../electron/engine/handoff/hand-off';
import { planHandoff } from '../../electron/engine/handoff/plan';
import { keepHere } from '../../electron/engine/ownership/keep';
import { findSandbox } from '../../electron/engine/sandboxes/find';
import { recoverSandbox } from '../../electron/engine/sandboxes/recover';
import { sandboxPaths } from '../../electron/remote/paths';
import { readGrant, saveGrant } from '../../electron/store/grants';
import { readRecord } from '../../electron/store/records';
import { storesFolder } from '../../electron/store/repos';
import { LidhopError } from '../../shared/model/errors';
import { movedSessions } from '../../shared/model/spec';
import { SECOND } from '../../shared/text/quantities';
import { FakeHost } from './support/host.mjs';
import { FakeLaptop } from './support/laptop.mjs';
import { FakeLink } from './support/link.mjs';
import { FakeTime } from './support/time.mjs';

const LEASE_MS = 12 * SECOND;
const QUESTION = { id: 'q1', kind: 'choice', text: 'Which database?', options: ['Postgres', 'SQLite'] };

/** A laptop with a key for each agent, and a Claude Code session at work. */
async function scene() {
  const time = new FakeTime();
  const host = new FakeHost(time.newClock());
  const link = new FakeLink(host);
  const laptop = await FakeLaptop.create(time, link);
  await laptop.saveKey('codex');
  const open = (agent) => laptop.agent.open(laptop.repo, agent);
  const claude = await open('claude');
  const until = (what, check) => time.until(what, check, { withinMs: 90 * SECOND });
  const plan = (engine, request) => planHandoff(engine, { cwd: laptop.repo, terms: {}, ...request });
  return {
    ...{ time, host, link, laptop, open, claude, until, agent: laptop.agent },
    plan: (request) => laptop.run((engine) => plan(engine, request)),
    handOff: (request, reporter) =>
      laptop.run(async (engine) => handOff(engine, await plan(engine, request), { progress() {}, ...reporter })),
    idsIn: (id) => movedSessions(host.stateOf(id).spec).map(({ sessionId }) => sessionId),
    mayAct: (...ids) => Promise.all(ids.map((id) => laptop.agentMayAct(id))),
    untilProtection: (id, expected) =>
      until(`the session is ${expected}`, () => {
        const { state, reason } = laptop.protectionOf(id) ?? {};
        return [state, reason].includes(expected);
      }),
    /** The names of the side files in the checkpoint that a sandbox was given last. */
    async filesIn(id) {
      const store = join(storesFolder(laptop.home), (await readRecord(laptop.home, id)).repo.store);
      const manifest = execFileSync('git', ['--git-dir', store, 'show', `${host.stateOf(id).base}:manifest.json`]);
      return Object.keys(JSON.parse(manifest).files).sort();
    },
  };
}

async function protectedScene() {
  const s = await scene();
  await s.laptop.turnAutoOn();
  await s.laptop.startGuard(LEASE_MS);
  await s.untilProtection(s.claude, 'ready');
  const id = s.laptop.protectionOf(s.claude).sandbox;
  return { ...s, id, status: (cwd = s.laptop.repo) => s.laptop.run((engine) => autoStatus(engine, cwd)) };
}

const idsOf = (sessions) => sessions.map(({ sessionId }) => sessionId);
const reasonsOf = ({ preview }) => preview.sessionsStaying.map(({ sessionId, reason }) => [sessionId, reason]);
const CODEX_FILE = expect.stringMatching(/^session\/.*rollout-/);
const CLAUDE_FILE = expect.stringMatching(/^session\/(?!.*rollout-)/);
const otherFile = (agent, id) => expect.stringMatching(`^other-sessions/${agent}/${id}/session/`);

describe('a handoff by command', () => {
  test('moves, ends and fences every session at work, and leaves an idle one alone', async () => {
    const s = await scene();
    const [codex, idle] = [await s.open('codex'), await s.open('claude')];
    s.agent.setActivity(idle, 'idle');
    const { id } = await s.handOff();
    expect(s.idsIn(id)).toEqual([codex, s.claude]);
    expect(await s.filesIn(id)).toEqual([otherFile('claude', s.claude), CODEX_FILE]);
    expect([s.agent.sessions.map((session) => session.id), await s.mayAct(codex, s.claude, idle)]).toEqual([
      [idle],
      [false, false, true],
    ]);
    const sent = (name) => s.link.calls.filter(({ method }) => method === name).map(({ params }) => params);
    expect(Object.keys(sent('prepare')[0].otherKeys)).toEqual(['claude']);
    expect(new Set(sent('proveKey').map(({ agent }) => agent))).toEqual(new Set(['claude', 'codex']));
    const grant = await readGrant(s.laptop.home, s.laptop.repo);
    expect(grant.movesAll).toBe(true);
    await saveGrant(s.laptop.home, s.laptop.repo, { host: grant.host, terms: grant.terms });
    expect((await readGrant(s.laptop.home, s.laptop.repo)).movesAll, 'an earlier release’s grant').toBeUndefined();
  });

  test('takes only what --session or --agent names, and nothing along with a new session', async () => {
    const s = await scene();
    const [second, codex] = [await s.open('claude'), await s.open('codex')];
    const moves = async (request) => {
      const { preview } = await s.plan(request);
      return [idsOf(preview.sessions), idsOf(preview.sessionsStaying)];
    };
    expect(await moves({ session: s.claude, only: 'session' })).toEqual([[s.claude], [codex, second]]);
    expect(await moves({ agent: 'claude', only: 'agent' })).toEqual([[second, s.claude], [codex]]);
    expect(await moves({ session: s.claude, only: 'grant' })).toEqual([[s.claude], [codex, second]]);
    expect(await moves({ session: s.claude })).toEqual([[s.claude, codex, second], []]);
    expect(await moves({ agent: 'claude', isNew: true })).toEqual([[null], [codex, second, s.claude]]);
    for (const id of [s.claude, second, codex]) s.agent.setActivity(id, 'idle');
    await expect(s.plan()).rejects.toMatchObject({ code: 'several_sessions' });
  });

  test('names a session that can’t move with the reason, unless it was the one asked for', async () => {
    const s = await scene();
    const [stuck, codex] = [await s.open('claude'), await s.open('codex')];
    s.agent.faults[stuck] = { checkCanEnd: new LidhopError('local_agent_running', 'An editor runs it.') };
    const { dispatch } = s.host;
    s.host.dispatch = (method, params, exchange) =>
      method === 'preflight' && params.agent === 'codex'
        ? Promise.reject(new LidhopError('agent_missing', 'The host has no Codex.'))
        : dispatch(method, params, exchange);
    const plan = await s.plan();
    expect([idsOf(plan.preview.sessions), plan.keys.otherKeys]).toEqual([[s.claude], {}]);
    expect(reasonsOf(plan)).toEqual([
      [stuck, 'local_agent_running'],
      [codex, 'agent_missing'],
    ]);
    expect(plan.preview.warnings.join()).toMatch(/Codex session .* stays here.*The host has no Codex/);
    await expect(s.plan({ session: codex })).rejects.toMatchObject({ code: 'agent_missing' });
    await s.laptop.removeKey();
    await expect(s.plan()).rejects.toMatchObject({ code: 'agent_missing' });
  });

  test('goes on without a session whose agent would not end', async () => {
    const s = await scene();
    const codex = await s.open('codex');
    s.agent.faults[s.claude] = { end: new LidhopError('local_agent_running', 'It did not end.') };
    const warn = vi.fn();
    const { id } = await s.handOff({}, { warn });
    expect([s.idsIn(id), await s.filesIn(id), await s.mayAct(codex, s.claude)]).toEqual([
      [codex],
      [CODEX_FILE],
      [false, true],
    ]);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/stays here.*It did not end/)]]);
  });

  test('says how to reopen each session if the sandbox doesn’t take them', async () => {
    const s = await scene();
    const codex = await s.open('codex');
    const { dispatch } = s.host;
    s.host.dispatch = (method, ...rest) =>
      method === 'go' ? Promise.reject(new LidhopError('agent_did_not_start', 'No.')) : dispatch(method, ...rest);
    const { hint } = await s.handOff().catch((error) => error);
    expect(hint).toMatch(new RegExp(`codex resume .*${codex}.*\\nclaude --resume ${s.claude}`));
    expect(await s.mayAct(codex, s.claude)).toEqual([true, true]);
  });

  test('carries the questions that are open when the agents are ended', async () => {
    const s = await scene();
    const [answered, asking] = [await s.open('claude'), await s.open('claude')];
    s.agent.questions = { [answered]: QUESTION, [asking]: { ...QUESTION, id: 'q2' } };
    s.agent.setActivity(answered, 'waiting');
    expect((await s.plan()).preview.sessions.map(({ question }) => question)).toEqual([null, QUESTION, null]);
    const meanwhile = async () => {
      s.agent.setActivity(answered, 'working');
      s.agent.setActivity(asking, 'waiting');
    };
    const { id } = await s.handOff({}, { beforeEnding: meanwhile });
    const questions = movedSessions(s.host.stateOf(id).spec).map(({ sessionId, question }) => [
      sessionId,
      question?.id,
    ]);
    expect(questions).toEqual([
      [asking, 'q2'],
      [answered, undefined],
      [s.claude, undefined],
    ]);
  });
});

test('a lost sandbox is recovered with all its sessions and their open questions, and `keep` frees them all', async () => {
  const s = await scene();
  const codex = await s.open('codex');
  const { id } = await s.handOff();
  await s.time.run(s.host.sandbox(id).agentOf(1).ask(QUESTION));
  rmSync(sandboxPaths(s.host.folder, id).marker, { recursive: true });
  await s.until('the sandbox is lost', () => s.host.stateOf(id).state === 'lost');
  const { sessions } = await s.laptop.run(async (engine) =>
    recoverSandbox(engine, await findSandbox(engine, { id, cwd: s.laptop.repo }), {}, { progress() {} }),
  );
  expect(sessions).toMatchObject([
    { sessionId: codex, agentState: 'working' },
    { sessionId: s.claude, agentState: 'waiting', question: { text: QUESTION.text } },
  ]);

  s.link.cut();
  await s.laptop.run(async (engine) => keepHere(engine, await readRecord(s.laptop.home, id)));
  expect(await s.mayAct(codex, s.claude)).toEqual([true, true]);
});

describe('one standby', () => {
  test('takes a second session without being disarmed, and at sleep moves both but not a waiting one', async () => {
    const s = await protectedScene();
    const callsBefore = s.link.calls.length;
    const [second, waiting] = [await s.open('claude'), await s.open('claude')];
    await s.untilProtection(second, 'ready');
    await s.untilProtection(waiting, 'ready');
    s.agent.setActivity(waiting, 'waiting');
    await s.until('the waiting session has left', () => s.idsIn(s.id).length === 2);
    const renewals = s.link.calls.slice(callsBefore).filter(({ method }) => method === 'renew');
    expect(renewals.filter(({ params }) => !params.arms)).toEqual([]);
    expect((await s.status()).safeToClose).toBe(true);

    await s.laptop.announceSleep();
    expect([s.idsIn(s.id), await s.mayAct(s.claude, second, waiting)]).toEqual([
      [s.claude, second],
      [false, false, true],
    ]);
    s.laptop.announceWake();
    await s.until('the agents are ended', () => s.agent.sessions.length === 1);
    s.agent.setActivity(waiting, 'working');
    await s.untilProtection(waiting, 'already_handed_off');
    expect([(await s.status()).safeToClose, await s.mayAct(waiting)]).toEqual([false, [true]]);
  });

  test('goes on for Codex when Claude Code finishes just as the lid closes', async () => {
    const s = await protectedScene();
    const codex = await s.open('codex');
    await s.untilProtection(codex, 'ready');
    expect(await s.filesIn(s.id)).toEqual([otherFile('codex', codex), CLAUDE_FILE]);
    s.agent.setActivity(s.claude, 'idle');
    await s.untilProtection(s.claude, 'idle');
    await s.laptop.announceSleep();
    expect(s.host.stateOf(s.id)).toMatchObject({ spec: { agent: 'codex' }, ownership: { owner: 'sandbox' } });
    expect([s.idsIn(s.id), await s.filesIn(s.id), await s.mayAct(s.claude, codex)]).toEqual([
      [codex],
      [CODEX_FILE],
      [true, false],
    ]);
  });

  test('doesn’t hold a session that starts while the link is down, nor call the lid safe', async () => {
    const s = await protectedScene();
    s.link.cut();
    const second = await s.open('claude');
    await s.untilProtection(second, 'host_unreachable');
    await s.time.pass(LEASE_MS + SECOND);
    expect([s.idsIn(s.id), await s.mayAct(s.claude, second)]).toEqual([[s.claude], [false, true]]);
  });

  test('protects the others while one session has a fault of its own, and takes it once that is fixed', async () => {
    const s = await protectedScene();
    await s.laptop.removeKey('codex');
    const codex = await s.open('codex');
    await s.untilProtection(codex, 'no_key');
    expect(await s.status()).toMatchObject({
      safeToClose: false,
      unprotected: [
        { sessionId: codex, agent: 'codex', reason: 'no_key', fix: expect.stringContaining('key set codex') },
      ],
    });
    await s.untilProtection(s.claude, 'ready');

    const { dispatch } = s.host;
    s.host.dispatch = (method, ...rest) =>
      method === 'rehearse' && s.idsIn(s.id).includes(codex)
        ? Promise.reject(new LidhopError('rehearsal_failed', 'A hook blocks every command.'))
        : dispatch(method, ...rest);
    await s.laptop.saveKey('codex');
    await s.untilProtection(codex, 'rehearsal_failed');
    await s.until('Codex has left the standby', () => s.idsIn(s.id).length === 1);
    await s.untilProtection(s.claude, 'ready');

    s.host.dispatch = dispatch;
    await s.time.pass(SECOND);
    await s.laptop.saveKey('codex');
    await s.untilProtection(codex, 'ready');
    expect((await s.status()).safeToClose).toBe(true);
  });

  test('shows no fault for a call that the takeover has overtaken', async () => {
    const s = await protectedScene();
    s.link.delaysCall = (method) => method === 'rehearse';
    const second = await s.open('claude');
    await s.until('the rehearsal is on its way', () => s.link.delayedCalls.length > 0);
    await s.laptop.announceSleep();
    await s.until('the sandbox has taken over', () => s.host.stateOf(s.id).ownership.owner === 'sandbox');
    const third = await s.open('claude');
    s.link.delayedCalls.pop().deliver();
    const reasons = new Set();
    await s.until('the repo is away', () =>
      reasons.add(s.laptop.protectionOf(third)?.reason).has('already_handed_off'),
    );
    expect([reasons.has('stale_epoch'), s.idsIn(s.id)]).toEqual([false, [s.claude, second]]);
  });

  test('replaces a warden that drops the other sessions', async () => {
    const s = await protectedScene();
    const { dispatch } = s.host;
    s.host.dispatch = (method, params, exchange) => {
      if (method === 'retire') s.host.dispatch = dispatch;
      const older =
        method === 'standBy' ? { ...params, session: { ...params.session, otherSessions: undefined } } : params;
      return dispatch(method, older, exchange);
    };
    const second = await s.open('claude');
    await s.untilProtection(second, 'ready');
    await s.untilProtection(s.claude, 'ready');
    expect([s.host.dispatch, s.idsIn(s.id)]).toEqual([dispatch, [s.claude, second]]);
  });
});

test.each([
  ['is announced', 0, true],
  ['is not announced', 0, false],
  ['comes while a connection is being opened', 7 * SECOND, true],
])('both agents are ended within a second of a wake that %s', async (_, silentMs, isAnnounced) => {
  const s = await protectedScene();
  await s.untilProtection(await s.open('claude'), 'ready');
  s.link.goSilent();
  await s.time.pass(silentMs + 3 * SECOND);
  s.laptop.suspend();
  await s.time.pass(LEASE_MS);
  s.laptop.resume();
  if (isAnnounced) s.laptop.announceWake();
  await s.time.pass(SECOND, 50);
  expect([s.agent.sessions, (await readRecord(s.laptop.home, s.id)).phase]).toEqual([[], 'away']);
});

test('a session in the home folder is listed with the reason, and endangers the lid only while it works', async () => {
  const s = await protectedScene();
  const atHome = await s.agent.open(homedir());
  const listed = { sessionId: atHome, reason: 'not_a_repo', detail: expect.stringContaining('home folder') };
  expect(await s.status()).toMatchObject({ safeToClose: false, unprotected: [listed] });
  s.agent.setActivity(atHome, 'idle');
  expect(await s.status(homedir())).toMatchObject({
    safeToClose: true,
    on: false,
    sessions: [listed],
    unprotected: [listed],
  });
});
