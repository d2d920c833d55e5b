// The engine's instructions and answers, against a real warden, over a link that can be cut.
import { expect, test } from 'vitest';
import { findQuestion } from '../../electron/client/instructions';
import { answerQuestion, cancelInstruction, findSandbox, sendPrompt } from '../../electron/engine';
import { storeKey } from '../../electron/store/keys';
import { SECOND } from '../../shared/text/quantities';
import { FakeLaptop } from './support/laptop.mjs';
import { FakeLink } from './support/link.mjs';
import { CODEX_KEY, ID, otherSession, working } from './support/sandbox-scene.mjs';

const CHOICE = { id: 'q1', kind: 'choice', text: 'Which store?', options: ['Postgres', 'SQLite'] };
const PLAN = { id: 'q2', kind: 'plan', text: 'Rewrite it.', options: [] };

async function scene(changes) {
  const base = await working(changes);
  const link = new FakeLink(base.host);
  const laptop = await FakeLaptop.create(base.time, link);
  const { engine } = await laptop.newProcess();
  const handle = await base.time.run(findSandbox(engine, { id: ID, cwd: laptop.repo }));
  const start = (useCase, ...args) => useCase(engine, handle, ...args);

  /** Cuts the link once the warden has carried the call out, and before the laptop has heard so. */
  async function cutAfter(method, useCase, ...args) {
    link.delaysAnswer = (called) => called === method;
    const outcome = start(useCase, ...args).catch((error) => error);
    await base.time.until('the warden has answered', () => link.delayedAnswers.length > 0);
    link.delaysAnswer = () => false;
    link.cut();
    return { outcome };
  }
  const callsOf = (method) => link.calls.filter((call) => call.method === method);
  return { ...base, link, laptop, handle, cutAfter, callsOf, run: (...args) => base.time.run(start(...args)) };
}

test('an instruction whose link is cut is sent again, and queued once', async () => {
  const { time, link, cutAfter, callsOf } = await scene();
  const { outcome } = await cutAfter('send', sendPrompt, 'Next.');
  await time.pass(2 * SECOND);
  link.restore();
  expect([(await time.run(outcome)).queue, callsOf('send').length]).toMatchObject([[{ text: 'Next.' }], 2]);
});

test('if the link stays down, the error gives the id with which sending again is safe', async () => {
  const { time, link, cutAfter, run } = await scene();
  const error = await time.run((await cutAfter('send', sendPrompt, 'Next.')).outcome);
  const [, instructionId] = /--id (\w+)/.exec(error.hint);
  link.restore();
  expect([error.code, (await run(sendPrompt, 'Next.', { instructionId })).queue]).toMatchObject([
    'host_unreachable',
    [{ id: instructionId, text: 'Next.' }],
  ]);
  await expect(run(sendPrompt, 'Next.', { instructionId: 'a b' })).rejects.toMatchObject({ code: 'usage' });
});

test('an earlier release’s warden is never sent an instruction twice, and what it can’t do is refused', async () => {
  const { time, host, link, cutAfter, callsOf, run } = await scene();
  const { dispatch } = host;
  host.dispatch = async (...call) => ({ ...(await dispatch(...call)), sessions: undefined, instructions: undefined });
  const { outcome } = await cutAfter('send', sendPrompt, 'Next.');
  link.restore();
  expect([(await time.run(outcome)).hint, callsOf('send').length]).toEqual([expect.stringContaining('twice'), 1]);
  const refusal = { code: 'wrong_state', message: expect.stringContaining('An earlier release') };
  await expect(run(cancelInstruction, 'a')).rejects.toMatchObject(refusal);
  await expect(run(answerQuestion, { answer: { kind: 'approve' } })).rejects.toMatchObject(refusal);
});

test('a cancelled instruction never reaches the agent, and one that has reached it can’t be cancelled', async () => {
  const { time, sandbox, run } = await scene();
  for (const name of ['one', 'two']) await run(sendPrompt, `Do ${name}.`, { instructionId: name });
  expect((await run(cancelInstruction, 'one')).queue).toMatchObject([{ id: 'two' }]);
  await sandbox.agent.finish();
  await time.until('the agent has the next', () => sandbox.prompts.length === 2);
  expect(sandbox.prompts[1]).toBe('Do two.');
  await expect(run(cancelInstruction, 'two')).rejects.toMatchObject({ code: 'wrong_state' });
});

test('an answer whose link is cut is given once, and never to the next question', async () => {
  const { time, link, sandbox, cutAfter, run } = await scene();
  await expect(run(answerQuestion, { answer: { kind: 'approve' } })).rejects.toMatchObject({ code: 'no_question' });
  await sandbox.agent.ask(PLAN);
  const { outcome } = await cutAfter('answer', answerQuestion, { answer: { kind: 'approve' } });
  await sandbox.agent.ask({ ...PLAN, id: 'q3' });
  link.restore();
  expect([(await time.run(outcome)).question.id, sandbox.agent.answers]).toEqual(['q3', [{ kind: 'approve' }]]);
});

test('instructions and answers go to the session that is named', async () => {
  const codex = otherSession('codex', '1');
  const { time, laptop, sandbox, handle, run } = await scene({ otherSessions: [codex] });
  await expect(run(sendPrompt, 'Next.')).rejects.toMatchObject({ code: 'no_key' });
  await storeKey(laptop.home, 'codex', CODEX_KEY, { status: 'working', problem: null });
  await sandbox.agentOf(0).ask(CHOICE);
  await sandbox.agentOf(1).ask(PLAN);
  expect(await time.run(findQuestion({ ...handle, id: handle.record.id }, {}))).toEqual(CHOICE);
  await expect(run(answerQuestion, { answer: { kind: 'approve' } })).rejects.toMatchObject({ code: 'usage' });

  await run(answerQuestion, { sessionId: 'codex', answer: { kind: 'approve' } });
  expect(await run(sendPrompt, 'Next.', { sessionId: '2222' })).toMatchObject({
    agentState: 'waiting',
    overallState: 'working',
    question: CHOICE,
    queue: [{ sessionId: codex.sessionId }],
  });
  expect([sandbox.agentOf(0).answers, sandbox.agentOf(1).answers]).toEqual([[], [{ kind: 'approve' }]]);
  await expect(run(sendPrompt, 'Next.', { sessionId: '3' })).rejects.toMatchObject({ code: 'no_session' });
});
