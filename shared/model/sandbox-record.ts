import * as z from 'zod';
import { agentSchema } from './agent-schemas';
import { objectFormatSchema, oidSchema } from './manifest';
import { questionSchema } from './question';
import { sandboxIdSchema } from './spec';

/** A repo as this computer has it. */
const repoPlaceSchema = z.object({
  root: z.string(),
  /** The inode of the repo's folder, by which the repo is recognised after the folder has been moved. */
  inode: z.string().nullable(),
  /** The name of the store that holds the repo's checkpoints. */
  store: z.string(),
  format: objectFormatSchema,
});
export type RepoPlace = z.infer<typeof repoPlaceSchema>;

/** One session that was handed off, as it came home. */
const homeSessionSchema = z.object({
  agent: agentSchema,
  handedOffId: z.string(),
  /** The id that the sandbox's conversation has here. It is a new one if the user talked to the session at both ends. */
  arrivedId: z.string(),
  /** The conversation that was open last: that one, or one that was begun in the sandbox. */
  currentId: z.string(),
  question: questionSchema.nullable(),
  wasInterrupted: z.boolean(),
  summary: z.string().nullable(),
  /** The folder with what the local agent wrote by itself after the last checkpoint. */
  setAside: z.string().nullable(),
});
export type HomeSession = z.infer<typeof homeSessionSchema>;

/** The conflicts that a return left, and when. */
export const conflictsSchema = z.object({ at: z.number(), paths: z.array(z.string()) });
export type Conflicts = z.infer<typeof conflictsSchema>;

/** What this computer has done with a sandbox. Only `transition` in rules/sandbox-record.ts changes it. */
export const sandboxRecordSchema = z.object({
  id: sandboxIdSchema,
  host: z.string(),
  /** Null for another computer's sandbox, until it is brought back here. */
  repo: repoPlaceSchema.nullable(),
  /**
   * - standby: the guard made the sandbox, and it may take over by itself.
   * - preparing: a handoff is filling the sandbox.
   * - going: "go" may have been sent.
   * - away: the sandbox owns the session.
   * - fetched: the laptop owns the session again, but the work is not in the working tree.
   * - home: the work is in the working tree.
   */
  phase: z.enum(['standby', 'preparing', 'going', 'away', 'fetched', 'home']),
  /** The checkpoint that was handed off. */
  base: oidSchema.nullable(),
  /** The work goes to a fresh clone, which never had the uncommitted part of the base. */
  isClone: z.boolean().optional(),
  /** For a standby, when the user agreed to the terms that it was made under. */
  consentAt: z.number().optional(),
  /** The names of the environment variables that were passed in. */
  variables: z.array(z.string()),
  /** The work is fetched and not applied because the user chose that, or undid its return. */
  isKeptAside: z.boolean().optional(),
  conflicts: conflictsSchema.optional(),
  /** The checkpoint that came back, and the id that its conversation has here. */
  result: z
    .object({
      checkpoint: oidSchema,
      at: z.number(),
      sessionId: z.string().nullable(),
      /** The conversations that were begun in the sandbox, as by /clear, and which of them was open last. */
      laterSessionIds: z.array(z.string()).optional(),
      currentSessionId: z.string().optional(),
      /** Every session, the first included. An earlier release wrote only the fields above. */
      sessions: z.array(homeSessionSchema).optional(),
      /** The conversations that were begun in the sandbox with another agent than the first session's. */
      otherLaterSessions: z.array(z.object({ agent: agentSchema, id: z.string() })).optional(),
    })
    .nullable(),
});
export type SandboxRecord = z.infer<typeof sandboxRecordSchema>;
export type RecordPhase = SandboxRecord['phase'];
export type ReturnedWork = NonNullable<SandboxRecord['result']>;
