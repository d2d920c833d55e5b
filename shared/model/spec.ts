import * as z from 'zod';
import { MINUTE } from '../text/quantities';
import { agentSchema, permissionsSchema, sessionIdSchema } from './agent-schemas';
import { priceSchema } from './cost';
import { objectFormatSchema, safePathSchema } from './manifest';
import { networkPolicySchema } from './network-policy';
import { authSchema, platformSchema } from './payment';
import { pushAccessSchema } from './push';
import { questionSchema } from './question';

export const isolationSchema = z.enum(['bubblewrap', 'container', 'vm', 'none']);
export type Isolation = z.infer<typeof isolationSchema>;

/** Whether the warden is out of the agent's reach, with the sandbox's only way to the network. */
export const isWardenOutside = (isolation: Isolation): boolean =>
  isolation === 'bubblewrap' || isolation === 'container';

/** An image's name becomes an argument of a container engine or a provider, so it can't look like a flag. */
export const imageSchema = z.string().regex(/^[a-z0-9][\w./:@-]{0,299}$/i);

/** It becomes a file name and an image's tag. */
export const digestSchema = z.string().regex(/^[0-9a-f]{32}$/);

export const SIZE_NAMES = ['micro', 'small', 'medium', 'large', 'xl'] as const;
export const sizeSchema = z.enum(SIZE_NAMES);
export type SizeName = z.infer<typeof sizeSchema>;
export const SIZES: Record<SizeName, { cpus: number; gibibytes: number }> = {
  micro: { cpus: 1, gibibytes: 2 },
  small: { cpus: 2, gibibytes: 4 },
  medium: { cpus: 4, gibibytes: 8 },
  large: { cpus: 8, gibibytes: 16 },
  xl: { cpus: 16, gibibytes: 32 },
};

/** A sandbox's id becomes a file name, on the laptop and on the host. */
export const sandboxIdSchema = z.string().regex(/^[a-z][a-z0-9-]{1,62}$/);

export const limitsSchema = z.object({ bytes: z.number(), files: z.number() });
export type Limits = z.infer<typeof limitsSchema>;

export const DEFAULT_PATIENCE_MS = 15 * MINUTE;
export const MOST_SESSIONS = 16;

/** One session that is handed to a sandbox. */
export const movedSessionSchema = z.object({
  agent: agentSchema,
  /** Null until a new session has started and named itself. */
  sessionId: sessionIdSchema.nullable(),
  /** The agent's own folder on the laptop. An isolated sandbox has it at the same path. */
  agentHome: z.string(),
  /** Where in the repo the agent was started. */
  folder: z.union([z.literal(''), safePathSchema]),
  permissions: permissionsSchema,
  /** The part of the user's agent settings that is safe and useful to carry. */
  agentSettings: z.record(z.string(), z.unknown()),
  /** The user's hooks, MCP servers, plugins and other settings. Absent if the user's consent doesn't cover them. */
  agentSetup: z.record(z.string(), z.unknown()).optional(),
  /** What the session was waiting to be told when it was handed off. It goes on waiting in the sandbox. */
  question: questionSchema.optional(),
});
export type MovedSession = z.infer<typeof movedSessionSchema>;

/** Everything that the laptop decides about a sandbox. It holds no secret. */
export const specSchema = z.object({
  id: sandboxIdSchema,
  computer: z.object({ id: z.string(), name: z.string() }),
  /** The repo's folder on the laptop. An isolated sandbox has it at the same path. */
  repo: z.string(),
  /** The user's home folder on the laptop. What travels from under it is also at `~` in the sandbox. */
  laptopHome: z.string().optional(),
  /** The other folders that the agents work in, by their paths on the laptop. They travel in the checkpoints. */
  extraFolders: z.array(z.string()).optional(),
  branch: z.string().nullable(),
  objectFormat: objectFormatSchema,
  // The first session.
  ...movedSessionSchema.shape,
  /** The sessions that move with the first. Sessions of one agent have the same `agentHome`. */
  otherSessions: z
    .array(movedSessionSchema.extend({ sessionId: sessionIdSchema }))
    .max(MOST_SESSIONS - 1)
    .optional(),
  /** The first session's agent when the sandbox was prepared, if that has changed since. */
  madeFor: agentSchema.optional(),
  /** How long a choice waits for the user. Null is for ever. A spec of an earlier release has the default. */
  patienceMs: z.number().positive().nullable().optional(),
  isolation: isolationSchema,
  /** The image of a container or a VM, in place of the default one. */
  image: imageSchema.optional(),
  /** Names the image that the host has built for the repo's devcontainer.json. If it has none, the default one is used. */
  devcontainer: digestSchema.optional(),
  /** Folders of the host's that a bubblewrap sandbox gets besides those of the login shell. */
  tools: z.array(z.string()).optional(),
  size: sizeSchema,
  network: networkPolicySchema,
  /** Read it with `pushAccessOf`. */
  push: pushAccessSchema.optional(),
  deadlineMs: z.number().positive(),
  idleMs: z.number().positive(),
  budgetUsd: z.number().positive().nullable(),
  usdPerHour: z.number().nonnegative(),
  prices: z.record(z.string(), priceSchema),
  limits: limitsSchema,
  setup: z.string().nullable(),
  /** What the agent is told did not come along. */
  missing: z.array(z.string()),
  /** The programs that the sessions ran on the laptop, or that their set-up starts. A rehearsal looks for each. */
  programs: z.array(z.string()).optional(),
  /** The guard made this sandbox, to take over when the laptop sleeps. */
  automatic: z.boolean(),
  /** The instruction that a standby gives its agent when it takes over, in place of the usual one. */
  firstPrompt: z.string().nullable(),
  /** While the agent works, the host has the API key on disk, so that the agent can be resumed after a restart. */
  keepsKey: z.boolean().optional(),
  /** Read it with `isOnPlan`. */
  auth: authSchema.optional(),
  /** Where the calls of `PLATFORM_AGENT` go, if not to its vendor. */
  platform: platformSchema.optional(),
  /** `lidhop rehearse` made this sandbox, which never gets a session. */
  isRehearsal: z.boolean().optional(),
});
export type Spec = z.infer<typeof specSchema>;

