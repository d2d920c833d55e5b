import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bootScript, sandboxPaths } from '../../electron/remote/paths';
import { stopForHostShutdown } from '../../electron/remote/warden/lifecycle';
import { DAY, HOUR, MINUTE, SECOND } from '../../shared/text/quantities';
import { KEY } from './support/host.mjs';
import { ID, otherSession, standby } from './support/sandbox-scene.mjs';

const NTFY = { name: 'ntfy', service: 'ntfy', url: 'http://ntfy.test/topic', token: null, titlesOnly: false };
const WEBHOOK = { ...NTFY, name: 'webhook', service: 'webhook', url: 'http://hook.test/secret-path' };
const CHOICE = { id: 'q1', kind: 'choice', text: 'Which database?', options: ['Postgres', 'SQLite'] };
const PERMISSION = { id: 'q2', kind: 'permission', text: 'make deploy', options: [] };

async function ready(changes, targets = [NTFY]) {
  const scene = await standby(changes);
  const { services } = scene.host;
  const setTargets = (next) =>
    scene.call('setNotifyTargets', {
      computerId: 'c0ffee00',
      settings: { revision: '1', hostName: 'box', targets: next },
    });
  await setTargets(targets);
  const titles = () => services.messages.map(({ title, message, text }) => title ?? message ?? text.split('\n')[0]);
  const pass = (ms = SECOND) => scene.time.pass(ms, Math.max(250, ms / 20));
  return {
    ...scene,
    services,
    setTargets,
    titles,
    pass,
    labels: () => services.messages.at(-1).actions?.map(({ label }) => label),
    press: (label) => pass(services.press(label)),
    ask: (question) => scene.sandbox.agent.ask(question).then(pass.bind(null, SECOND)),
    finish: (summary) => scene.sandbox.agent.finish(summary).then(pass.bind(null, SECOND)),
    hasKeys: async () => Object.keys((await scene.host.wardenOf(ID)).memory.keys).length > 0,
  };
}

async function working(changes, targets) {
  const scene = await ready(changes, targets);
  await scene.go();
  await scene.pass();
  return scene;
}

describe('events', () => {
  test('each end of a turn is told once, with the summary, the files and the cost', async () => {
    const { services, call, titles, finish, pass, host } = await working({ idleMs: 20 * SECOND });
    expect(titles()).toEqual([]);
    await finish('The cart works.');
    expect(services.messages[0].message).toBe('The cart works.\n\n1 file changed: file-1.txt.\nIt cost <$0.01.');
    await call('send', { prompt: 'More.', key: KEY });
    await finish('More works.');
    await pass(MINUTE);
    await host.restart();
    await call('status');
    await pass(10 * SECOND);
    expect(titles()).toEqual(['repo: the agent has finished', 'repo: the agent has finished']);
  });

  test('an automatic takeover is told, and its Stop button stops the agent', async () => {
    const { call, state, titles, press, pass, sandbox } = await ready({ automatic: true });
    await call('goOnSleep', { epoch: state().ownership.epoch });
    await pass();
    await press('Stop');
    expect([state().stopReason, sandbox.isRunning]).toEqual(['user', false]);
    expect(titles()).toEqual(['repo: the agent moved to box', 'repo: stopped, with its files kept']);
  });

  test('a takeover that fails is told as that, and a failed handoff by command not at all', async () => {
    for (const automatic of [true, false]) {
      const { call, go, state, titles, pass, sandbox } = await ready({ automatic });
      sandbox.overrides.startAgent = () => Promise.reject(new Error('It would not start.'));
      await (automatic ? call('goOnSleep', { epoch: state().ownership.epoch }) : go()).catch(() => undefined);
      await pass();
      expect(titles()).toEqual(automatic ? ['repo: the agent could not move to box'] : []);
    }
  });

  test('one session’s failure is told while another works on', async () => {
    const { sandbox, services, pass } = await working({ otherSessions: [otherSession('codex', 1)] });
    await sandbox.agentOf(1).fail('It broke.');
    await pass();
    expect(services.messages).toMatchObject([{ title: 'repo: Codex failed', message: 'It broke.' }]);
  });

  test('a retry is told only once it is long', async () => {
    const { model, sandbox, titles, pass } = await working();
    model.fault = { status: 529 };
    void sandbox.agent.step();
    await pass(9 * MINUTE);
    expect(titles()).toEqual([]);
    await pass(6 * MINUTE);
    expect(titles()).toEqual(['repo: the agent is held up']);
  });

  test('Extend moves a deadline that is near, and goes on after one that has passed', async () => {
    const { state, titles, labels, press, pass, sandbox, host } = await working({ deadlineMs: 11 * MINUTE });
    const { deadline } = state();
    await pass(70 * SECOND);
    expect([titles(), labels()]).toEqual([[expect.stringMatching(/to the deadline$/)], ['Extend by 30m', 'Stop']]);
    await press('Extend');
    expect(state().deadline).toBe(deadline + 30 * MINUTE);
    await pass(41 * MINUTE);
    expect([titles().at(-1), labels()]).toEqual(['repo: stopped at the deadline', ['Extend by 30m']]);
    await press('Extend');
    expect([state().state, state().agentState, sandbox.runs.length]).toEqual(['running', 'working', 2]);
    expect((state().deadline - host.clock.now()) / MINUTE).toBeCloseTo(30, 0);
  });

  test('a budget that is nearly spent is told, and a spent one can be raised', async () => {
    const { state, model, sandbox, titles, labels, press, pass } = await working({ budgetUsd: 1 });
    model.usage = { input_tokens: 850_000, output_tokens: 0 };
    await sandbox.agent.step();
    await pass();
    expect([titles(), labels()]).toEqual([['repo: the budget is nearly spent'], ['Extend to $1.50', 'Stop']]);
    await sandbox.agent.step();
    await pass();
    model.usage = { input_tokens: 10, output_tokens: 0 };
    expect([titles().at(-1), labels()]).toEqual(['repo: the budget is spent', ['Extend to $2.21']]);
    await press('Extend');
    expect(state()).toMatchObject({ state: 'running', agentState: 'working', spec: { budgetUsd: 2.21 } });
  });

  test('a deadline that stops a finished agent’s sandbox is no news', async () => {
    const { finish, pass, titles, state } = await working({ deadlineMs: 20 * MINUTE, idleMs: HOUR });
    await finish();
    await pass(21 * MINUTE);
    expect([state().stopReason, titles()]).toEqual(['deadline', ['repo: the agent has finished']]);
  });

  test('a host that shuts down without keeping keys says so', async () => {
    const { host, time, titles, pass } = await working();
    await time.run((await host.wardenOf(ID)).withLock(stopForHostShutdown));
    await pass();
    expect(titles()).toEqual(['repo: box is shutting down']);
  });
});

