// The queue of instructions. One leaves it as its agent is given it, and goes back if the model never answers that.
import { messageOf } from '../../model/errors';
import type { StoredInstruction } from '../../model/sessions';
import { CARRY_ON } from '../../model/spec';
import { clip } from '../../text/plain-text';
import { SECOND } from '../../text/quantities';
import { followActivity } from './agent-rules';
import {
  type Draft,
  logFor,
  type OfSession,
  setOutcome,
  setQueue,
  setWorking,
  updateMemory,
  updateRun,
  updateSession,
} from './draft';
import { cancelRetry } from './retries';
import { currentRun, failureOf, INTERRUPTED, isInTurn, memoryOf, queueOf, statusOf } from './status';
import { planDelivery, reportOutcome } from './turn-end';

/** Twice as many as can be queued. A laptop repeats a call within minutes. */
const REMEMBERED_IDS = 200;
const OFFER_AGAIN_MS = SECOND;
const LONGEST_TASK = 200;

const wholeQueue = ({ state }: Draft): StoredInstruction[] => state.instructions ?? [];

const tried = (instruction: StoredInstruction): StoredInstruction => ({
  ...instruction,
  tries: (instruction.tries ?? 0) + 1,
});

function remove(draft: Draft, id: string): void {
  setQueue(
    draft,
    wholeQueue(draft).filter((instruction) => instruction.id !== id),
  );
}

/** The instruction that the session's agent was given, and the model has not answered, is the next one again. */
function putBack(draft: Draft, session: number): void {
  const { instruction } = statusOf(draft, session);
  if (!instruction) return;
  updateSession(draft, session, { instruction: undefined });
  setQueue(draft, [instruction, ...wholeQueue(draft)]);
}

/** One that only said to carry on is not worth keeping. */
function putBackUnlessCarryOn(draft: Draft, session: number): void {
  if (statusOf(draft, session).instruction?.text === CARRY_ON)
    updateSession(draft, session, { instruction: undefined });
  else putBack(draft, session);
}

export const QUEUE_RULES = {
  /** Changes nothing for an id that has been accepted before. */
  instructionQueued(draft: Draft, { instruction }: { instruction: StoredInstruction }): void {
    const { id, text, session } = instruction;
    const { instructionIds = [] } = draft.state;
    if (instructionIds.includes(id)) return;
    draft.state.instructionIds = [...instructionIds, id].slice(-REMEMBERED_IDS);
    // An instruction that the user sends again after it failed to start is in the queue already.
    const last = queueOf(draft, session).at(-1);
    const isRetyped = statusOf(draft, session).agentState === 'failed' && last?.text === text && Boolean(last.tries);
    if (isRetyped) remove(draft, last.id);
    setQueue(draft, [...wholeQueue(draft), isRetyped ? { ...last, id } : instruction]);
  },

  /** An instruction that the agent was cut off before taking in comes before the later ones. */
  unansweredInstructionQueued(draft: Draft, { session }: OfSession): void {
    if (!isInTurn(currentRun(draft, session))) putBackUnlessCarryOn(draft, session);
  },

  instructionCancelled(draft: Draft, { id }: { id: string }): void {
    const instruction = wholeQueue(draft).find((queued) => queued.id === id);
    if (!instruction) return;
    const { session, text } = instruction;
    remove(draft, id);
    logFor(draft, session, { kind: 'notice', text: `A queued instruction was cancelled: ${clip(text, 200)}` });
    const { nextDelivery } = memoryOf(draft, session);
    if (nextDelivery && queueOf(draft, session).length === 0) reportOutcome(draft, session, nextDelivery.outcome);
  },

  /** The agent is about to be offered an instruction. With `isResume`, that only goes on with a turn that ended early. */
  instructionTaken(draft: Draft, event: { instruction: StoredInstruction; isResume: boolean }): void {
    const { id, session, text, tries } = event.instruction;
    if (wholeQueue(draft).some((queued) => queued.id === id)) remove(draft, id);
    if (!tries) logFor(draft, session, { kind: 'prompt', text });
    if (text !== CARRY_ON) draft.state.task ??= clip(text, LONGEST_TASK);
    updateSession(draft, session, { instruction: tried(event.instruction), wasCutOff: undefined });
    updateMemory(draft, session, { nextResume: undefined, nextDelivery: undefined });
    if (!event.isResume) updateMemory(draft, session, { crashes: 0 });
    if (!currentRun(draft, session)) return;
    const unasked = { hasAskedModel: false, hasModelAnswered: false, wasRefusedAtLimit: false, fault: undefined };
    updateRun(draft, session, { ...unasked, expectsWork: true });
    setWorking(draft, session);
  },

  instructionAccepted(draft: Draft, { session }: OfSession): void {
    updateRun(draft, session, { refusingSince: undefined });
  },

  /** The run could not take it just now, so it is offered again. */
  instructionRefused(draft: Draft, { instruction }: { instruction: StoredInstruction }): void {
    const { session } = instruction;
    const run = currentRun(draft, session);
    updateSession(draft, session, { instruction: tried(instruction) });
    putBack(draft, session);
    updateRun(draft, session, { expectsWork: false, refusingSince: run?.refusingSince ?? draft.now });
    // The user may have begun a turn in the agent's own UI.
    if (isInTurn(currentRun(draft, session))) return followActivity(draft, session);
    const detail = run?.activity?.detail ?? null;
    const outcome = run?.activity ? { agentState: run.activity.state, detail } : INTERRUPTED;
    planDelivery(draft, session, outcome, draft.now + OFFER_AGAIN_MS);
  },

  instructionFailed(draft: Draft, { instruction, error }: { instruction: StoredInstruction; error: unknown }): void {
    const { id, session } = instruction;
    remove(draft, id);
    updateSession(draft, session, { instruction: tried(instruction) });
    updateRun(draft, session, { expectsWork: false });
    cancelRetry(draft, session);
    updateMemory(draft, session, { nextDelivery: undefined });
    setOutcome(draft, session, failureOf(error));
    putBackUnlessCarryOn(draft, session);
    logFor(draft, session, { kind: 'error', text: `The agent did not get its instruction: ${messageOf(error)}` });
  },
};
