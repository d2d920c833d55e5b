import { hasCode, LidhopError, messageOf } from '../../../shared/model/errors';
import type { Answer, Question } from '../../../shared/model/question';
import { flag } from '../flags';
import { askText, canAsk } from '../questions';
import type { SandboxCommand, SandboxContext } from '../sandbox-command';
import { sessionFlag } from '../session-flag';
import { printNote } from '../terminal';

interface AnswerFlags {
  approve?: boolean;
  deny?: boolean;
  session?: string;
  question?: string;
}

const LIKE_AN_ID = /^[a-z]+-[a-z\d-]+$/;

/** One argument alone can be either. A mistyped id must not pass for the reason of a denial in another sandbox. */
async function idAndText(
  context: SandboxContext,
  [first, second]: (string | undefined)[],
  { approve, deny }: AnswerFlags,
): Promise<{ id?: string; text?: string }> {
  if (first === undefined || second !== undefined) return { id: first, text: second };
  const isId = approve || (deny && LIKE_AN_ID.test(first)) || (await context.sandboxIds()).includes(first);
  return isId ? { id: first } : { text: first };
}

async function answerFrom(question: Question, text: string | undefined, flags: AnswerFlags): Promise<Answer> {
  const { parseAnswer, requireAnswerFits } = await import('../../../shared/rules/typed-answer');
  const { questionLines, typingHint } = await import('../../../shared/view/question-text');
  if (flags.approve) return { kind: 'approve' };
  if (flags.deny) {
    requireAnswerFits(question, { kind: 'deny' });
    return text?.trim() ? { kind: 'text', text } : { kind: 'deny' };
  }
  if (text !== undefined) return parseAnswer(question, text);
  if (!canAsk())
    throw new LidhopError('usage', 'The answer is missing.', 'Give it as an argument, or use --approve or --deny.');
  for (const line of questionLines(question)) printNote(line);
  return parseAnswer(question, await askText(typingHint(question), ''));
}

export const answer: SandboxCommand = {
  syntax: 'answer [id] [text]',
  description: 'answer the agent’s question with an option’s label or number, or in your own words',
  flags: [
    flag('--approve', 'approve a plan or a permission').conflicts('deny'),
    flag('--deny', 'deny it; the text, if any, tells the agent why'),
    sessionFlag('whose question, if several are open'),
    flag('--question <id>', 'answer only this question, and never a later one'),
  ],
  examples: ['answer 2', 'answer calm-otter "Use Postgres"', 'answer --approve', 'answer --deny "Keep the old API"'],
  async run(context, first: string | undefined, second: string | undefined, flags: AnswerFlags) {
    const { answerQuestion, findQuestion } = await import('../../client/instructions');
    const { describeAnswer, questionSummary } = await import('../../../shared/view/question-text');
    const { id, text } = await idAndText(context, [first, second], flags);
    if (flags.approve && text !== undefined)
      throw new LidhopError('usage', 'An approval takes no text.', 'Approve, and say the rest with `lidhop send`.');
    const sandbox = await context.sandbox(id).catch((error: unknown) => {
      if (id === undefined || !hasCode(error, 'no_sandbox')) throw error;
      const hint = 'Put the sandbox’s id first, and quote an answer of several words. See `lidhop ls`.';
      throw new LidhopError('no_sandbox', messageOf(error), hint);
    });
    const question = await findQuestion(sandbox.link, { questionId: flags.question, sessionId: flags.session });
    const given = await answerFrom(question, text, flags);
    const view = await sandbox.viewAfter(answerQuestion(sandbox.link, { questionId: question.id, answer: given }));
    printNote(['dim', questionSummary(question, 200)]);
    printNote(describeAnswer(question, given));
    context.outputSandbox(view);
  },
};
