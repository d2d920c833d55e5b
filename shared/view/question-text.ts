import type { Answer, Question } from '../model/question';
import { clip, plainLine, plainText } from '../text/plain-text';
import { formatDuration, SECOND } from '../text/quantities';

// The words for a question, the same in the terminal, a notification and the window.

/** Follows the agent's name. */
export const QUESTION_VERBS: Record<Question['kind'], string> = {
  choice: 'has a question',
  plan: 'has a plan to approve',
  permission: 'asks for permission',
};

/** The question's text and its numbered options, safe to write to a terminal. No line holds a line break. */
export function questionLines({ text, options, descriptions }: Question): string[] {
  const optionLines = options.map((label, position) => {
    const description = descriptions?.[position];
    return plainLine(`  ${position + 1}. ${label}${description ? `: ${description}` : ''}`);
  });
  return [...plainText(text.trim()).split('\n'), ...optionLines];
}

/** What `parseAnswer` takes for this question, for a prompt at which the user types. */
export function typingHint({ kind, options, multiple }: Question): string {
  if (kind !== 'choice') return 'Type yes or no. Anything else denies it, and tells the agent why.';
  if (options.length === 0) return 'Type your answer.';
  return `Type ${multiple ? 'one or more numbers' : 'a number'}, or your own words.`;
}

/** The question on one line, for a list or a notification. */
export function questionSummary({ text, options }: Question, length: number): string {
  const line = options.length > 0 ? `${text} (${options.join(' / ')})` : text;
  return clip(plainLine(line.replace(/\s+/g, ' ').trim()), length);
}

/** Null for a question that waits until it is answered. */
export function describePatience(answerBy: string | null, now: number): string | null {
  if (answerBy === null) return null;
  const leftMs = Math.max(SECOND, Date.parse(answerBy) - now);
  return `With no answer, the agent decides by itself in ${formatDuration(leftMs)}.`;
}

/** What the agent was told. */
export function describeAnswer({ kind }: Question, answer: Answer): string {
  if (answer.kind === 'text') return `${kind === 'choice' ? 'Answered' : 'Denied, with the reason'}: ${answer.text}`;
  return { approve: 'Approved.', deny: 'Denied.', unanswered: 'Left to the agent.' }[answer.kind];
}
