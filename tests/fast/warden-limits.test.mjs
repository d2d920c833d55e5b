import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { sandboxPaths } from '../../electron/remote/paths';
import { CARRY_ON } from '../../shared/model/spec';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import { KEY } from './support/host.mjs';
import { BASE, ID, standby, working } from './support/sandbox-scene.mjs';

const ONE_DOLLAR = { input_tokens: 1_000_000, output_tokens: 0 };

describe('with no laptop,', () => {
  test('the deadline stops a working agent, after a last checkpoint', async () => {
    const { time, sandbox, state, call } = await working({ deadlineMs: 20 * SECOND });
    await time.pass(19 * SECOND);
    expect(state()).toMatchObject({ state: 'running', agentState: 'working', checkpoints: [] });
    sandbox.edits++;
    await time.pass(SECOND);
    expect(state()).toMatchObject({ state: 'stopped', stopReason: 'deadline', agentState: 'interrupted' });
    expect([state().checkpoints.length, sandbox.isRunning]).toEqual([1, false]);
    await expect(call('extend', { byMs: MINUTE })).rejects.toMatchObject({ code: 'wrong_state' });
  });

  test('a keeper that answers nothing does not keep its agent past the deadline', async () => {
    const { time, sandbox, state } = await working({ deadlineMs: 10 * SECOND });
    sandbox.overrides.endAgent = sandbox.overrides.capture = () => new Promise(() => undefined);
    await time.pass(26 * SECOND);
    expect(sandbox.agent.isRunning).toBe(false);
    await time.until('it has stopped', () => state().state === 'stopped');
    expect(state()).toMatchObject({ stopReason: 'deadline', checkpointError: expect.any(String) });
  });

  test('the budget refuses the next model call, and holds across a restart of the host', async () => {
    const { time, host, sandbox, model, state, call, go } = await standby({ budgetUsd: 2.5 });
    model.usage = ONE_DOLLAR;
    await go();
    expect([await sandbox.agent.step(), await sandbox.agent.step(), await sandbox.agent.step()]).toEqual([
      200, 200, 402,
    ]);
    await time.pass(SECOND);
    expect(state()).toMatchObject({ state: 'stopped', stopReason: 'budget', agentState: 'interrupted' });
    expect([model.calls.length, state().meter.tokensUsd]).toEqual([3, 3]);

    await host.restart();
    await expect(call('resume', { key: KEY })).rejects.toMatchObject({ code: 'budget_spent' });
    await expect(call('send', { prompt: 'More.', key: KEY })).rejects.toMatchObject({ code: 'budget_spent' });
    await call('extend', { budgetUsd: 3.5 });
    await call('resume', { key: KEY });
    await time.pass(SECOND);
    expect([state().stopReason, model.calls.length]).toEqual(['budget', 4]);
  });

  test('compute alone spends the budget', async () => {
    const { time, state } = await working({ usdPerHour: 3600, budgetUsd: 20 });
    await time.pass(19 * SECOND);
    expect(state().state).toBe('running');
    await time.pass(SECOND);
    expect(state()).toMatchObject({ stopReason: 'budget', meter: { runningMs: 20 * SECOND, since: null } });
  });

  test('the files being wiped is recorded as a loss, not as a checkpoint', async () => {
    const { time, host, sandbox, state, call } = await working();
    sandbox.edits++;
    rmSync(sandboxPaths(host.folder, ID).marker, { recursive: true });
    await time.pass(SECOND);
    expect(state()).toMatchObject({ state: 'lost', agentState: 'interrupted', checkpoints: [] });
    await expect(call('resume', { key: KEY })).rejects.toMatchObject({ code: 'sandbox_lost' });
  });
});

