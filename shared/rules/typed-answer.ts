import { LidhopError } from '../model/errors';
import { type Answer, LONGEST_QUESTION, MOST_OPTIONS, type Question } from '../model/question';

const APPROVALS = /^(?:y|yes|ok|okay|approve|approved|allow)[.!]?$/i;
const DENIALS = /^(?:n|no|deny|denied|reject)[.!]?$/i;
const NUMBER = /^\d+$/;

/** The answer that chooses these options. Both agents read several labels as one text. */
export const chosenOptions = (labels: readonly string[]): Answer => ({ kind: 'text', text: labels.join(', ') });

/** A label comes before a number, since labels can be numbers themselves. */
function optionFor({ options }: Question, word: string): string | undefined {
  const labelled =
    options.find((label) => label === word) ??
    options.find((label) => label.trim().toLowerCase() === word.toLowerCase());
  return labelled ?? (NUMBER.test(word) ? options[Number(word) - 1] : undefined);
}

function parseChoice(question: Question, text: string): Answer {
  const { options, multiple } = question;
  const single = optionFor(question, text);
  if (single) return chosenOptions([single]);

  const words = text.split(/^[\d\s,]+$/.test(text) ? /[\s,]+/ : /\s*,\s*/).filter(Boolean);
  const labels = words.flatMap((word) => optionFor(question, word) ?? []);
  if (words.length > 0 && labels.length === words.length) {
    const distinct = [...new Set(labels)];
    if (multiple || distinct.length === 1) return chosenOptions(distinct);
    throw new LidhopError('usage', 'Only one of the options can be chosen.', 'Give one, or answer in your own words.');
  }
  // A small number is a slip of the finger, unless the options show that the question is about numbers.
  const isSlip =
    words.length > 0 &&
    options.length > 0 &&
    words.every((word) => NUMBER.test(word) && Number(word) <= MOST_OPTIONS) &&
    !options.some((label) => /\d/.test(label));
  if (!isSlip) return { kind: 'text', text };
  throw new LidhopError(
    'usage',
    `There is no option ${words.find((word) => !optionFor(question, word)) ?? text}.`,
    `Give a number from 1 to ${options.length}, or answer in your own words.`,
  );
}

/**
 * What typed text means as an answer. For a choice: an option's label or number, several of them if the question allows
 * that, or else the user's own words. For a plan or a permission: yes, no, or else the reason for a denial.
 */
export function parseAnswer(question: Question, typed: string): Answer {
  const text = typed.trim();
  if (text === '') throw new LidhopError('usage', 'The answer is empty.', 'Give an answer.');
  if (text.length > LONGEST_QUESTION)
    throw new LidhopError(
      'usage',
      `An answer can have ${LONGEST_QUESTION} characters at most.`,
      'Put the rest in a file with `lidhop cp`, and name that.',
    );
  if (question.kind === 'choice') return parseChoice(question, text);
  if (APPROVALS.test(text)) return { kind: 'approve' };
  if (DENIALS.test(text)) return { kind: 'deny' };
  if (NUMBER.test(text))
    throw new LidhopError('usage', `A ${question.kind} has no numbered options.`, 'Answer yes or no.');
  return { kind: 'text', text };
}

/** Fails for an approval or a denial of a choice. */
export function requireAnswerFits({ kind }: Question, answer: Answer): void {
  if (kind === 'choice' && (answer.kind === 'approve' || answer.kind === 'deny'))
    throw new LidhopError(
      'usage',
      'The open question is a choice, which can’t be approved or denied.',
      'Answer with an option’s label or number, or in your own words. `lidhop status` shows the options.',
    );
}
