import { baseName } from '../model/repo-path';
import { clip } from '../text/plain-text';
import { withoutSecrets } from '../text/secrets';
import { type AskingSession, askingSessions, isUnfinished } from './describe';
import { describeSpent, spentVerb } from './payment-text';
import { QUESTION_VERBS, questionSummary } from './question-text';
import { sessionLabel } from './session-names';
import type { SandboxView } from './views';

/** Something that the user should hear of without asking. */
export interface Notice {
  title: string;
  body: string;
  sandbox: string | null;
  /** The action that the notice's button takes. */
  offers: 'answer' | 'bringBack' | 'extend' | 'resume' | null;
}

const LONGEST_BODY = 400;

export const EXTEND_BY = '30m';
export const OFFER_LABELS = {
  answer: 'Answer',
  bringBack: 'Bring back',
  extend: `Extend by ${EXTEND_BY}`,
  resume: 'Resume',
};

export function noticeAbout(view: SandboxView, title: string, body: string, offers: Notice['offers'] = null): Notice {
  return { title: `${baseName(view.repo)}: ${title}`, body: clip(body, LONGEST_BODY), sandbox: view.id, offers };
}

/** The action to offer for a sandbox whose agent has ended. */
export function actionToOffer(view: SandboxView): Notice['offers'] {
  // After a restart of the host, Lidhop resumes the agent without asking.
  if (view.cutOff) return null;
  // A spent budget has to be raised before the agent can resume.
  return isUnfinished(view) && view.stopReason !== 'budget' ? 'resume' : 'bringBack';
}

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
    return { ...notice, body: clip(`It moved to ${view.host}. ${notice.body}`, LONGEST_BODY) };
  }
  const { id, host, overallState, summary, lastStep } = view;
  const latest =
    (overallState === 'done' ? summary : (view.retry?.reason ?? view.detail ?? lastStep)) ??
    'It has only just started.';
  const title = overallState === 'done' ? 'finished while you were away' : `the agent moved to ${host}`;
  const body = `${id} is ${overallState}, and has ${spentVerb(view)} ${describeSpent(view)}. ${latest}`;
  return noticeAbout(view, title, body, actionToOffer(view));
}
