// What a warden's state says of each session. A warden of an earlier release says less, and reads the same here.
import * as z from 'zod';
import { agentSchema, sessionIdSchema } from './agent-schemas';
import { questionSchema } from './question';
import { movedSessions, type Spec } from './spec';

export const agentStateSchema = z.enum(['none', 'working', 'waiting', 'done', 'failed', 'interrupted']);
export type AgentState = z.infer<typeof agentStateSchema>;

/** A fault that an agent is waiting out. Meanwhile it still counts as working. */
export const retrySchema = z.object({
  reason: z.string(),
  since: z.number(),
  next: z.number(),
  isPlanLimit: z.boolean().optional(),
});

export const instructionSchema = z.object({
  id: z.string(),
  text: z.string(),
  /** The place of its session in `movedSessions`. */
  session: z.number(),
  /** How often an agent has been offered it. */
  tries: z.number().optional(),
  /** The plan or permission that it approves, for an answer that no running agent could take. */
  approved: questionSchema.optional(),
});
export type StoredInstruction = z.infer<typeof instructionSchema>;

/** Why an agent finds itself in a sandbox that has just started. */
const occasionSchema = z.enum(['moved', 'slept', 'recovered', 'stop', 'deadline', 'budget', 'host-restart']);
export type Occasion = z.infer<typeof occasionSchema>;

/** How one of a sandbox's sessions is doing. Read it with `sessionStatuses`. */
export const sessionStatusSchema = z.object({
  agent: agentSchema,
  /** The id that it was handed off with. */
  sessionId: sessionIdSchema.nullable(),
  agentState: agentStateSchema,
  detail: z.string().nullable(),
  summary: z.string().nullable(),
  question: questionSchema.nullable(),
  /** When a choice that nobody has answered goes back to the agent. */
  answerBy: z.number().optional(),
  retry: retrySchema.optional(),
  /** Its agent shows its own terminal UI. */
  interactive: z.boolean().optional(),
  /** Its instruction, until the model has answered it. Before that, the transcript may not have it. */
  instruction: instructionSchema.optional(),
  /** What its agent has yet to be told of. */
  untold: occasionSchema.optional(),
  /** It was working when its host restarted. */
  wasCutOff: z.boolean().optional(),
  /** It was working when a return ended its agent. */
  endedByReturn: z.boolean().optional(),
});
export type SessionStatus = z.infer<typeof sessionStatusSchema>;

/** The part of a warden's state that is about its sessions. */
interface WithSessions extends Pick<SessionStatus, 'agentState' | 'detail' | 'summary' | 'retry' | 'interactive'> {
  spec: Spec;
  sessions?: SessionStatus[];
}

/** In the order of `movedSessions`. Which sessions there are is taken from the spec alone: a VM's report may be forged. */
export function sessionStatuses(state: WithSessions): SessionStatus[] {
  const { sessions, spec, agentState, detail, summary, retry, interactive } = state;
  const overall = { agentState, detail, summary, question: null, retry, interactive };
  return movedSessions(spec).map(({ agent, sessionId }, place) => ({
    ...(sessions?.[place] ?? overall),
    agent,
    sessionId,
  }));
}

const PRECEDENCE: AgentState[] = ['working', 'waiting', 'failed', 'interrupted', 'none'];

/** Of all the sessions together: working while any works, and done only when none has an error or a question. */
export function overallState(sessions: readonly SessionStatus[]): AgentState {
  return PRECEDENCE.find((state) => sessions.some(({ agentState }) => agentState === state)) ?? 'done';
}

/** Changes the sessions, and with them what the state says of them all together. */
export function withEachSession<State extends WithSessions>(
  state: State,
  change: (session: SessionStatus, place: number) => SessionStatus,
): State {
  const sessions = sessionStatuses(state).map(change);
  return {
    ...state,
    // A laptop takes `sessions` as the sign of a warden that knows instruction ids, so only such a warden adds it.
    sessions: state.sessions && sessions,
    agentState: overallState(sessions),
    retry: sessions.find(({ retry }) => retry)?.retry,
    interactive: sessions.some(({ interactive }) => interactive),
  };
}

export interface QueuedInstruction {
  /** Null under an earlier release's warden, which can't cancel an instruction. */
  id: string | null;
  text: string;
  sessionId: string | null;
}

/** The instructions that no agent has been given yet, in the order in which they will be. */
export function queuedInstructions(state: {
  spec: Spec;
  queue: string[];
  instructions?: StoredInstruction[];
}): QueuedInstruction[] {
  const { spec, queue, instructions } = state;
  if (!instructions) return queue.map((text) => ({ id: null, text, sessionId: spec.sessionId }));
  const sessions = movedSessions(spec);
  return instructions.map(({ id, text, session }) => ({ id, text, sessionId: sessions[session]?.sessionId ?? null }));
}
