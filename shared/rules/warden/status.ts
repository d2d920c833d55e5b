// Everything that a warden knows, as plain data, and the questions that it asks of that.
import type { AgentName } from '../../model/agents';
import { type Cost, costOf, isOverBudget } from '../../model/cost';
import type { AgentKeys } from '../../model/credential';
import { LidhopError, reportOf } from '../../model/errors';
import { isOnPlan } from '../../model/payment';
import { type SessionStatus, sessionStatuses, type StoredInstruction } from '../../model/sessions';
import { agentsOf } from '../../model/spec';
import { endOfWork, type StopReason, type WardenState } from '../../model/warden-state';
import type { AgentActivity } from '../../protocol/keeper-calls';
import { clip } from '../../text/plain-text';
import { MINUTE } from '../../text/quantities';

/** How an agent's turn ended, as the user is told. */
export type AgentOutcome = Pick<WardenState, 'agentState' | 'detail'>;

export const INTERRUPTED: AgentOutcome = { agentState: 'interrupted', detail: null };

export interface ModelCallFault {
  /** It may pass by itself, as an overloaded API does. */
  isPassing: boolean;
  reason: string;
  error: LidhopError;
}

/** One start of a session's agent, as the warden sees it from outside. It lasts through any number of turns. */
export interface RunStatus {
  number: number;
  outOfMemoryKillsBefore: number;
  /** What the keeper last reported, once the agent has done anything. */
  activity?: AgentActivity;
  hasBackgroundTasks: boolean;
  /** It has been given an instruction or an answer. Until it reports work, any other report is from before that. */
  expectsWork: boolean;
  hasEverAskedModel: boolean;
  /** These four are about its latest instruction. Until the model has answered, the agent can't have done any work. */
  hasAskedModel: boolean;
  hasModelAnswered: boolean;
  wasRefusedAtLimit?: boolean;
  /** How its last call to the model failed, if it did. */
  fault?: ModelCallFault;
  /** Since when it has been refusing its next instruction. */
  refusingSince?: number;
  /** Set when the warden ends the run. It is reported for a turn that this cuts off. */
  forcedOutcome?: AgentOutcome;
  isOver: boolean;
}

export interface SessionMemory {
  latestRun?: RunStatus;
  /** Since when the model API has been failing, and how often the agent has given up on it since. */
  outage?: { since: number; reason: string; giveUps: number };
  /** A choice has gone back to the agent, which has said nothing since. */
  isDeciding?: boolean;
  /** Crashes since the agent was last given an instruction. */
  crashes: number;
  /** Its turn has ended early. It is told to carry on at this time, and why. */
  nextResume?: { at: number; explanation?: string };
  /** Its next instruction is to be delivered at this time. If there is none by then, `outcome` is reported. */
  nextDelivery?: { at: number; outcome: AgentOutcome };
}

/** The part that is never written to disk. */
export interface WardenMemory {
  /** A laptop sends the keys again whenever it starts an agent. */
  keys: AgentKeys;
  /** The user gets notifications, so after a stop the keys are kept until this time, for a reply. */
  hasNotifications: boolean;
  keysUntil: number;
  /** By each session's place in `movedSessions`, which is what `session` means throughout the warden. */
  sessions: Readonly<Partial<Record<number, SessionMemory>>>;
  /** How many runs have been started, of all the sessions. */
  runs: number;
  /** How many terminals show an agent, and until when somebody counts as being at one. */
  viewers: number;
  watchedUntil: number;
  /** Commands, copies and other uses of the keeper that are under way. */
  keeperUses: number;
  /** When anything last happened that puts off the idle stop. */
  activeAt: number;
  /** The user has opened a terminal, or asked for the sandbox to stay up, since the agent last started by itself. */
  isInUseByUser: boolean;
  /** The user's shell: `busy` if it ran a command when it was last looked at. Absent if none has been opened. */
  shell?: 'open' | 'busy';
  hasChangedSinceCheckpoint: boolean;
  /** When the warden's process was last known to run. */
  aliveAt: number;
  failedRehearsal?: { fingerprint: string; at: number; error: LidhopError };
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
      keys: {},
      hasNotifications: false,
      keysUntil: 0,
      sessions: {},
      runs: 0,
      viewers: 0,
      watchedUntil: 0,
      keeperUses: 0,
      activeAt: now,
      isInUseByUser: false,
      hasChangedSinceCheckpoint: false,
      aliveAt: now,
    },
  };
}

export const allSessions = ({ state }: WardenStatus): number[] => sessionStatuses(state).map((_, session) => session);

export function statusOf({ state }: WardenStatus, session: number): SessionStatus {
  const status = sessionStatuses(state)[session];
  if (!status) throw new LidhopError('internal', 'The sandbox has no such session.');
  return status;
}

export const memoryOf = ({ memory }: WardenStatus, session: number): SessionMemory =>
  memory.sessions[session] ?? { crashes: 0 };

export function currentRun(status: WardenStatus, session: number): RunStatus | undefined {
  const { latestRun } = memoryOf(status, session);
  return latestRun?.isOver ? undefined : latestRun;
}

export const currentRuns = (status: WardenStatus): RunStatus[] =>
  allSessions(status).flatMap((session) => currentRun(status, session) ?? []);

