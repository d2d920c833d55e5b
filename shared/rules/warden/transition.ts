import type { WardenState } from '../../model/warden-state';
import { AGENT_RULES } from './agent-rules';
import type { Draft, EventOf, Instant, LogEvent } from './draft';
import { HANDOFF_RULES } from './handoff-rules';
import { MODEL_RULES } from './model-rules';
import { PUSH_RULES } from './push-rules';
import { QUESTION_RULES } from './question-rules';
import { QUEUE_RULES } from './queue-rules';
import { SANDBOX_RULES } from './sandbox-rules';
import type { WardenStatus } from './status';
import { TERMINAL_RULES } from './terminal-rules';

const RULES = {
  ...SANDBOX_RULES,
  ...HANDOFF_RULES,
  ...AGENT_RULES,
  ...QUEUE_RULES,
  ...QUESTION_RULES,
  ...TERMINAL_RULES,
  ...MODEL_RULES,
  ...PUSH_RULES,
};

export type WardenEvent = EventOf<typeof RULES>;

export interface Transition {
  /** Its `state` is the same object as before if nothing in that changed. */
  status: WardenStatus;
  log: LogEvent[];
}

function differs(before: WardenState, after: WardenState): boolean {
  const fields = Object.keys({ ...before, ...after }) as (keyof WardenState)[];
  return fields.some((field) => before[field] !== after[field]);
}

/** The only way that a warden's status changes. */
export function transition(status: WardenStatus, event: WardenEvent, instant: Instant): Transition {
  const draft: Draft = { ...instant, state: { ...status.state }, memory: { ...status.memory }, log: [] };
  // The compiler can't tell that an event's fields match the rule of the same name.
  RULES[event.type](draft, event as never);
  const state = differs(status.state, draft.state) ? { ...draft.state, updatedAt: instant.now } : status.state;
  return { status: { state, memory: draft.memory }, log: draft.log };
}
