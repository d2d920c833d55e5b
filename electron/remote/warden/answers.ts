// Answering an agent's question: for the user, or in their place once a choice has waited long enough.
import type { SentKeys } from '../../../shared/model/credential';
import { LidhopError, messageOf } from '../../../shared/model/errors';
import type { Answer, Question } from '../../../shared/model/question';
import { sessionStatuses, type StoredInstruction } from '../../../shared/model/sessions';
import { endOfWork } from '../../../shared/model/warden-state';
import { wasAnsweredSo } from '../../../shared/rules/warden/question-rules';
import { hasKeyFor, impatientSessions, INTERRUPTED, statusOf } from '../../../shared/rules/warden/status';
import { logIgnored } from '../../system/debug-log';
import { endAgent } from './agent';
import { deliverNext, forEachSession, isTakenBy, newInstruction } from './delivery';
import { requireAbleToWork, wake } from './lifecycle';
import { requireSandbox } from './preconditions';
import type { LockedWarden, Warden } from './warden';

const ASKED: Record<Question['kind'], string> = {
  choice: 'You asked the user',
  plan: 'You asked the user to approve this plan',
  permission: 'You asked the user’s permission for this',
};

const noQuestion = (): LidhopError =>
  new LidhopError('no_question', 'That question is no longer open: it has been answered, or the agent has gone on.');

function replyTo({ kind }: Question, answer: Answer): string {
  if (answer.kind === 'unanswered')
    return 'Nobody answered in time. Decide for yourself, say what you chose and why, and carry on.';
  if (answer.kind === 'approve')
    return `The user has approved it. ${kind === 'plan' ? 'Carry the plan out.' : 'It has not run yet, so make the same call again, and carry on.'}`;
  const denied =
    kind === 'plan'
      ? 'The user has not approved it, so don’t carry it out.'
      : 'The user has denied it, so don’t do it.';
  if (answer.kind !== 'text') return denied;
  return kind === 'choice' ? `The user’s answer: ${answer.text}` : `${denied} They say: ${answer.text}`;
}

/** For an agent that is no longer waiting in the call that asked. */
function asInstruction(session: number, question: Question, answer: Answer): StoredInstruction {
  const asked = [question.text, ...question.options.map((label) => `- ${label}`)].join('\n');
  const text = `[Lidhop] ${ASKED[question.kind]}:\n${asked.replaceAll(/^/gm, '> ')}\n\n${replyTo(question, answer)}`;
  return { ...newInstruction(session, text), approved: answer.kind === 'approve' ? question : undefined };
}

/** The sandbox is running. */
async function giveAnswer(warden: LockedWarden, session: number, question: Question, answer: Answer): Promise<void> {
  const run = warden.runOf(session);
  if (run?.activity?.question?.id === question.id) {
    const offer = requireSandbox(warden).keeper('answer', { run: run.number, questionId: question.id, answer });
    if (await isTakenBy(warden, session, offer))
      return warden.apply({ type: 'questionAnswered', session, question, answer });
    // It may just have been answered in the agent's own UI.
    await warden.reportsOf(session).run(() => Promise.resolve());
    if (statusOf(warden, session).question?.id !== question.id) throw noQuestion();
    await endAgent(warden, session, INTERRUPTED);
  }
  const instruction = asInstruction(session, question, answer);
  warden.apply({ type: 'questionAnswered', session, question, answer, instruction });
  await deliverNext(warden, session);
}

function requireFitting({ kind }: Question, answer: Answer): void {
  if (answer.kind === 'text' ? answer.text.trim() === '' : answer.kind === 'unanswered')
    throw new LidhopError('usage', 'The answer is empty.', 'See the question with `lidhop status`.');
  if (kind === 'choice' && answer.kind !== 'text') {
    const hint = 'Answer with an option’s label or number, or in your own words.';
    throw new LidhopError('usage', 'This question is a choice, so it can’t be approved or denied.', hint);
  }
}

export async function answerQuestion(
  warden: LockedWarden,
  { questionId, answer, ...keys }: SentKeys & { questionId: string; answer: Answer },
): Promise<void> {
  const session = sessionStatuses(warden.state).findIndex(({ question }) => question?.id === questionId);
  const question = sessionStatuses(warden.state)[session]?.question;
  if (!question && wasAnsweredSo(warden.state, questionId, answer)) return;
  if (!question) throw noQuestion();
  requireFitting(question, answer);
  if (warden.state.state === 'paused')
    throw new LidhopError('wrong_state', 'The sandbox is paused.', 'Run `lidhop resume` first.');
  await requireAbleToWork(warden, session, keys);
  if (warden.state.state === 'stopped') await wake(warden, {});
  // The checks above take a moment, in which it may have been answered in the agent's own UI.
  if (statusOf(warden, session).question?.id !== questionId) throw noQuestion();
  await giveAnswer(warden, session, question, answer);
}

/** The sessions whose choice is overdue, and whose agent can be started. */
export function overdueSessions(warden: Warden): number[] {
  const { state, clock } = warden;
  if (state.state !== 'running' && state.state !== 'stopped') return [];
  return impatientSessions(warden, clock.now()).filter((session) => hasKeyFor(warden, statusOf(warden, session).agent));
}

/** Gives each overdue choice back to its agent. A sandbox that has stopped goes on under the deadline that it had. */
export async function returnOverdueChoices(warden: LockedWarden): Promise<void> {
  const sessions = overdueSessions(warden);
  if (sessions.length === 0) return;
  const leftMs = endOfWork(warden.state) - warden.clock.now();
  if (leftMs <= 0 || warden.limitReached) return warden.apply({ type: 'patienceEnded' });
  try {
    if (warden.state.state === 'stopped') await wake(warden, { forMs: warden.state.cutOff?.leftMs ?? leftMs });
  } catch (error) {
    warden.apply({ type: 'patienceEnded' });
    const text = `The sandbox could not be started, so the question waits for you: ${messageOf(error)}`;
    return warden.apply({ type: 'announced', text });
  }
  await forEachSession(sessions, async (session) => {
    const { question } = statusOf(warden, session);
    if (question) await giveAnswer(warden, session, question, { kind: 'unanswered' });
  }).catch(logIgnored('give a choice back to the agent'));
}
