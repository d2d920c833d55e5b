import * as z from 'zod';
import { afterRestart, INITIAL_OWNERSHIP, type Ownership, ownershipSchema } from '../rules/ownership';
import { agentSchema } from './agent-schemas';
import { setupGapSchema } from './agent-setup';
import { SHUTDOWN_MARGIN_MS } from './cloud-providers';
import { meterSchema, NEW_METER, setRunning } from './cost';
import { type Leftover, leftoversSchema } from './leftovers';
import { oidSchema, shallowBoundarySchema } from './manifest';
import { planTokensSchema } from './payment';
import { pushRecordSchema } from './push';
import {
  agentStateSchema,
  instructionSchema,
  retrySchema,
  type SessionStatus,
  sessionStatusSchema,
  withEachSession,
} from './sessions';
import { MOST_SESSIONS, type Spec, specSchema } from './spec';
import { timelineEntrySchema } from './timeline';
import { changedFilesSchema } from './tree';

export const WARDEN_STATE_VERSION = 1;

export { type AgentState, agentStateSchema, type SessionStatus } from './sessions';

export const stopReasonSchema = z.enum(['deadline', 'budget', 'idle', 'user', 'returned']);
export type StopReason = z.infer<typeof stopReasonSchema>;

export const LONGEST_EVENT = 16_000;

export const agentEventSchema = z.object({
  kind: z.enum(['prompt', 'text', 'tool', 'output', 'notice', 'error']),
  text: z.string().max(LONGEST_EVENT),
});
export type AgentEvent = z.infer<typeof agentEventSchema>;

export const logEntrySchema = agentEventSchema.extend({
  seq: z.number(),
  /** Set on the entry that quotes a question as it is asked. */
  questionId: z.string().optional(),
  at: z.number(),
  /** The session that it is about, by the id that it was handed off with. Absent for the sandbox's own entries. */
  sessionId: z.string().optional(),
});
export type LogEntry = z.infer<typeof logEntrySchema>;

export const forwardSchema = z.object({
  host: z.string(),
  port: z.number(),
  /** Where the sandbox reaches it. */
  address: z.string(),
});
export type Forward = z.infer<typeof forwardSchema>;

/** A rehearsal that passed. The result holds for as long as the sandbox's fingerprint stays the same. */
export const rehearsalSchema = z.object({
  fingerprint: z.string(),
  at: z.number(),
  /** The model that the first session's agent asked for, and those that the other agents did. */
  model: z.string().optional(),
  otherModels: z.partialRecord(agentSchema, z.string()).optional(),
  warnings: z.array(z.string()),
  /** The parts of the set-up that came along, and were seen not to work. */
  gaps: z.array(setupGapSchema).optional(),
});
export type Rehearsal = z.infer<typeof rehearsalSchema>;