/** A sandbox may push only where the forge's token is out of the agent's reach. */
export const pushAccessOf = ({ push, isolation }: Pick<Spec, 'push' | 'isolation'>): Spec['push'] =>
  isWardenOutside(isolation) ? push : undefined;

/** Every session that was handed to a sandbox, beginning with the first. */
export function movedSessions(spec: Pick<Spec, keyof MovedSession | 'otherSessions'>): MovedSession[] {
  const { agent, sessionId, agentHome, folder, permissions, agentSettings, agentSetup, question } = spec;
  const first = { agent, sessionId, agentHome, folder, permissions, agentSettings, agentSetup, question };
  return [first, ...(spec.otherSessions ?? [])];
}

/** Each agent that has a session in a sandbox, beginning with the first session's. */
export function agentsOf({ agent, otherSessions = [] }: Pick<Spec, 'agent' | 'otherSessions'>): Spec['agent'][] {
  return [...new Set([agent, ...otherSessions.map((session) => session.agent)])];
}

/** The first session that starts in a sandbox which was handed none becomes its own. */
export function withStartedSession(spec: Spec, startedId: string | null): Spec {
  return { ...spec, sessionId: spec.sessionId ?? startedId };
}

/** The part that may change while a standby waits, as the user switches sessions, modes and branches. */
export const sessionSpecSchema = specSchema
  .pick({
    sessionId: true,
    question: true,
    otherSessions: true,
    folder: true,
    branch: true,
    permissions: true,
    agentSettings: true,
    agentSetup: true,
    extraFolders: true,
    missing: true,
    programs: true,
    setup: true,
    keepsKey: true,
    platform: true,
  })
  .extend(
    // An earlier release's laptop never changes the first session's agent, and sends neither.
    specSchema.pick({ agent: true, agentHome: true }).partial().shape,
  );
export type SessionSpec = z.infer<typeof sessionSpecSchema>;

/** `session` names every session and question, so one that it leaves out is gone. */
export function withSessions(spec: Spec, session: SessionSpec): Spec {
  const { agent = spec.agent, agentHome = spec.agentHome, ...rest } = sessionSpecSchema.parse(session);
  const madeFor = spec.madeFor ?? (agent === spec.agent ? undefined : spec.agent);
  const gone = {
    question: undefined,
    otherSessions: undefined,
    agentSetup: undefined,
    extraFolders: undefined,
    platform: undefined,
  };
  return { ...spec, ...gone, ...rest, agent, agentHome, madeFor };
}

/** These are read as they are needed, so a running sandbox can be given others. */
const CHANGES_WHILE_RUNNING = new Set<string>([
  'branch',
  'missing',
  'programs',
  'automatic',
  'firstPrompt',
  'keepsKey',
  'deadlineMs',
  'idleMs',
  'patienceMs',
  'budgetUsd',
  'question',
  'permissions',
  'agentSettings',
  'agentSetup',
  'otherSessions',
] satisfies (keyof Spec)[]);

/** What a sandbox would have to be started again for. */
export function launchTermsOf(spec: Spec): unknown {
  const fixed = (fields: object): unknown =>
    Object.fromEntries(
      Object.entries(fields).filter(([name, value]) => value !== undefined && !CHANGES_WHILE_RUNNING.has(name)),
    );
  return [spec, ...(spec.otherSessions ?? [])].map(fixed);
}

/** The instruction that a resumed agent gets when the user gives none. */
export const CARRY_ON = 'Carry on with the task from where it stopped. If nothing is left to do, say so and stop.';
