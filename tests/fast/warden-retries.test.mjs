import { describe, expect, test } from 'vitest';
import { CARRY_ON } from '../../shared/model/spec';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import { KEY } from './support/host.mjs';
import { standby, working } from './support/sandbox-scene.mjs';

const NO_CREDIT = { status: 400, message: 'Your credit balance is too low to access the Anthropic API.' };
const timelineOf = (state) => state.timeline.map(({ text }) => text);

describe('when the model API fails,', () => {
  test('the call is held through an outage that outlasts the idle stop, with longer and longer waits', async () => {
    const { time, sandbox, model, state } = await working({ idleMs: SECOND });
    model.fault = { status: 500 };
    const step = sandbox.agent.step();
    await time.pass(40 * SECOND);
    expect(state()).toMatchObject({
      state: 'running',
      agentState: 'working',
      retry: { reason: expect.stringContaining('500') },
    });
    const [, ...tries] = model.calls.map(({ at }) => at);
    const waits = tries.slice(1).map((at, index) => at - tries[index]);
    expect(waits.length).toBeGreaterThan(3);
    waits.slice(1).forEach((wait, index) => expect(wait).toBeGreaterThan(waits[index]));

    model.fault = undefined;
    expect(await time.run(step)).toBe(200);
    await time.pass(SECOND);
    expect([state().retry, sandbox.runs.length]).toEqual([undefined, 1]);
    expect(timelineOf(state()).slice(-2)).toEqual([
      expect.stringContaining('Trying again'),
      expect.stringContaining('answers again'),
    ]);
  });

  test('the next try waits for as long as the API asks', async () => {
    const { time, sandbox, model } = await working();
    model.fault = { status: 429, headers: { 'retry-after': '20' } };
    const step = sandbox.agent.step();
    await time.pass(SECOND);
    model.fault = undefined;
    await time.run(step);
    expect(model.calls[2].at - model.calls[1].at).toBe(20 * SECOND);
  });

  test('an agent that gives up is resumed, more often than one that crashes, until the deadline', async () => {
    const { time, sandbox, model, state } = await working({ deadlineMs: 3 * MINUTE });
    model.fault = { status: 529 };
    void sandbox.agent.step();
    for (let runs = 1; runs <= 4; runs++) {
      await time.until('the agent is waiting for the model', () => state().retry && sandbox.agent.isRunning);
      // The proxy holds a new call until the next try is due.
      const { length } = model.calls;
      await time.until('the model has been tried again', () => model.calls.length > length || runs === 1);
      await sandbox.agent.fail('It gave up.');
      await time.until('it is resumed', () => sandbox.prompts.length > runs);
      expect([state().agentState, sandbox.agent.prompt]).toEqual(['working', expect.stringContaining('your turn')]);
    }
    await time.until('it has stopped', () => state().state === 'stopped', { stepMs: SECOND });
    expect(state()).toMatchObject({ stopReason: 'deadline', agentState: 'interrupted' });
    expect(state().retry).toBeUndefined();
  });

  test('no credit fails at once, and an instruction that did not start is kept for `resume`', async () => {
    const { time, sandbox, model, state, call } = await working();
    model.fault = NO_CREDIT;
    await sandbox.agent.step();
    await time.pass(5 * SECOND);
    expect(state()).toMatchObject({ agentState: 'failed', detail: expect.stringContaining('no credit') });
    expect([state().retry, sandbox.runs.length]).toEqual([undefined, 1]);

    for (let tries = 0; tries < 2; tries++) {
      const sending = call('send', { prompt: 'Second.', key: KEY });
      await expect(sending).rejects.toMatchObject({ code: 'no_credit', hint: expect.stringContaining('is kept') });
      expect((await call('status')).queue).toEqual(['Second.']);
    }
    model.fault = undefined;
    expect(await call('resume', { key: KEY })).toMatchObject({ agentState: 'working', queue: [] });
    expect(sandbox.agent.prompt).toBe('Second.');
  });

  test('a key that is refused at the start leaves the session with the laptop', async () => {
    const { sandbox, model, state, go } = await standby();
    model.fault = { status: 401, message: 'invalid x-api-key' };
    await expect(go()).rejects.toMatchObject({ code: 'key_rejected' });
    expect(state()).toMatchObject({ state: 'stopped', agentState: 'failed', ownership: { owner: 'laptop' } });
    expect(sandbox.isRunning).toBe(false);
  });
});

describe('after a crash,', () => {
  test.each([
    ['the agent', (sandbox) => sandbox.agent.crash()],
    ['the whole sandbox', (sandbox) => sandbox.keeper.kill()],
  ])('of %s, it is resumed three times, and a new instruction counts afresh', async (_, crash) => {
    const { time, sandbox, state, call } = await working();
    for (let runs = 1; runs <= 3; runs++) {
      await crash(sandbox);
      await time.until('it is resumed', () => sandbox.runs.length > runs);
      expect(sandbox.agent).toMatchObject({ prompt: CARRY_ON, briefing: expect.stringContaining('ended early') });
    }
    await crash(sandbox);
    await time.pass(20 * SECOND);
    expect(sandbox.runs).toHaveLength(4);
    expect(state().detail).toMatch(/resumed 3 times|was killed/);
    expect(state().agentState).not.toBe('working');

    await call('send', { prompt: 'Once more.', key: KEY });
    await crash(sandbox);
    await time.until('it is resumed', () => sandbox.runs.length === 6);
  });

  test('the agent is told if it ran out of memory', async () => {
    const { time, host, sandbox } = await working();
    host.outOfMemoryKills++;
    await sandbox.agent.crash(137);
    await time.until('it is resumed', () => sandbox.runs.length === 2);
    expect(sandbox.agent.briefing).toContain('ran out of memory');
  });

  test('`stop` calls the resume off', async () => {
    const { time, sandbox, call } = await working();
    await sandbox.agent.crash();
    expect(await call('stop')).toMatchObject({ state: 'stopped', stopReason: 'user', agentState: 'interrupted' });
    await time.pass(5 * SECOND);
    expect(sandbox.runs).toHaveLength(1);
  });

  test('of the host, the agent is resumed once there is a key, with the time that it had left', async () => {
    const { time, host, sandbox, call } = await working({ deadlineMs: MINUTE });
    await time.pass(21 * SECOND);
    await host.restart();
    await time.pass(10 * MINUTE, MINUTE);
    const [{ cutOff, state }] = (await call('list')).sandboxes;
    expect(state).toBe('stopped');
    // Running time is known up to the warden's last heartbeat.
    expect(cutOff.leftMs).toBeGreaterThanOrEqual(39 * SECOND);
    expect(cutOff.leftMs).toBeLessThan(45 * SECOND);
    await expect(call('resumeCutOff', { key: null })).rejects.toMatchObject({ code: 'no_key' });

    const resumed = await call('resumeCutOff', { key: KEY });
    expect(resumed).toMatchObject({ agentState: 'working', deadline: host.clock.now() + cutOff.leftMs });
    expect(sandbox.agent.briefing).toContain('host restarted');
  });
});

test('`stop` does not wait for ever on a stuck checkpoint, and the return takes it again', async () => {
  const { sandbox, call } = await working();
  sandbox.edits++;
  sandbox.overrides.capture = () => new Promise(() => undefined);
  expect(await call('stop')).toMatchObject({
    state: 'stopped',
    checkpointError: expect.stringContaining('no progress'),
  });
  sandbox.overrides = {};
  expect(await call('endAgent')).toMatchObject({ checkpointError: null, checkpoints: [expect.any(String)] });
});
