// Turns what an agent asks into a `Question`, with the same text on the laptop and in a sandbox.
import { createHash } from 'node:crypto';
import { LONGEST_OPTION, LONGEST_QUESTION, MOST_OPTIONS, type Question } from '../../shared/model/question';
import { clip } from '../../shared/text/plain-text';
import { textAt } from '../system/json-rows';

type Asked = Omit<Question, 'id'>;

/** `options` are objects with a label and a description, as both agents write them. */
export function choiceOf(text: string, options: readonly unknown[], multiple = false): Asked {
  const column = (name: string): string[] =>
    options.slice(0, MOST_OPTIONS).map((option) => clip(textAt(option, name) ?? '', LONGEST_OPTION));
  const descriptions = column('description');
  return {
    kind: 'choice',
    text: clip(text, LONGEST_QUESTION),
    options: column('label'),
    ...(descriptions.some(Boolean) && { descriptions }),
    ...(multiple && { multiple }),
  };
}

export const approvalOf = (kind: 'plan' | 'permission', text: string): Asked => ({
  kind,
  text: clip(text.trim(), LONGEST_QUESTION),
  options: [],
});

/** The id comes from the agent's own id for the call or plan, so that a question that is read twice has one id. */
export const withId = (asked: Asked, ownId: string | undefined): Question => ({
  id: createHash('sha256')
    .update(ownId ?? asked.text)
    .digest('hex')
    .slice(0, 16),
  ...asked,
});
