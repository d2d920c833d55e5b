// A session's question, from when it is asked until it is answered. It outlives the agent's run and the warden.
import type { Answer, Question } from '../../model/question';
import type { StoredInstruction } from '../../model/sessions';
import { DEFAULT_PATIENCE_MS } from '../../model/spec';
import type { WardenState } from '../../model/warden-state';
import { clip } from '../../text/plain-text';
import { withoutMarkdown } from '../../view/markdown-text';
import {
  addToTimeline,
  type Draft,
  logFor,
  type OfSession,
  setQueue,
  setWorking,
  updateMemory,
  updateRun,
  updateSession,
} from './draft';
import { allSessions, currentRun, INTERRUPTED, memoryOf, statusOf } from './status';
import { planDelivery, reportOutcome } from './turn-end';

const REMEMBERED_ANSWERS = 20;
const LONGEST_IN_TIMELINE = 400;

const ASKS: Record<Question['kind'], string> = {
  choice: 'The agent asks',
  plan: 'The agent asks you to approve its plan',
  permission: 'The agent asks for permission',
};
const VERDICTS = {
  approve: 'Approved.',
  deny: 'Denied.',
  unanswered: 'Nobody answered in time, so the agent decides by itself.',
};

/** Enough of an answer to tell it from another to the same question. */
const gistOf = (answer: Answer): string =>
  answer.kind === 'text' ? `${answer.text.length}:${clip(answer.text, 200)}` : answer.kind;

export const wasAnsweredSo = ({ answers = [] }: WardenState, questionId: string, answer: Answer): boolean =>
  answers.some((earlier) => earlier.questionId === questionId && earlier.answer === gistOf(answer));

/** Only a choice ever goes back to the agent. */
export function startPatience(draft: Draft, session: number): void {
  const { patienceMs = DEFAULT_PATIENCE_MS } = draft.state.spec;
  const runsOut = statusOf(draft, session).question?.kind === 'choice' && patienceMs !== null;
  updateSession(draft, session, { answerBy: runsOut ? draft.now + patienceMs : undefined });
}

/** With no question, the agent waits for something that can be answered only in its own UI. */
export function openQuestion(draft: Draft, session: number, question: Question | null, detail: string | null): void {
  if (question && statusOf(draft, session).question?.id === question.id) return;
  if (question) {
    const options = question.options.map((label, place) => `${place + 1}. ${label}`);
    const text = [`${ASKS[question.kind]}: ${question.text}`, ...options].join('\n');
    logFor(draft, session, { kind: 'notice', text, questionId: question.id });
    addToTimeline(draft, clip(`${ASKS[question.kind]}: ${question.text}`, LONGEST_IN_TIMELINE), 'question');
  }
  reportOutcome(draft, session, { agentState: 'waiting', detail }, question !== null);
  updateSession(draft, session, { question });
  startPatience(draft, session);
}

/** An agent that was left to decide is told to say what it chose, so its next words go into the timeline. */
export function noteDecision(draft: Draft, session: number, words: string): void {
  if (!memoryOf(draft, session).isDeciding) return;
  updateMemory(draft, session, { isDeciding: false });
  const said = withoutMarkdown(clip(words, 2 * LONGEST_IN_TIMELINE))
    .replace(/\s+/g, ' ')
    .trim();
  addToTimeline(draft, clip(`It then said: ${said}`, LONGEST_IN_TIMELINE), 'decision');
}

export function endPatience(draft: Draft): void {
  for (const session of allSessions(draft)) updateSession(draft, session, { answerBy: undefined });
}

interface Answered extends OfSession {
  question: Question;
  answer: Answer;
  /** What the agent is told, if no run of it has taken the answer. */
  instruction?: StoredInstruction;
}

export const QUESTION_RULES = {
  questionAnswered(draft: Draft, { session, question, answer, instruction }: Answered): void {
    const { state } = draft;
    const given = { questionId: question.id, answer: gistOf(answer) };
    state.answers = [...(state.answers ?? []), given].slice(-REMEMBERED_ANSWERS);
    draft.memory.activeAt = draft.now;
    const text = answer.kind === 'text' ? `Answered: ${answer.text}` : VERDICTS[answer.kind];
    logFor(draft, session, { kind: 'notice', text });
    addToTimeline(draft, clip(text, LONGEST_IN_TIMELINE), 'answer');
    updateMemory(draft, session, { isDeciding: answer.kind === 'unanswered' });
    if (instruction) {
      setQueue(draft, [instruction, ...(state.instructions ?? [])]);
      return planDelivery(draft, session, INTERRUPTED);
    }
    // The agent may have reported since that it works, or even its next question.
    if (statusOf(draft, session).question?.id !== question.id) return;
    if (currentRun(draft, session)) updateRun(draft, session, { expectsWork: true });
    setWorking(draft, session);
  },

  /** Nothing is to start by itself from now on. */
  patienceEnded: endPatience,
};
