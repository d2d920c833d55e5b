// What the user tells a sandbox's agents: instructions, and answers to their questions.
import { randomBytes } from 'node:crypto';
import { hasCode, LidhopError, messageOf } from '../../shared/model/errors';
import type { Answer, Question } from '../../shared/model/question';
import { queuedInstructions, sessionStatuses } from '../../shared/model/sessions';
import type { WardenState } from '../../shared/model/warden-state';
import { WARDEN_CALLS } from '../../shared/protocol/calls';
import { requireAnswerFits } from '../../shared/rules/typed-answer';
import { SECOND } from '../../shared/text/quantities';
import { chooseSession } from '../../shared/view/session-names';
import { sleep } from '../system/clock';
import { freshState, type WardenLink } from './link';

/** Together about as long as a laptop takes to change networks. */
const RETRY_WAITS_MS = [0.25, 1, 2, 4, 8].map((seconds) => seconds * SECOND);
/** Enough that no two of a sandbox's instructions have one id, and few enough to type. */
const ID_BYTES = 6;

/** A warden of an earlier release ignores instruction ids, and knows neither questions nor cancelling. */
const isOlderWarden = ({ sessions }: WardenState): boolean => sessions === undefined;

function requireCurrentWarden(state: WardenState, cannot: string, hint: string): void {
  if (isOlderWarden(state))
    throw new LidhopError('wrong_state', `An earlier release of Lidhop started ${state.spec.id}, so ${cannot}.`, hint);
}

/** The id that the warden knows a session by. `typed` may also be the start of one, or an agent's name. */
export const sessionIdIn = (state: WardenState, typed: string | undefined): string | undefined =>
  typed === undefined ? undefined : (chooseSession(sessionStatuses(state), typed).sessionId ?? undefined);

/** Makes a call again while its link is being cut. `hint` is for when it stays unknown whether the call arrived. */
async function untilAnswered(
  { clock }: WardenLink,
  call: () => Promise<WardenState>,
  waitsMs: readonly number[],
  hint: string,
): Promise<WardenState> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await call();
    } catch (error) {
      if (!hasCode(error, 'host_unreachable')) throw error;
      const waitMs = waitsMs[attempt];
      if (waitMs === undefined) throw new LidhopError('host_unreachable', messageOf(error), hint);
      await sleep(clock, waitMs);
    }
  }
}

export interface InstructionOptions {
  /** Left out, the first session gets the instruction. */
  sessionId?: string;
  /** However often an instruction with this id is sent, the agent gets it once. */
  instructionId?: string;
  /** How the user can send this instruction again with the same id. */
  howToRetry?: (instructionId: string) => string;
}

const retryByCommand = (instructionId: string): string => `Send it again with --id ${instructionId}`;

export async function sendPrompt(
  link: WardenLink,
  prompt: string,
  {
    sessionId,
    instructionId = randomBytes(ID_BYTES).toString('hex'),
    howToRetry = retryByCommand,
  }: InstructionOptions = {},
): Promise<WardenState> {
  if (!WARDEN_CALLS.send.params.shape.instructionId.safeParse(instructionId).success)
    throw new LidhopError(
      'usage',
      `"${instructionId}" can’t be an instruction’s id.`,
      'Use up to 64 letters, digits, dashes and underscores.',
    );
  const state = await freshState(link);
  const { id } = state.spec;
  const params = { id, prompt, instructionId, sessionId: sessionIdIn(state, sessionId) };
  const keys = await link.keysFor(state.spec);
  const [waitsMs, advice] = isOlderWarden(state)
    ? [[], `Look at \`lidhop logs ${id}\` and \`lidhop queue ${id}\` first: sent again, it could run twice.`]
    : [RETRY_WAITS_MS, `${howToRetry(instructionId)}, and it runs only once.`];
  const send = (): Promise<WardenState> => link.call('send', { ...params, ...keys });
  return untilAnswered(link, send, waitsMs, `The instruction may have arrived. ${advice}`);
}

/** Takes an instruction out of the queue. */
export async function cancelInstruction(link: WardenLink, instructionId: string): Promise<WardenState> {
  const state = await freshState(link);
  const { id } = state.spec;
  requireCurrentWarden(state, 'its queue can’t be changed', `\`lidhop stop ${id}\` ends the agent’s work.`);
  if (!queuedInstructions(state).some((queued) => queued.id === instructionId))
    throw new LidhopError(
      'wrong_state',
      `No instruction "${instructionId}" is queued in ${id}. The agent may have it already.`,
      `See \`lidhop queue ${id}\` and \`lidhop logs ${id}\`.`,
    );
  return link.call('cancelInstruction', { id, instructionId });
}

export interface QuestionSelector {
  /** The question that the user saw. With it, an answer never goes to a later question. */
  questionId?: string;
  sessionId?: string;
}

function questionIn(state: WardenState, { questionId, sessionId }: QuestionSelector): Question | undefined {
  const { id } = state.spec;
  requireCurrentWarden(
    state,
    'its agent can’t be answered this way',
    `Use \`lidhop attach ${id}\` or \`lidhop send\`.`,
  );
  const all = sessionStatuses(state);
  return (sessionId === undefined ? all : [chooseSession(all, sessionId)])
    .flatMap(({ question }) => question ?? [])
    .find((question) => questionId === undefined || question.id === questionId);
}

function noQuestion({ spec: { id } }: WardenState, { questionId, sessionId }: QuestionSelector): LidhopError {
  const message =
    questionId === undefined
      ? `${sessionId === undefined ? id : 'That session'} has no open question.`
      : `The question "${questionId}" is not open in ${id}.`;
  return new LidhopError('no_question', message, `See \`lidhop status ${id}\`. \`lidhop send\` gives an instruction.`);
}

/** The first open question that fits. Fails with `no_question` if there is none. */
export async function findQuestion(link: WardenLink, selector: QuestionSelector): Promise<Question> {
  const state = await freshState(link);
  const question = questionIn(state, selector);
  if (!question) throw noQuestion(state, selector);
  return question;
}

/** Starts a sandbox that stopped while it waited. Giving the same answer to the same question again changes nothing. */
export async function answerQuestion(
  link: WardenLink,
  { answer, ...selector }: QuestionSelector & { answer: Answer },
): Promise<WardenState> {
  const state = await freshState(link);
  const { id } = state.spec;
  const question = questionIn(state, selector);
  if (question) requireAnswerFits(question, answer);
  // Only the warden knows whether a closed question was closed by this very answer.
  const questionId = question?.id ?? selector.questionId;
  if (questionId === undefined) throw noQuestion(state, selector);
  const keys = await link.keysFor(state.spec);
  const send = (): Promise<WardenState> => link.call('answer', { id, questionId, answer, ...keys });
  const hint = `The answer may have arrived. \`lidhop status ${id}\` shows whether the question is still open.`;
  return untilAnswered(link, send, RETRY_WAITS_MS, hint);
}
