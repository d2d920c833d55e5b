import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { sandboxPaths } from '../../electron/remote/paths';
import { queuedInstructions } from '../../shared/model/sessions';
import { TERMINAL_INPUT } from '../../shared/protocol/calls';
import { isWatched } from '../../shared/rules/presence';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import { deferred } from '../../electron/system/async';
import { KEY } from './support/host.mjs';
import { ID, working } from './support/sandbox-scene.mjs';

const TASK = 'Do the task.';
const instruction = (id) => ({ instructionId: id, prompt: `Do ${id}.`, key: KEY });
const promptsIn = (log) => log.filter(({ kind }) => kind === 'prompt').map(({ text }) => text);

describe('an instruction that is sent again', () => {
  test('is delivered and logged once, whether it is queued, under way or finished', async () => {
    const { time, sandbox, call, log, state } = await working({ idleMs: 5 * SECOND });
    await call('send', instruction('a'));
    expect((await call('send', instruction('a'))).queue).toEqual(['Do a.']);
    await sandbox.agent.finish();
    await time.pass(SECOND);
    expect((await call('send', instruction('a'))).queue).toEqual([]);
    await sandbox.agent.finish();
    await time.until('it has stopped', () => state().state === 'stopped');
    expect(await call('send', instruction('a'))).toMatchObject({ state: 'stopped', agentState: 'done' });
    expect([sandbox.prompts, promptsIn(await log())]).toEqual([
      [TASK, 'Do a.'],
      [TASK, 'Do a.'],
    ]);
  });

  test('after the host restarted is delivered once, and in its turn', async () => {
    const { time, host, sandbox, call } = await working();
    await sandbox.agent.finish();
    for (const id of ['a', 'b', 'c']) await call('send', instruction(id));
    await host.restart();
    expect(await call('send', instruction('a'))).toMatchObject({ state: 'stopped', queue: ['Do b.', 'Do c.'] });
    expect(await call('send', instruction('c'))).toMatchObject({ agentState: 'working', queue: ['Do c.'] });
    await sandbox.agent.finish();
    await time.pass(SECOND);
    expect(sandbox.prompts).toEqual([TASK, 'Do a.', 'Do b.', 'Do c.']);
  });

  test('under another id, or with none, is another instruction', async () => {
    const { call } = await working();
    for (const instructionId of ['a', 'b', undefined, undefined])
      await call('send', { instructionId, prompt: 'Again.', key: KEY });
    expect(new Set(queuedInstructions(await call('status')).map(({ id }) => id)).size).toBe(4);
  });
});

test('an instruction that the model never answered comes before the next, after a stop', async () => {
  const { time, sandbox, model, call, log } = await working();
  await sandbox.agent.finish();
  model.fault = { status: 529 };
  await call('send', instruction('a'));
  await call('stop');
  model.fault = undefined;
  expect((await call('send', instruction('b'))).queue).toEqual(['Do b.']);
  await sandbox.agent.finish();
  await time.pass(SECOND);
  expect(sandbox.agent.instructions.map(({ text }) => text)).toEqual(['Do a.', 'Do b.']);
  expect(promptsIn(await log())).toEqual([TASK, 'Do a.', 'Do b.']);
});

test('a queued instruction can be cancelled, also while stopped, and its repeat does not bring it back', async () => {
  const { time, sandbox, call, state } = await working();
  for (const id of ['a', 'b', 'c']) await call('send', instruction(id));
  const { sessionId } = state().spec;
  expect(queuedInstructions(await call('cancelInstruction', { instructionId: 'b' }))).toEqual([
    { id: 'a', text: 'Do a.', sessionId },
    { id: 'c', text: 'Do c.', sessionId },
  ]);
  await call('send', instruction('b'));
  await sandbox.agent.finish();
  await time.pass(SECOND);
  await expect(call('cancelInstruction', { instructionId: 'a' })).rejects.toMatchObject({ code: 'wrong_state' });
  await call('stop');
  expect(await call('cancelInstruction', { instructionId: 'c' })).toMatchObject({ state: 'stopped', queue: [] });
  expect(sandbox.prompts).toEqual([TASK, 'Do a.']);
});