/** A sandbox as its warden records it. Times are the host's, in milliseconds since 1970. */
export const wardenStateSchema = z.object({
  version: z.literal(WARDEN_STATE_VERSION),
  spec: specSchema,
  createdAt: z.number(),
  updatedAt: z.number(),
  state: z.enum(['standby', 'running', 'paused', 'stopped', 'lost']),
  /** Of all the sessions together, by `overallState`. */
  agentState: agentStateSchema,
  /** Absent under the releases that ran one session. */
  sessions: z.array(sessionStatusSchema).max(MOST_SESSIONS).optional(),
  stopReason: stopReasonSchema.nullable(),
  /** Why the agent failed, waits or was interrupted. */
  detail: z.string().nullable(),
  lastStep: z.string().nullable(),
  summary: z.string().nullable(),
  ownership: ownershipSchema,
  returnedTo: z.object({ id: z.string(), name: z.string() }).nullable(),
  deadline: z.number().nullable(),
  pausedAt: z.number().nullable(),
  meter: meterSchema,
  sizeEnforced: z.boolean(),
  /** The last checkpoint from the laptop, and the sandbox's own since, each a pack against the one before. */
  base: oidSchema.nullable(),
  /** Where the history of `base` is cut off, until the rest has arrived. */
  cut: shallowBoundarySchema,
  checkpoints: z.array(oidSchema),
  checkpointAt: z.number().nullable(),
  checkpointError: z.string().nullable(),
  /** What the last checkpoint could not take. Absent before the first checkpoint, and under the first release. */
  leftovers: leftoversSchema.optional(),
  /** Since the handoff, as of the last checkpoint. Earlier releases don't say. */
  changedFiles: changedFilesSchema.optional(),
  /** What the sessions have used of the user's plan, as their transcripts had it at the last checkpoint. */
  planTokens: planTokensSchema.optional(),
  /** Raised by `prepare`, `standBy` and `refresh`, so that a late or repeated one of those can be refused. */
  standbyRevision: z.number().optional(),
  /** The checkpoint that went home. From then on, checkpoints show whether the files have changed since. */
  returnedCheckpoint: oidSchema.optional(),
  /** The set-up command's result. `key` is the guard's hash of the command and the files that it depends on. */
  setup: z.object({ ok: z.boolean(), output: z.string(), key: z.string().optional() }).nullable(),
  /** The texts of `instructions`, for the releases that know no more. Read both with `queuedInstructions`. */
  queue: z.array(z.string()),
  instructions: z.array(instructionSchema).optional(),
  /** The ids of the latest instructions that were accepted, and the latest answers, by which a repeat is known. */
  instructionIds: z.array(z.string()).optional(),
  answers: z.array(z.object({ questionId: z.string(), answer: z.string() })).optional(),
  denied: z.array(z.object({ host: z.string(), port: z.number(), count: z.number(), at: z.number() })),
  forwards: z.array(forwardSchema),
  /** Names resolve and TCP works for programs that ignore the proxy. Earlier releases have only the proxy. */
  plainTcp: z.boolean().optional(),
  pushes: pushRecordSchema.optional(),
  /** The latest things that happened to the sandbox itself. */
  timeline: z.array(timelineEntrySchema),
  /** The start of the first instruction that the user gave here. */
  task: z.string().optional(),
  /** The time that was left at the last stop, where an extension had made that longer than a new deadline. */
  extendedLeftMs: z.number().optional(),
  /** An agent shows its own terminal UI, which the user can attach to. */
  interactive: z.boolean(),
  /** Read it with `isWatched`. */
  watched: z.boolean().optional(),
  /** When the provider stops its VM, for as long as that runs and is billed. */
  expiresAt: z.number().optional(),
  /** Set by a laptop that found the VM stopped, and has not seen what happened before that. */
  isOutdated: z.boolean().optional(),
  rehearsal: rehearsalSchema.optional(),
  /** Which of the spec's `programs` the sandbox lacked when it was last asked to rehearse. */
  missingPrograms: z.array(z.string()).optional(),
  /** The first of the sessions' retries. */
  retry: retrySchema.optional(),
  /** Where an earlier release kept its one session's `instruction`. */
  instruction: z.string().optional(),
  /** A restart of the host ended a working agent, with this much time left. The agent is resumed once there is a key. */
  cutOff: z.object({ leftMs: z.number() }).optional(),
  /** When the agent was last resumed after a restart of the host. */
  restartedAt: z.number().optional(),
  /** The last takeover, if its agent did not start and the session went back to the laptop. */
  failedTakeover: z.object({ at: z.number(), detail: z.string() }).optional(),
  /** The conversation held items that were encrypted for another account than the key's. */
  hasForeignItems: z.boolean().optional(),
  /** The file that its warden runs from, which is named by its contents. */
  program: z.string().optional(),
});
export type WardenState = z.infer<typeof wardenStateSchema>;