describe('buttons', () => {
  test('a button answers once, and a forged, replayed or late reply does nothing', async () => {
    const { services, sandbox, state, ask, press, pass, call, labels } = await working();
    await ask(CHOICE);
    expect(labels()).toEqual(['1. Postgres', '2. SQLite']);
    const token = services.button('2.').body;
    for (const forged of ['', 'SQLite', '2', token.slice(1), `${token}x`, '{"answer":"SQLite"}'])
      services.reply(forged);
    await pass();
    expect([sandbox.agent.answers, services.messages.length]).toEqual([[], 1]);
    services.press('2.');
    await press('1.');
    expect(sandbox.agent.answers).toEqual([{ kind: 'text', text: 'SQLite' }]);

    await ask({ ...CHOICE, id: 'q3' });
    services.reply(token);
    await pass();
    expect(state().sessions[0].question.id).toBe('q3');
    await call('answer', { questionId: 'q3', answer: { kind: 'text', text: 'Neither' }, key: KEY });
    await ask(PERMISSION);
    await press('1.');
    expect(sandbox.agent.answers).toHaveLength(2);
    await press('Approve');
    await pass(10 * SECOND);
    expect([sandbox.agent.answers.at(-1), services.subscribers]).toEqual([{ kind: 'approve' }, 0]);
  });

  test('a button wakes a sandbox that stopped while it waited, and expires after a day', async () => {
    const { host, sandbox, state, ask, press, pass } = await working({ idleMs: SECOND, patienceMs: null });
    await ask(CHOICE);
    await pass(MINUTE);
    expect(state().state).toBe('stopped');
    await press('1.');
    expect([state().state, sandbox.agent.prompt]).toEqual(['running', expect.stringContaining('answer: Postgres')]);

    await ask(PERMISSION);
    await pass(5 * SECOND);
    host.clock.jump(DAY);
    await press('Approve');
    expect(state()).toMatchObject({ state: 'stopped', sessions: [{ question: PERMISSION }] });
  });

  test('a press while the host’s connection is down counts once that is back', async () => {
    const { services, sandbox, ask, press, pass } = await working();
    await ask(CHOICE);
    services.fault = { status: 502 };
    services.dropSubscribers();
    await press('1.');
    await pass(5 * SECOND);
    expect(sandbox.agent.answers).toEqual([]);
    services.fault = undefined;
    await pass(20 * SECOND);
    expect(sandbox.agent.answers).toHaveLength(1);
  });

  test('on a host that keeps keys, a button outlasts a restart, and no token is on disk', async () => {
    const { host, call, go, services, state, ask, press } = await ready({ keepsKey: true });
    mkdirSync(dirname(bootScript(host.folder)), { recursive: true });
    writeFileSync(bootScript(host.folder), '');
    await go();
    await ask(PERMISSION);
    await host.restart();
    expect(readFileSync(sandboxPaths(host.folder, ID).outbox, 'utf8')).not.toContain(services.button('Approve').body);
    await call('resumeCutOff', { key: null });
    await press('Approve');
    expect(state()).toMatchObject({ state: 'running', agentState: 'working' });
  });

  test('a fourth option comes in a second message', async () => {
    const { services, sandbox, ask, press } = await working();
    await ask({ ...CHOICE, options: ['A', 'B', 'C', 'Stop'] });
    expect(services.messages.map(({ actions }) => actions.map(({ label }) => label))).toEqual([
      ['1. A', '2. B', '3. C'],
      ['4. Stop'],
    ]);
    await press('4.');
    expect(sandbox.agent.answers).toEqual([{ kind: 'text', text: 'Stop' }]);
  });

  test.each([
    ['is cut short', `echo ${'x'.repeat(2000)}; rm -rf ~`],
    ['has a part hidden as a secret', 'curl https://example.com?token=$(rm${IFS}-rf${IFS}~)'],
  ])('a permission that %s can only be denied', async (_, text) => {
    const { ask, labels } = await working();
    await ask({ ...PERMISSION, text });
    expect(labels()).toEqual(['Deny']);
  });

  test('a button that can’t work says why', async () => {
    const { call, services, ask, press } = await working();
    await ask(CHOICE);
    await call('pause');
    await press('1.');
    expect(services.messages.at(-1)).toMatchObject({
      title: 'repo: that button did not work',
      message: expect.stringContaining('paused'),
    });
  });
});