test('the queue of an earlier release’s state is delivered in order, after its unanswered instruction', async () => {
  const { time, host, sandbox, call, state } = await working();
  await host.restart();
  const old = {
    ...state(),
    sessions: undefined,
    instructions: undefined,
    instruction: 'First.',
    queue: ['Second.', 'Third.'],
  };
  writeFileSync(sandboxPaths(host.folder, ID).state, JSON.stringify(old));
  expect(queuedInstructions((await call('list')).sandboxes[0]).map(({ id }) => id)).toEqual([null, null]);
  const [, third] = queuedInstructions(await call('resumeCutOff', { key: KEY }));
  await call('cancelInstruction', { instructionId: third.id });
  await sandbox.agent.finish();
  await time.pass(SECOND);
  expect(sandbox.prompts).toEqual([TASK, 'First.', 'Second.']);
});

test('a run that can’t take an instruction is offered it again, and in the end replaced', async () => {
  const { time, sandbox, call, log } = await working();
  await sandbox.agent.finish();
  sandbox.agent.refuses = true;
  expect(await call('send', instruction('a'))).toMatchObject({ agentState: 'working', queue: ['Do a.'] });
  expect((await call('cancelInstruction', { instructionId: 'a' })).agentState).toBe('done');
  await call('send', instruction('b'));
  await time.pass(3 * SECOND);
  sandbox.agent.refuses = false;
  await time.pass(2 * SECOND);
  expect([sandbox.runs.length, sandbox.prompts]).toEqual([1, [TASK, 'Do b.']]);

  await sandbox.agent.finish();
  sandbox.agent.refuses = true;
  await call('send', instruction('c'));
  await time.until('another run has it', () => sandbox.runs.length === 2, { stepMs: 5 * SECOND });
  expect([sandbox.agent.prompt, promptsIn(await log()).filter((text) => text === 'Do c.')]).toEqual([
    'Do c.',
    ['Do c.'],
  ]);
});

test('a turn that fails or is interrupted is not done, and only a failure holds the queue back', async () => {
  const { time, sandbox, call } = await working();
  await sandbox.agent.report('interrupted');
  expect((await call('status')).agentState).toBe('interrupted');
  for (const id of ['a', 'b']) await call('send', instruction(id));
  await sandbox.agent.fail('It went wrong.');
  await time.pass(SECOND);
  expect(await call('status')).toMatchObject({ agentState: 'failed', detail: 'It went wrong.', queue: ['Do b.'] });
  expect(await call('endAgent')).toMatchObject({ agentState: 'failed', detail: 'It went wrong.' });
});

describe('what runs in the background', () => {
  test('puts off the idle stop, and neither "done" nor an instruction', async () => {
    const { time, sandbox, call, state } = await working({ idleMs: 2 * SECOND });
    await sandbox.agent.finish('Serving.', { hasBackgroundTasks: true });
    await time.pass(5 * SECOND);
    expect(await call('stopIfFinished')).toMatchObject({ state: 'running', agentState: 'done' });
    await call('send', instruction('a'));
    expect(sandbox.agent.prompt).toBe('Do a.');
    await sandbox.agent.finish('Serving.', { hasBackgroundTasks: true });
    await time.pass(5 * SECOND);
    await sandbox.agent.report('done');
    await time.pass(SECOND);
    expect(state().state).toBe('running');
    await time.pass(2 * SECOND);
    expect(state()).toMatchObject({ stopReason: 'idle', agentState: 'done' });
  });

  test('and keeps the agent working between turns does not hold the queue back', async () => {
    const { time, sandbox, call } = await working();
    await call('send', instruction('a'));
    await sandbox.agent.report('working', { isBetweenTurns: true });
    await time.pass(SECOND);
    await sandbox.agent.report('working', { isBetweenTurns: true });
    await call('send', instruction('b'));
    expect(sandbox.prompts).toEqual([TASK, 'Do a.', 'Do b.']);
  });
});

