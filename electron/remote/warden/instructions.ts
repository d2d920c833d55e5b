// The user's instructions: accepted once each, and cancelled.
import type { SentKeys } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { memoryOf, queueOf, statusOf } from '../../../shared/rules/warden/status';
import { deliverNext, newInstruction } from './delivery';
import { requireAbleToWork, wake } from './lifecycle';
import { requireKnownSession } from './preconditions';
import type { LockedWarden } from './warden';

const MOST_QUEUED = 100;

interface Sent extends SentKeys {
  sessionId?: string;
  /** An earlier release's laptop sends none. */
  instructionId?: string;
  prompt: string;
}

/** A session with an open question gets the instruction after the answer, so a stopped sandbox stays stopped. */
export async function send(warden: LockedWarden, { sessionId, instructionId, prompt, ...keys }: Sent): Promise<void> {
  const session = requireKnownSession(warden, sessionId);
  const instruction = { ...newInstruction(session, prompt), ...(instructionId && { id: instructionId }) };
  const isRepeat = warden.state.instructionIds?.includes(instruction.id) ?? false;
  const pending = [statusOf(warden, session).instruction, ...queueOf(warden, session)];
  // A repeat still has to see its instruction off, if a restart or a failure came between.
  if (isRepeat && !pending.some((other) => other?.id === instruction.id)) return;
  if (!isRepeat && warden.state.queue.length >= MOST_QUEUED) {
    const hint = 'Wait for the agent, or cancel some with `lidhop queue`.';
    throw new LidhopError('wrong_state', `${MOST_QUEUED} instructions are queued already.`, hint);
  }
  await requireAbleToWork(warden, session, keys);
  if (warden.state.state === 'stopped' && !statusOf(warden, session).question) await wake(warden, { except: session });
  if (!memoryOf(warden, session).nextResume) warden.apply({ type: 'unansweredInstructionQueued', session });
  warden.apply({ type: 'instructionQueued', instruction });
  await warden.store.save();
  await deliverNext(warden, session);
}

export async function cancelInstruction(warden: LockedWarden, id: string): Promise<void> {
  if (!warden.state.instructions?.some((queued) => queued.id === id)) {
    const message = 'That instruction is not in the queue: the agent has it already, or it was cancelled.';
    throw new LidhopError('wrong_state', message, 'See `lidhop queue` and `lidhop logs`.');
  }
  warden.apply({ type: 'instructionCancelled', id });
  await warden.store.save();
}
