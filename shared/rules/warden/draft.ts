import { type SessionStatus, sessionStatuses, type StoredInstruction, withEachSession } from '../../model/sessions';
import { type TimelineKind, withEntry } from '../../model/timeline';
import type { LogEntry, WardenState } from '../../model/warden-state';
import {
  type AgentOutcome,
  currentRun,
  memoryOf,
  type RunStatus,
  type SessionMemory,
  statusOf,
  type WardenMemory,
} from './status';

/** What `transition` would otherwise have to read from the machine. */
export interface Instant {
  now: number;
  monotonic: number;
  /** From 0 to 1, for spreading retries. */
  random: number;
}

export type LogEvent = Omit<LogEntry, 'seq' | 'at'>;

/** The fields of an event that is about one session. */
export interface OfSession {
  session: number;
}

/** A private copy of a warden's status, which the rule for one event changes. Nested values are replaced, never changed. */
export interface Draft extends Instant {
  state: WardenState;
  memory: WardenMemory;
  /** Entries for the sandbox's log. */
  log: LogEvent[];
}

/** The events of a table of rules: each rule's name as `type`, with the fields that the rule takes. */
export type EventOf<Rules> = {
  [Type in keyof Rules]: Rules[Type] extends (draft: Draft, event: infer Fields) => void
    ? { type: Type } & Fields
    : never;
}[keyof Rules];

export function addToTimeline({ state, now }: Draft, text: string, kind?: TimelineKind): void {
  state.timeline = withEntry(state.timeline, { at: now, text, ...(kind && { kind }) });
}

export function logFor(draft: Draft, session: number, event: LogEvent): void {
  draft.log.push({ ...event, sessionId: statusOf(draft, session).sessionId ?? undefined });
}

/** Adds to both the timeline and the log. */
export function announce(draft: Draft, text: string, session?: number, kind?: TimelineKind): void {
  if (session === undefined) draft.log.push({ kind: 'notice', text });
  else logFor(draft, session, { kind: 'notice', text });
  addToTimeline(draft, text, kind);
}

export function updateSession(draft: Draft, session: number, changes: Partial<SessionStatus>): void {
  const before = statusOf(draft, session);
  const fields = Object.keys(changes) as (keyof SessionStatus)[];
  if (fields.every((field) => before[field] === changes[field])) return;
  const state = withEachSession(draft.state, (other, place) => (place === session ? { ...other, ...changes } : other));
  // In place, since the rule that calls this may hold the draft's state.
  Object.assign(draft.state, state);
}

/** Gives every session the same status, and forgets their runs, questions and instructions. */
export function resetSessions(draft: Draft, outcome: AgentOutcome): void {
  const blank = { ...outcome, summary: null, retry: undefined, interactive: false };
  const sessions = sessionStatuses({ ...blank, spec: draft.state.spec });
  Object.assign(draft.state, blank, { sessions, instruction: undefined, watched: false });
  draft.memory.sessions = {};
  setQueue(draft, []);
}

/** Closes the session's question, unless it goes on waiting. */
export function setOutcome(draft: Draft, session: number, outcome: AgentOutcome): void {
  const closed = outcome.agentState === 'waiting' ? {} : { question: null, answerBy: undefined };
  updateSession(draft, session, { ...outcome, ...closed, endedByReturn: undefined });
  const { state } = draft;
  state.detail = sessionStatuses(state).find(({ agentState }) => agentState === state.agentState)?.detail ?? null;
}

export const setWorking = (draft: Draft, session: number): void =>
  setOutcome(draft, session, { agentState: 'working', detail: null });

export function setQueue({ state }: Draft, instructions: StoredInstruction[]): void {
  state.instructions = instructions;
  state.queue = instructions.map(({ text }) => text);
}

export function updateMemory(draft: Draft, session: number, changes: Partial<SessionMemory>): void {
  draft.memory.sessions = { ...draft.memory.sessions, [session]: { ...memoryOf(draft, session), ...changes } };
}

/** Does nothing when the session's agent doesn't run. */
export function updateRun(draft: Draft, session: number, changes: Partial<RunStatus>): void {
  const run = currentRun(draft, session);
  if (run) updateMemory(draft, session, { latestRun: { ...run, ...changes } });
}