/** Undefined unless `run` is some session's latest. The keeper may name any number. */
export const sessionOfRun = (status: WardenStatus, run: number): number | undefined =>
  allSessions(status).find((session) => memoryOf(status, session).latestRun?.number === run);

/** It has something under way that ending it would cut off. */
export const isAtWork = (run: RunStatus | undefined): boolean =>
  run !== undefined && (run.expectsWork || run.activity?.state === 'working' || run.activity?.state === 'waiting');

/** Between turns an agent may still be at work, on a command or a subagent in the background. */
export const isInTurn = (run: RunStatus | undefined): boolean =>
  isAtWork(run) && (run?.expectsWork === true || !run?.activity?.isBetweenTurns);

export const queueOf = ({ state }: WardenStatus, session: number): StoredInstruction[] =>
  state.instructions?.filter((instruction) => instruction.session === session) ?? [];

/** An instruction waits for the turn to end, and for an open question to be answered. It never answers one. */
export function isFreeForInstruction(status: WardenStatus, session: number): boolean {
  const run = currentRun(status, session);
  const isHeld = statusOf(status, session).question !== null || memoryOf(status, session).nextResume !== undefined;
  return !isHeld && !isInTurn(run) && !run?.forcedOutcome;
}

export const isAgentBusy = ({ state }: WardenStatus): boolean => state.agentState === 'working';

export const hasBackgroundTasks = (status: WardenStatus): boolean =>
  currentRuns(status).some((run) => run.hasBackgroundTasks);

/** The sessions whose choice goes back to the agent by the time `at`, and before the deadline. */
export function impatientSessions({ state }: WardenStatus, at = Infinity): number[] {
  if (state.ownership.owner !== 'sandbox') return [];
  return sessionStatuses(state).flatMap(({ answerBy = Infinity }, session) =>
    answerBy <= at && answerBy < endOfWork(state) ? session : [],
  );
}

/** The sessions that the host's restart interrupted, and that are to be resumed. */
export function cutOffSessions({ state }: WardenStatus): number[] {
  return sessionStatuses(state).flatMap(({ wasCutOff, agentState }, session) =>
    state.cutOff && wasCutOff && agentState === 'interrupted' ? session : [],
  );
}

/** On a plan, the agent needs none. */
export const hasKeyFor = ({ state, memory }: WardenStatus, agent: AgentName): boolean =>
  isOnPlan(state.spec) || memory.keys[agent] !== undefined;

/** Whether the work is here, and the user has not stopped it. */
const isLeftToItself = ({ ownership, stopReason, state }: WardenState): boolean =>
  ownership.owner === 'sandbox' && stopReason !== 'user' && state !== 'lost';

export const waitsForAnswer = ({ state }: WardenStatus): boolean =>
  isLeftToItself(state) && sessionStatuses(state).some(({ question }) => question);

/**
 * Whether a stopped sandbox may be started without the laptop: as a choice's patience runs out, or by the user's reply.
 * Its warden must then not exit or forget its keys. A stopped VM takes its warden with it, and on a plan a new warden would do.
 */
export function mayBeWoken(status: WardenStatus, now: number): boolean {
  const { state, memory } = status;
  if (!isLeftToItself(state) || !agentsOf(state.spec).some((agent) => hasKeyFor(status, agent))) return false;
  if (state.spec.isolation === 'vm' || isOnPlan(state.spec)) return impatientSessions(status).length > 0;
  return waitsForAnswer(status) || now < memory.keysUntil;
}

/** A stopped VM takes its warden with it, so there the sandbox stays up for a choice. */
export function mayStopAsIdle(status: WardenStatus): boolean {
  const staysForChoice = status.state.spec.isolation === 'vm' && impatientSessions(status).length > 0;
  return !isAgentBusy(status) && !hasBackgroundTasks(status) && status.memory.keeperUses === 0 && !staysForChoice;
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
  const isIdle = mayStopAsIdle(status) && now - memory.activeAt >= idleLimitMs;
  return limitReached(state, now) ?? (isIdle ? 'idle' : null);
}

/** The sessions whose agent is to be given its next instruction now, or told to carry on. */
export function dueSessions(status: WardenStatus, now: number): number[] {
  if (status.state.state !== 'running' || limitReached(status.state, now)) return [];
  return allSessions(status).filter((session) => {
    const { nextResume, nextDelivery } = memoryOf(status, session);
    return ((nextResume ?? nextDelivery)?.at ?? Infinity) <= now;
  });
}

/** Whether the sandbox is the guard's. A handoff by command may have taken it for itself. */
export const isGuarded = ({ spec, returnedTo }: WardenState): boolean => spec.automatic && returnedTo === null;

/** After a return too, so that what was left in the sandbox, or is changed there later, can still come home. */
export function takesCheckpoints({ ownership, returnedCheckpoint }: WardenState): boolean {
  return ownership.owner === 'sandbox' || returnedCheckpoint !== undefined;
}

const ABOUT_THE_ACCOUNT = [
  'key_rejected',
  'no_credit',
  'model_refused',
  'model_unreachable',
  'login_expired',
  'plan_limit',
];

export function failureOf(error: unknown): AgentOutcome {
  const { code, message, hint } = reportOf(error);
  return {
    agentState: 'failed',
    detail: clip(ABOUT_THE_ACCOUNT.includes(code) ? `${message} ${hint}` : message, 2000),
  };
}
