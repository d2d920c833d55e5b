import type { Question } from '../../../shared/model/question';
import { type AskingSession, askingSessions } from '../../../shared/view/describe';
import { describePatience, QUESTION_VERBS, questionLines } from '../../../shared/view/question-text';
import { sessionArgument, sessionLabel } from '../../../shared/view/session-names';
import type { SandboxView } from '../../../shared/view/views';
import { print, type Printer } from '../terminal';

function howToAnswer(command: string, { kind, options, multiple }: Question): string {
  if (kind !== 'choice') return `Answer with \`${command} --approve\`, or \`${command} --deny ["WHY"]\`.`;
  if (options.length === 0) return `Answer with \`${command} "TEXT"\`.`;
  return `Answer with \`${command} ${multiple ? 'NUMBER,NUMBER…' : 'NUMBER'}\`, or give your own words in quotes.`;
}

function showQuestion(view: SandboxView, session: AskingSession, printer: Printer): void {
  const { id, sessions } = view;
  const { question } = session;
  const command = `lidhop answer ${id}${sessions.length > 1 ? ` --session ${sessionArgument(sessions, session)}` : ''}`;
  printer(['yellow', '? '], ['bold', `${sessionLabel(sessions, session)} ${QUESTION_VERBS[question.kind]}`]);
  // The bar keeps the agent's words from passing for Lidhop's.
  for (const line of questionLines(question)) printer(['dim', '│ '], line);
  printer(howToAnswer(command, question));
  const patience = describePatience(session.answerBy, Date.now());
  if (patience) printer(['dim', patience]);
}

/** Each open question, with the command that answers it. */
export function showQuestions(view: SandboxView, printer: Printer = print, sessions = askingSessions(view)): void {
  for (const session of sessions) showQuestion(view, session, printer);
}
