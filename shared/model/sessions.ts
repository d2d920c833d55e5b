// What a warden's state says of each session. A warden of an earlier release says less, and reads the same here.
import { movedSessions } from './spec';
import type { SessionStatus, WardenState } from './warden-state';

/** In the order of `movedSessions`. */
export function sessionStatuses({ sessions, spec, agentState, detail, summary }: WardenState): SessionStatus[] {
  return (
    sessions ??
    movedSessions(spec).map(({ agent, sessionId }) => ({
      agent,
      sessionId,
      agentState,
      detail,
      summary,
      question: null,
    }))
  );
}

export interface QueuedInstruction {
  /** Null under an earlier release's warden, which can't cancel an instruction. */
  id: string | null;
  text: string;
  sessionId: string | null;
}

/** The instructions that no agent has been given yet, in the order in which they will be. */
export function queuedInstructions({ queue, spec }: WardenState): QueuedInstruction[] {
  return queue.map((text) => ({ id: null, text, sessionId: spec.sessionId }));
}