describe('attaching', () => {
  test('cuts nothing off, and the session is done, and goes home, like any other', async () => {
    const { host, sandbox, call } = await working();
    await call('send', instruction('a'));
    const attached = await call('openTerminal', { kind: 'agent', key: null });
    expect(attached).toMatchObject({ agentState: 'working', interactive: true, queue: ['Do a.'] });
    expect(sandbox.runs).toMatchObject([{ isRunning: true, showsUi: true }]);
    await call('cancelInstruction', { instructionId: 'a' });
    await sandbox.agent.finish();
    const startedAt = host.clock.now();
    expect(await call('endAgent')).toMatchObject({ agentState: 'done', interactive: false });
    expect(host.clock.now() - startedAt).toBeLessThan(SECOND);
  });

  test('to a stopped sandbox gives the agent no work, and leaves its state as it was', async () => {
    const { sandbox, call } = await working();
    await call('stop');
    await expect(call('openTerminal', { kind: 'agent', key: null })).rejects.toMatchObject({ code: 'no_key' });
    await call('openTerminal', { kind: 'agent', key: KEY });
    await sandbox.agent.report('done');
    expect([sandbox.prompts, (await call('status')).agentState]).toEqual([[TASK], 'interrupted']);
    await sandbox.agent.report('working');
    await sandbox.agent.finish();
    expect((await call('status')).agentState).toBe('done');
  });

  test.each([
    ['a stop', ({ call }) => call('stop')],
    ['a crash', ({ sandbox }) => sandbox.agent.crash()],
  ])('after %s loses no instruction that the model had yet to answer', async (_, fault) => {
    const scene = await working();
    const { time, sandbox, model, call } = scene;
    await sandbox.agent.finish();
    model.fault = { status: 529 };
    await call('send', instruction('a'));
    await fault(scene);
    model.fault = undefined;
    await call('openTerminal', { kind: 'agent', key: KEY });
    await sandbox.agent.report('working');
    await sandbox.agent.finish();
    await time.pass(3 * SECOND);
    expect(sandbox.agent.prompt).toContain('Do a.');
  });

  test('counts as watching only while somebody has just opened the terminal or typed in it', async () => {
    const { time, host, call } = await working();
    const watched = async () => isWatched(await call('status'));
    const [typing, typingAgain, leaving] = [deferred(), deferred(), deferred()];
    async function* input() {
      for (const { promise } of [typing, typingAgain])
        yield await promise.then(() => Buffer.of(TERMINAL_INPUT.keys, 97));
      await leaving.promise;
    }
    await call('openTerminal', { kind: 'agent', key: null });
    const view = { id: ID, kind: 'agent', history: 0, cols: 80, rows: 24 };
    const viewing = host.connect()('terminal', view, { input: input() });
    expect(await watched()).toBe(true);
    await time.pass(20 * SECOND, 5 * SECOND);
    expect(await watched()).toBe(false);
    typing.resolve();
    await time.pass(MINUTE - 10 * SECOND, 10 * SECOND);
    expect(await watched()).toBe(true);
    await time.pass(20 * SECOND, 10 * SECOND);
    expect(await watched()).toBe(false);
    typingAgain.resolve();
    leaving.resolve();
    await time.run(viewing);
    expect(await watched()).toBe(false);
  });
});

describe('a keeper that lies', () => {
  test('about runs that don’t exist, or are over, changes nothing', async () => {
    const { sandbox, call, log } = await working();
    const { agent: ended } = sandbox;
    await call('endAgent');
    await call('send', instruction('a'));
    const { report } = sandbox.keeper;
    for (const run of [ended.run, 99, -1, 0.5]) {
      await report('activity', { run, state: 'done', detail: null, question: null, hasBackgroundTasks: false });
      await report('event', { run, kind: 'text', text: 'Forged.' });
      await report('exited', { run, state: 'done', detail: null, exitCode: 0, hasCrashed: false });
    }
    expect(await call('status')).toMatchObject({ agentState: 'working', summary: null });
    expect(JSON.stringify(await log())).not.toContain('Forged.');
  });

  test('by never reporting an exit does not hold up a return', async () => {
    const { sandbox, call } = await working();
    sandbox.overrides.endAgent = async () => null;
    const { spec, base, sessions } = await call('endAgent');
    expect(sessions).toMatchObject([{ agentState: 'interrupted', endedByReturn: true }]);
    const released = await call('release', { computer: spec.computer, checkpoint: base, keep: false });
    expect([released.ownership.owner, sandbox.isRunning]).toEqual(['laptop', false]);
  });

  test('with a flood of reports does not grow the state, or outlast the deadline', async () => {
    const { time, sandbox, state } = await working({ deadlineMs: 5 * SECOND });
    const question = (id) => ({ id: `q${id}`, kind: 'choice', text: 'x'.repeat(16_000), options: [] });
    const flood = Array.from({ length: 300 }, (_, id) => sandbox.agent.ask(question(id)));
    await time.run(Promise.all(flood));
    await time.pass(6 * SECOND);
    expect(state().stopReason).toBe('deadline');
    expect(JSON.stringify(state()).length).toBeLessThan(70_000);
  });
});