describe('the idle stop', () => {
  test('waits while the agent works, ignores polling, stops the meter, and is undone by `send`', async () => {
    const { time, sandbox, state, call } = await working({ idleMs: 5 * SECOND, usdPerHour: 36 });
    await time.pass(20 * SECOND);
    await sandbox.agent.finish('First.');
    for (let seconds = 0; seconds < 5; seconds++) {
      expect((await call('status')).state).toBe('running');
      await call('logs', { after: 0, follow: false });
      await time.pass(SECOND);
    }
    const idle = state();
    expect(idle).toMatchObject({ state: 'stopped', stopReason: 'idle', agentState: 'done', summary: 'First.' });
    await time.pass(10 * SECOND);
    expect((await call('status')).meter).toMatchObject({ runningMs: 25 * SECOND, since: null });

    const woken = await call('send', { prompt: 'Again.', key: KEY });
    expect(woken).toMatchObject({ state: 'running', agentState: 'working', deadline: idle.deadline + 35 * SECOND });
    expect(sandbox.agent).toMatchObject({ prompt: 'Again.', briefing: expect.stringContaining('started again') });
  });

  test('is put off by a command of the user’s', async () => {
    const { time, sandbox, state, call } = await working({ idleMs: 5 * SECOND });
    await sandbox.agent.finish();
    await time.pass(4 * SECOND);
    await call('exec', { command: ['true'] });
    await time.pass(4 * SECOND);
    expect(state().state).toBe('running');
    await time.pass(SECOND);
    expect(state().state).toBe('stopped');
  });

  test.each([
    ['nobody is watching', undefined, 'stopped'],
    ['the user has opened a shell', 'shell', 'running'],
    ['the user has opened the agent’s own UI', 'agent', 'running'],
  ])('that a cloud asks for at once, when %s', async (_, kind, expected) => {
    const { sandbox, call } = await working();
    expect((await call('stopIfFinished')).state).toBe('running');
    await sandbox.agent.finish();
    if (kind) await call('openTerminal', { kind, key: null });
    expect((await call('stopIfFinished')).state).toBe(expected);
  });
});

test('a pause freezes the processes, the meter and the deadline', async () => {
  const { time, sandbox, state, call } = await working({ deadlineMs: 10 * SECOND, usdPerHour: 36 });
  await time.pass(2 * SECOND);
  const paused = await call('pause');
  await time.pass(20 * SECOND);
  expect(await call('status')).toMatchObject({ state: 'paused', meter: paused.meter });
  expect(sandbox.keeper.isFrozen).toBe(true);
  await expect(call('exec', { command: ['true'] })).rejects.toMatchObject({ code: 'wrong_state' });

  expect((await call('resume', { key: null })).deadline).toBe(paused.deadline + 20 * SECOND);
  expect([sandbox.keeper.isFrozen, sandbox.runs.length]).toEqual([false, 1]);
  await call('extend', { byMs: 5 * SECOND });
  await time.pass(12 * SECOND);
  expect(state().state).toBe('running');
  await time.pass(SECOND);
  expect(state()).toMatchObject({ stopReason: 'deadline', meter: { runningMs: 15 * SECOND } });
});

test('instructions queue while the agent works, and `wait` sees them all through', async () => {
  const { time, host, sandbox, call } = await working();
  await call('send', { prompt: 'Second.', key: KEY });
  expect((await call('send', { prompt: 'Third.', key: KEY })).queue).toEqual(['Second.', 'Third.']);
  const waiting = host.connect()('wait', { id: ID, timeoutMs: 10 * MINUTE });
  for (const summary of ['One.', 'Two.', 'Three.']) {
    await sandbox.agent.finish(summary);
    await time.pass(SECOND);
  }
  expect(await waiting).toMatchObject({ isAtRest: true, state: { agentState: 'done', summary: 'Three.', queue: [] } });
  expect([sandbox.runs.length, sandbox.prompts]).toEqual([1, ['Do the task.', 'Second.', 'Third.']]);
});

test('a return is refused if the agent has worked since the fetch, and afterwards nothing can be spent', async () => {
  const { sandbox, call } = await working();
  sandbox.edits++;
  const { checkpoints, spec } = await call('endAgent');
  const release = (checkpoint) => call('release', { computer: spec.computer, checkpoint, keep: true });
  await expect(release(BASE)).rejects.toMatchObject({ code: 'stale_epoch' });
  expect((await release(checkpoints[0])).ownership.owner).toBe('laptop');
  expect(await sandbox.keeper.askModel()).toBe(402);
  await expect(call('send', { prompt: CARRY_ON, key: KEY })).rejects.toMatchObject({ code: 'wrong_state' });
});