export function newWardenState(spec: Spec, now: number, ownership: Ownership = INITIAL_OWNERSHIP): WardenState {
  return {
    version: WARDEN_STATE_VERSION,
    spec,
    createdAt: now,
    updatedAt: now,
    state: 'stopped',
    agentState: 'none',
    stopReason: null,
    detail: null,
    lastStep: null,
    summary: null,
    ownership,
    returnedTo: null,
    deadline: null,
    pausedAt: null,
    meter: NEW_METER,
    sizeEnforced: false,
    base: null,
    cut: {},
    checkpoints: [],
    checkpointAt: null,
    checkpointError: null,
    setup: null,
    queue: [],
    denied: [],
    forwards: [],
    timeline: [],
    interactive: false,
  };
}

export function isUp({ state }: { state: string }): boolean {
  return state === 'standby' || state === 'running' || state === 'paused';
}

/** When the agent is ended: at its deadline, or sooner if its VM's provider would not wait that long. */
export function endOfWork({ deadline, expiresAt = Infinity }: WardenState): number {
  return Math.min(deadline ?? Infinity, expiresAt - SHUTDOWN_MARGIN_MS);
}

/** How long a stopped sandbox gets when it is started again. */
export const nextDeadlineMs = ({ spec, extendedLeftMs }: WardenState): number => extendedLeftMs ?? spec.deadlineMs;

/**
 * The time that a working agent has left if its host restarts now. The host's downtime is not taken from it. A VM gets
 * none, since its provider stops it only when its paid time is over.
 */
export function cutOffAt({ state, agentState, deadline, spec }: WardenState, now: number): WardenState['cutOff'] {
  const isAtWork = state === 'running' && agentState === 'working' && spec.isolation !== 'vm';
  return isAtWork && deadline !== null && deadline > now ? { leftMs: deadline - now } : undefined;
}

/** A session whose agent's process is gone. Its question stays open. */
export function withoutAgent(session: SessionStatus): SessionStatus {
  const agentState = session.agentState === 'working' ? 'interrupted' : session.agentState;
  return { ...session, agentState, retry: undefined, interactive: undefined };
}

/** What a saved state means once its warden is gone, as after a reboot: a sandbox never outlives its warden. */
export function withoutWarden(saved: WardenState): WardenState {
  const meter = setRunning(saved.meter, false, saved.updatedAt);
  if (!isUp(saved)) return { ...saved, meter };
  const cutOff = saved.cutOff ?? cutOffAt(saved, saved.updatedAt);
  return {
    ...withEachSession(saved, (session) =>
      withoutAgent(session.agentState === 'working' ? { ...session, wasCutOff: true } : session),
    ),
    meter,
    ownership: afterRestart(saved.ownership),
    state: 'stopped',
    pausedAt: null,
    watched: saved.watched && false,
    detail: 'The host restarted, or the sandbox was killed. Its files are kept.',
    cutOff,
  };
}

export function asLost(state: WardenState): WardenState {
  return {
    ...withEachSession(state, (session) => ({ ...withoutAgent(session), answerBy: undefined })),
    state: 'lost',
    meter: setRunning(state.meter, false, state.updatedAt),
    pausedAt: null,
    cutOff: undefined,
    detail: 'The sandbox’s files are gone from its host.',
  };
}

/** What the sandbox has beyond the checkpoint `taken`. "Home" means that this is nothing. */
export function leftInSandbox(state: WardenState, taken = state.returnedCheckpoint): Leftover[] {
  if (state.state === 'lost') return [];
  const left: Leftover[] = [...(state.leftovers?.work ?? [])];
  if (state.checkpointError !== null) left.push({ path: '.', reason: 'not-saved' });
  if (taken !== undefined && taken !== latestCheckpoint(state)) left.push({ path: '.', reason: 'changed' });
  return left;
}

/** Whether all of a sandbox's work went home, so that its files may be replaced or removed. */
export function isFullyReturned(state: WardenState, taken?: string): boolean {
  return state.state === 'stopped' && state.returnedTo !== null && leftInSandbox(state, taken).length === 0;
}

export function latestCheckpoint(state: WardenState): string | null {
  return state.checkpoints.at(-1) ?? state.base;
}