describe('delivery', () => {
  test('messages wait for a service that is down, through a restart, and a question that has closed is dropped', async () => {
    const { services, host, call, log, ask, finish, pass, titles } = await working();
    services.fault = { status: 503 };
    await ask(CHOICE);
    await call('answer', { questionId: 'q1', answer: { kind: 'text', text: 'SQLite' }, key: KEY });
    await finish();
    await pass(MINUTE);
    await host.restart();
    services.fault = undefined;
    await call('status');
    await pass(MINUTE);
    expect(titles()).toEqual(['repo: the agent has finished']);
    expect((await log()).map(({ text }) => text)).toContain(
      'A notification has not reached ntfy yet: ntfy.test answered 503. Trying again.',
    );
    expect(existsSync(sandboxPaths(host.folder, ID).outbox)).toBe(false);
  });

  test('a service that never answers holds nothing up', async () => {
    const { services, sandbox, call, ask, state } = await working();
    services.fault = { hangs: true };
    await ask(CHOICE);
    await call('answer', { questionId: 'q1', answer: { kind: 'text', text: 'SQLite' }, key: KEY });
    await call('stop');
    expect([sandbox.agent.answers.length, state().state]).toEqual([1, 'stopped']);
  });

  test('Retry-After is kept to, and a refusal is logged without the URL and not repeated', async () => {
    const { services, log, finish, pass } = await working({}, [WEBHOOK]);
    services.fault = { status: 429, headers: { 'retry-after': '120' } };
    await finish();
    services.fault = { status: 404 };
    await pass(100 * SECOND);
    expect(services.tries).toBe(1);
    await pass(5 * MINUTE);
    const texts = (await log()).map(({ text }) => text).join('\n');
    expect([services.tries, texts]).toEqual([2, expect.stringContaining('was refused: hook.test answered 404.')]);
    expect(texts).not.toContain('secret-path');
  });

  test('a target that is removed gets nothing more, and its buttons are dead', async () => {
    const { services, sandbox, setTargets, ask, press, pass } = await working();
    await ask(CHOICE);
    await setTargets([]);
    await pass(6 * SECOND);
    await press('1.');
    expect([sandbox.agent.answers, services.subscribers, services.messages.length]).toEqual([[], 0, 1]);
  });
});

