// Giving a session's agent its instructions, one for each turn.
import { randomUUID } from 'node:crypto';
import { LidhopError, reportOf } from '../../../shared/model/errors';
import { isOnPlan } from '../../../shared/model/payment';
import type { StoredInstruction } from '../../../shared/model/sessions';
import { CARRY_ON } from '../../../shared/model/spec';
import type { Instruction } from '../../../shared/protocol/keeper-calls';
import { isWatched } from '../../../shared/rules/presence';
import {
  INTERRUPTED,
  isFreeForInstruction,
  isInTurn,
  memoryOf,
  queueOf,
  type RunStatus,
  statusOf,
} from '../../../shared/rules/warden/status';
import { MINUTE, SECOND } from '../../../shared/text/quantities';
import { finishesWithin, withTimeout } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { endAgent, startRun } from './agent';
import { requireKeyFor, requireSandbox } from './preconditions';
import { startProcesses } from './start-stop';
import type { LockedWarden } from './warden';

const FIRST_REQUEST_MS = 20 * SECOND;
/** A refused key is answered at once; a real answer may take a while to begin. */
const REFUSAL_MS = 2.5 * SECOND;
/** Codex tries a refused request five more times before it gives up. */
const GIVE_UP_MS = 20 * SECOND;
/** A run that takes nothing for this long is ended, and another started. */
const STUCK_MS = MINUTE;

export const newInstruction = (session: number, text: string): StoredInstruction => ({
  id: randomUUID(),
  text,
  session,
});

/** Whether a running agent took an instruction or an answer. One that doesn't say is ended, so that it can't later. */
export async function isTakenBy(
  warden: LockedWarden,
  session: number,
  offer: Promise<{ isTaken: boolean }>,
): Promise<boolean> {
  const silent = (): Error => new LidhopError('sandbox_failed', 'The agent did not answer.');
  try {
    return (await withTimeout(offer, STUCK_MS, silent, warden.clock)).isTaken;
  } catch (error) {
    await endAgent(warden, session, INTERRUPTED);
    throw error;
  }
}

interface Delivery {
  /** It goes on with a turn that ended early, for the reason in `explanation`. */
  isResume?: boolean;
  explanation?: string;
  /** A turn that ends with no call to the model is a failure. Otherwise it may have been a command such as /compact. */
  needsModel?: boolean;
}

/** Throws if the turn ends before the model has answered. */
async function confirmTurn(warden: LockedWarden, session: number, { needsModel }: Delivery): Promise<void> {
  // Only the holder of the lock starts a run, so the latest is the one that has the instruction.
  const ownRun = (): RunStatus | undefined => memoryOf(warden, session).latestRun;
  const waitFor = (isMet: (run: RunStatus) => boolean, limitMs: number): Promise<boolean> => {
    const waiting = warden.store.untilRun(session, ownRun()?.number ?? 0, (run) => isMet(run) || !isInTurn(run));
    return finishesWithin(Promise.race([waiting, warden.sandbox?.ended]), limitMs, warden.clock);
  };
  await waitFor((run) => run.hasAskedModel, FIRST_REQUEST_MS);
  await waitFor((run) => run.hasModelAnswered || run.fault !== undefined, REFUSAL_MS);
  if (ownRun()?.fault?.isPassing === false) await waitFor((run) => run.hasModelAnswered, GIVE_UP_MS);

  const run = ownRun();
  if (!run || run.hasModelAnswered || isInTurn(warden.runOf(session)) || memoryOf(warden, session).nextResume) return;
  const { agentState, detail } = statusOf(warden, session);
  const isHandled = !run.expectsWork && !run.fault && !run.wasRefusedAtLimit && agentState !== 'failed';
  if (isHandled && !needsModel) return;
  const why = detail ?? 'it gave no reason';
  throw run.fault?.error ?? new LidhopError('agent_did_not_start', `The agent stopped before its first step: ${why}`);
}

/** Starts a turn, and a run if there is none. Returns once the model API has not refused it, or the run has. */
export async function deliver(warden: LockedWarden, stored: StoredInstruction, how: Delivery = {}): Promise<void> {
  const { session, text, approved, tries } = stored;
  const { isResume = false, explanation } = how;
  requireKeyFor(warden, session);
  const run = warden.runOf(session);
  warden.apply({ type: 'instructionTaken', instruction: stored, isResume });
  // A warden that is restarted must not find it in the queue once the agent has it.
  await warden.store.save().catch(logIgnored('record that the agent is given an instruction'));
  await warden.log.flushed();
  // A run ignores an id that it has had, even if that turn came to nothing.
  const instruction: Instruction = { id: tries ? `${stored.id}.${tries}` : stored.id, text, approved };
  if (run) {
    // The mark tells the agent, and whoever reads the conversation, that these are not the user's words.
    if (explanation ?? text === CARRY_ON)
      instruction.text = `[Lidhop] ${explanation ? `${explanation}\n\n` : ''}${text}`;
    const offer = requireSandbox(warden).keeper('instruct', { run: run.number, instruction });
    if (!(await isTakenBy(warden, session, offer)))
      return warden.apply({ type: 'instructionRefused', instruction: stored });
    warden.apply({ type: 'instructionAccepted', session });
  } else await startRun(warden, session, { instruction, explanation });
  // On a plan the call itself is not seen.
  if (isOnPlan(warden.state.spec)) warden.apply({ type: 'modelAsked', session });
  await confirmTurn(warden, session, how);
}

/** Gives the agent its next instruction, or else `otherwise`, if it is free. One that doesn't reach it stays queued. */
export async function deliverNext(warden: LockedWarden, session: number, otherwise?: string): Promise<void> {
  const instruction = queueOf(warden, session)[0] ?? (otherwise && newInstruction(session, otherwise));
  const mayWork = warden.state.state === 'running' && !warden.limitReached;
  if (!instruction || !mayWork || !isFreeForInstruction(warden, session)) return;
  try {
    const refusingMs = warden.clock.now() - (warden.runOf(session)?.refusingSince ?? Infinity);
    if (refusingMs >= STUCK_MS && !isWatched(warden.state)) await endAgent(warden, session, INTERRUPTED);
    await startProcesses(warden);
    await deliver(warden, instruction);
  } catch (error) {
    warden.apply({ type: 'instructionFailed', instruction, error });
    await warden.log.flushed();
    const { code, message, hint } = reportOf(error);
    const isKept = instruction.text !== CARRY_ON;
    throw new LidhopError(
      code,
      message,
      hint + (isKept ? ' The instruction is kept, and `lidhop resume` tries it again.' : ''),
    );
  }
}

/** Runs `work` for the sessions side by side. The first failure is thrown once all have ended. */
export async function forEachSession(sessions: number[], work: (session: number) => Promise<void>): Promise<void> {
  const failures: unknown[] = [];
  await Promise.all(sessions.map((session) => work(session).catch((error: unknown) => void failures.push(error))));
  if (failures.length > 0) throw failures[0];
}
