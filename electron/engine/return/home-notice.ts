import type { Question } from '../../../shared/model/question';
import type { HandedOffSession } from './handed-off';

const ASKED: Record<Question['kind'], string> = {
  choice: 'an answer to this question',
  plan: 'approval of this plan',
  permission: 'permission for this step',
};

/** The question's text comes from the sandbox. It is quoted, so that it can't pass for Lidhop's words or close a tag. */
function questionLine({ kind, text, options }: Question): string {
  const quoted = (words: string): string => JSON.stringify(words).replaceAll('<', '\\u003c');
  const choices = options.length > 0 ? ` The options were ${options.map(quoted).join(', ')}.` : '';
  return `You were waiting for ${ASKED[kind]}, and got none: ${quoted(text)}.${choices} Unless the user’s next message settles it, ask again.`;
}

/** What the agent reads with its first request at home. Until then, its last notice from Lidhop is about the sandbox. */
export function homeNotice({ place, question, wasInterrupted }: HandedOffSession, isApplied: boolean): string {
  return [
    `[Lidhop] This session is back home on the user’s computer, in ${place.cwd}, and the user is here again.`,
    'What you were told about the sandbox no longer holds: it has no deadline here, and you can ask questions. Your usual permissions apply.',
    isApplied
      ? 'Your changes to the repo were brought along. Packages that you installed there, ignored files and running processes were not.'
      : 'Your changes to the repo were fetched, but the user had not merged them yet. Look at the files before you rely on them.',
    wasInterrupted && 'The move cut your last turn short, so its last step may be unfinished.',
    question && questionLine(question),
  ]
    .filter(Boolean)
    .join('\n');
}
