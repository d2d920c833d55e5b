// Everything that a warden knows, as plain data, and the questions that it asks of that.
import { type Cost, costOf, isOverBudget } from '../../model/cost';
import type { ModelKey } from '../../model/credential';
import { LidhopError, reportOf } from '../../model/errors';
import { endOfWork, type StopReason, type WardenState } from '../../model/warden-state';
import { clip } from '../../text/plain-text';
import { MINUTE } from '../../text/quantities';

/** How a run of the agent ended, as the user is told. */
export type AgentOutcome = Pick<WardenState, 'agentState' | 'detail'>;

export const INTERRUPTED: AgentOutcome = { agentState: 'interrupted', detail: null };

export interface ModelCallFault {
  /** It may pass by itself, as an overloaded API does. */
  isPassing: boolean;
  reason: string;
  error: LidhopError;
}

/** One start of the agent, as the warden sees it from outside. */
export interface RunStatus {
  number: number;
  /** The agent runs in its own terminal UI, and so doesn't exit when it has finished. */
  isInteractive: boolean;
  outOfMemoryKillsBefore: number;
  hasAskedModel: boolean;
  /** Until the model has answered, the agent can't have done any work. */
  hasModelAnswered: boolean;
  /** How its last call to the model failed, if it did. */
  fault?: ModelCallFault;
  /** Set when the warden ends the run. It is reported in place of what the agent says as it exits. */
  forcedOutcome?: AgentOutcome;
  /** Set when the run ends with instructions queued. It is reported only if none of them starts. */
  postponedOutcome?: AgentOutcome;
  isOver: boolean;
}

/** The part that is never written to disk. */
export interface WardenMemory {
  /** A laptop sends the key again whenever it starts the agent. */
  key?: ModelKey;
  latestRun?: RunStatus;
  /** Commands, copies and other uses of the keeper that are under way. */
  keeperUses: number;
  /** When anything last happened that puts off the idle stop. */
  activeAt: number;
  /** The user has opened a terminal, or asked for the sandbox to stay up, since the agent last started by itself. */
  isInUseByUser: boolean;
  hasChangedSinceCheckpoint: boolean;
  /** When the warden's process was last known to run. */
  aliveAt: number;
  failedRehearsal?: { fingerprint: string; at: number; error: LidhopError };
  /** Since when the model API has been failing, and how often the agent has given up on it since. */
  outage?: { since: number; reason: string; giveUps: number };
  /** Crashes since the agent was last given an instruction. */
  crashes: number;
  /** The agent has ended early. It is started again at this time, and told why. */
  nextResume?: { at: number; explanation: string };
}

export interface WardenStatus {
  state: Readonly<WardenState>;
  memory: Readonly<WardenMemory>;
}

/** A standby this old was left by a handoff that died, or by an idle agent. A set-up command may not take as long. */
const ABANDONED_STANDBY_MS = 30 * MINUTE;

export function initialStatus(state: WardenState, now: number): WardenStatus {
  return {
    state,
    memory: {
      keeperUses: 0,
      activeAt: now,
      isInUseByUser: false,
      hasChangedSinceCheckpoint: false,
      aliveAt: now,
      crashes: 0,
    },
  };
}

export function currentRun({ memory: { latestRun } }: WardenStatus): RunStatus | undefined {
  return latestRun?.isOver ? undefined : latestRun;
}

export function isAgentBusy(status: WardenStatus): boolean {
  return currentRun(status)?.isInteractive === false || status.state.agentState === 'working';
}

export const costSoFar = ({ meter, spec }: WardenState, now: number): Cost => costOf(meter, spec.usdPerHour, now);

export function limitReached(state: WardenState, now: number): Extract<StopReason, 'deadline' | 'budget'> | null {
  if (isOverBudget(costSoFar(state, now), state.spec.budgetUsd)) return 'budget';
  const hasDeadline = state.state === 'running' || state.state === 'standby';
  return hasDeadline && now >= endOfWork(state) ? 'deadline' : null;
}

export function reasonToStop(status: WardenStatus, now: number): StopReason | null {
  const { state, memory } = status;
  if (state.state !== 'running' && state.state !== 'standby') return null;
  const idleLimitMs = state.state === 'standby' ? ABANDONED_STANDBY_MS : state.spec.idleMs;
  const isIdle = !isAgentBusy(status) && memory.keeperUses === 0 && now - memory.activeAt >= idleLimitMs;
  return limitReached(state, now) ?? (isIdle ? 'idle' : null);
}

export function isResumeDue({ state, memory }: WardenStatus, now: number): boolean {
  return (memory.nextResume?.at ?? Infinity) <= now && state.state === 'running' && !limitReached(state, now);
}

/** Whether the sandbox is the guard's. A handoff by command may have taken it for itself. */
export const isGuarded = ({ spec, returnedTo }: WardenState): boolean => spec.automatic && returnedTo === null;

/** After a return too, so that what was left in the sandbox, or is changed there later, can still come home. */
export function takesCheckpoints({ ownership, returnedCheckpoint }: WardenState): boolean {
  return ownership.owner === 'sandbox' || returnedCheckpoint !== undefined;
}

export function failureOf(error: unknown): AgentOutcome {
  const { code, message, hint } = reportOf(error);
  const isAboutAccount = ['key_rejected', 'no_credit', 'model_refused', 'model_unreachable'].includes(code);
  return { agentState: 'failed', detail: clip(isAboutAccount ? `${message} ${hint}` : message, 2000) };
}
