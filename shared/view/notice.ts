import { baseName } from '../model/repo-path';
import { clip } from '../text/plain-text';
import { withoutSecrets } from '../text/secrets';
import { type AskingSession, askingSessions, canBringBack, controlsOf, isOutOfBudget, isUnfinished } from './describe';
import { withoutMarkdown } from './markdown-text';
import { describeSpent, spentVerb } from './payment-text';
import { QUESTION_VERBS, questionSummary } from './question-text';
import { sessionLabel } from './session-names';
import type { SandboxView } from './views';

export const OFFERS = ['answer', 'bringBack', 'extend', 'raiseBudget', 'recover', 'resume'] as const;

/** Something that the user should hear of without asking. */
export interface Notice {
  title: string;
  body: string;
  sandbox: string | null;
  /** The action that the notice's button takes. */
  offers: (typeof OFFERS)[number] | null;
  /** Only on a notice that follows from the state, and so goes when it stops being true. */
  key?: string;
  /** Such a notice is no news until it has been true for this long, as each takeover makes it true for a moment. */
  graceMs?: number;
}

export type ListedNotice = Notice & { key: string; at: number };

const LONGEST_BODY = 400;

export const EXTEND_BY = '30m';
export const OFFER_LABELS = {
  answer: 'Answer',
  bringBack: 'Bring back',
  extend: `Extend by ${EXTEND_BY}`,
  raiseBudget: 'Raise the budget',
  recover: 'Recover',
  resume: 'Resume',
};

/** The start of what an agent said, for a place that shows no Markdown. */
export const briefly = (words: string | null): string | null => words && withoutMarkdown(clip(words, 2 * LONGEST_BODY));

export function noticeAbout(view: SandboxView, title: string, body: string, offers: Notice['offers'] = null): Notice {
  return { title: `${baseName(view.repo)}: ${title}`, body: clip(body, LONGEST_BODY), sandbox: view.id, offers };
}

/** The action to offer for a sandbox whose agent has ended. */
export function actionToOffer(view: SandboxView): Notice['offers'] {
  // After a restart of the host, Lidhop resumes the agent without asking.
  if (view.cutOff) return null;
  if (!isUnfinished(view)) return 'bringBack';
  return isOutOfBudget(view) ? 'raiseBudget' : 'resume';
}

/** Whether a notice's button would still work. */
export function canOffer(offers: NonNullable<Notice['offers']>, view: SandboxView): boolean {
  const { extend, resume } = controlsOf(view);
  return {
    answer: askingSessions(view).length > 0,
    bringBack: canBringBack(view),
    extend: extend && view.state !== 'stopped',
    raiseBudget: extend,
    recover: view.state === 'lost' && view.work === 'away',
    resume,
  }[offers];
}

export const movedKey = ({ id }: Pick<SandboxView, 'id'>): string => `${id} moved`;

export function questionNotice(view: SandboxView, session: AskingSession): Notice {
  const title = `${sessionLabel(view.sessions, session)} ${QUESTION_VERBS[session.question.kind]}`;
  // A permission quotes a command, and a notification can be read on a locked screen.
  const text = withoutSecrets(session.question.text);
  return noticeAbout(view, title, questionSummary({ ...session.question, text }, LONGEST_BODY), 'answer');
}

export function tookOverNotice(view: SandboxView): Notice {
  const [asking] = askingSessions(view);
  if (asking) {
    const notice = questionNotice(view, asking);
    return { ...notice, key: movedKey(view), body: clip(`It moved to ${view.host}. ${notice.body}`, LONGEST_BODY) };
  }
  const { id, host, overallState, summary, lastStep } = view;
  const latest =
    (overallState === 'done' ? briefly(summary) : (view.retry?.reason ?? view.detail ?? lastStep)) ??
    'It has only just started.';
  const title = overallState === 'done' ? 'finished while you were away' : `the agent moved to ${host}`;
  const body = `${id} is ${overallState}, and has ${spentVerb(view)} ${describeSpent(view)}. ${latest}`;
  return { ...noticeAbout(view, title, body, actionToOffer(view)), key: movedKey(view) };
}