describe('while the user is at the terminal', () => {
  async function watching() {
    const scene = await working();
    await scene.call('openTerminal', { kind: 'agent', key: KEY });
    const warden = await scene.host.wardenOf(ID);
    warden.apply({ type: 'viewerJoined' });
    const type = () => warden.apply({ type: 'userTyped', session: 0 });
    type();
    return { ...scene, type, leave: () => warden.apply({ type: 'viewerLeft' }) };
  }

  test.each(['type', 'leave'])('a result is not sent if they %s afterwards', async (sign) => {
    const scene = await watching();
    await scene.finish();
    scene[sign]();
    await scene.pass(2 * MINUTE);
    expect(scene.titles()).toEqual([]);
  });

  test('a result is sent once it turns out that they had walked away', async () => {
    const { finish, pass, titles } = await watching();
    await finish();
    await pass(50 * SECOND);
    expect(titles()).toEqual([]);
    await pass(20 * SECOND);
    expect(titles()).toEqual(['repo: the agent has finished']);
  });

  test('a question that they leave open is sent', async () => {
    const { ask, leave, pass, titles } = await watching();
    await ask(CHOICE);
    expect(titles()).toEqual([]);
    await pass(leave());
    expect(titles()).toEqual(['repo: Claude Code has a question']);
  });
});

describe('what leaves the host', () => {
  test('a webhook gets the event, the text and the sandbox, with no secret that the sandbox was given', async () => {
    const { services, host, finish } = await working({}, [{ ...WEBHOOK, token: 'hook-token' }]);
    writeFileSync(sandboxPaths(host.folder, ID).variables, JSON.stringify({ DB_PASSWORD: 'hunter2-hunter2' }));
    await finish(`@channel <!here> I used hunter2-hunter2 and ghp_${'a'.repeat(36)}.\x1b]52;c;x\x07`);
    const [message] = services.messages;
    expect(message).toMatchObject({
      event: 'done',
      text: expect.stringMatching(
        /^repo: the agent has finished\n@\u200bchannel <\u200b!here> I used \[removed] and \[removed]/,
      ),
      sandbox: { id: ID, host: 'box', state: 'running', agentState: 'done', cost: { computeUsd: 0 } },
      headers: { authorization: 'Bearer hook-token', 'idempotency-key': message.id },
    });
    expect(JSON.stringify(message)).not.toMatch(/hunter2|ghp_|u001b/);
  });

  test('with titles only, nothing that the agent wrote is sent', async () => {
    const targets = [NTFY, WEBHOOK].map((target) => ({ ...target, titlesOnly: true }));
    const { services, call, ask, finish } = await working({ deadlineMs: 5 * MINUTE }, targets);
    await ask({ ...CHOICE, text: 'PRIVATE?', options: ['PRIVATE one', 'PRIVATE two'] });
    await call('answer', { questionId: 'q1', answer: { kind: 'text', text: 'PRIVATE' }, key: KEY });
    await finish('PRIVATE summary');
    expect(services.messages).toHaveLength(6);
    expect(JSON.stringify(services.messages)).not.toMatch(/PRIVATE|file-1/);
    expect(services.messages.flatMap(({ actions = [] }) => actions).map(({ label }) => label)).toEqual([
      'Extend by 30m',
      'Stop',
    ]);
  });
});

describe('the keys of a stopped sandbox', () => {
  test('are kept for 12 hours with notifications on, so that an instruction from the host can start it', async () => {
    const { host, call, finish, pass, hasKeys, sandbox } = await working({ idleMs: SECOND });
    await finish();
    await pass(5 * SECOND);
    await call('send', { prompt: 'More.', key: null });
    expect(sandbox.prompts.at(-1)).toBe('More.');
    await finish();
    await pass(5 * SECOND);
    host.clock.jump(12 * HOUR);
    await pass();
    expect(await hasKeys()).toBe(false);
    await expect(call('send', { prompt: 'More.', key: null })).rejects.toMatchObject({
      code: 'no_key',
      hint: expect.stringContaining('laptop'),
    });
  });

  test('are otherwise kept only for an open question, until the user stops it', async () => {
    const finished = await working({ idleMs: SECOND }, []);
    await finished.finish();
    await finished.pass(5 * SECOND);
    expect(await finished.hasKeys()).toBe(false);

    const { call, ask, pass, hasKeys, state } = await working({ idleMs: SECOND }, []);
    await ask(PERMISSION);
    await pass(5 * SECOND);
    expect([state().state, await hasKeys()]).toEqual(['stopped', true]);
    await call('stop');
    expect(await hasKeys()).toBe(false);
  });
});
