import type { AgentEvent, WardenState } from '../../model/warden-state';
import { type AgentOutcome, currentRun, type RunStatus, type WardenMemory } from './status';

const LONGEST_TIMELINE = 50;

/** What `transition` would otherwise have to read from the machine. */
export interface Instant {
  now: number;
  monotonic: number;
  /** From 0 to 1, for spreading retries. */
  random: number;
}

/** A private copy of a warden's status, which the rule for one event changes. Nested values are replaced, never changed. */
export interface Draft extends Instant {
  state: WardenState;
  memory: WardenMemory;
  /** Entries for the sandbox's log. */
  log: AgentEvent[];
}

/** The events of a table of rules: each rule's name as `type`, with the fields that the rule takes. */
export type EventOf<Rules> = {
  [Type in keyof Rules]: Rules[Type] extends (draft: Draft, event: infer Fields) => void
    ? { type: Type } & Fields
    : never;
}[keyof Rules];

export function addToTimeline({ state, now }: Draft, text: string): void {
  state.timeline = [...state.timeline, { at: now, text }].slice(-LONGEST_TIMELINE);
}

/** Adds to both the timeline and the log. */
export function announce(draft: Draft, text: string): void {
  draft.log.push({ kind: 'notice', text });
  addToTimeline(draft, text);
}

export function setOutcome({ state }: Draft, { agentState, detail }: AgentOutcome): void {
  state.agentState = agentState;
  state.detail = detail;
}

export const setWorking = (draft: Draft): void => setOutcome(draft, { agentState: 'working', detail: null });

/** Does nothing when no agent runs. */
export function updateRun(draft: Draft, changes: Partial<RunStatus>): void {
  const run = currentRun(draft);
  if (run) draft.memory.latestRun = { ...run, ...changes };
}
