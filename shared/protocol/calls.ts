import * as z from 'zod';
import { agentSchema } from '../model/agent-schemas';
import { cachedPackSchema, listedPackSchema } from '../model/cached-pack';
import { meterSchema } from '../model/cost';
import { agentKeysSchema, modelKeySchema } from '../model/credential';
import { hostProgramSchema } from '../model/host-programs';
import { oidSchema, safePathSchema, shallowBoundarySchema } from '../model/manifest';
import { networkPolicySchema } from '../model/network-policy';
import { notifySettingsSchema } from '../model/notify';
import { listeningPortSchema, MOST_LISTED_PORTS, portSchema } from '../model/ports';
import { pushAccessSchema } from '../model/push';
import { answerSchema, questionSchema } from '../model/question';
import { digestSchema, limitsSchema, sandboxIdSchema, sessionSpecSchema, specSchema } from '../model/spec';
import { wardenStateSchema } from '../model/warden-state';
import { renewalSchema } from '../rules/ownership';

/** Raised only for a change that an older warden can't ignore. New calls and optional fields keep the number. */
export const PROTOCOL_VERSION = 1;

export interface Method {
  params: z.ZodType;
  result: z.ZodType;
}
export type Contract = Record<string, Method>;

export function method<P extends z.ZodRawShape, R extends z.ZodType>(
  params: P,
  result: R,
): { params: z.ZodObject<P>; result: R } {
  return { params: z.object(params), result };
}

const nothing = z.null();
const id = sandboxIdSchema;
const variables = z.record(z.string(), z.string());
/** The keys for the sessions whose agent is not the first session's, which `key` is for, and the forge's token. */
const otherKeys = agentKeysSchema.optional();
/** One of the sandbox's sessions, by the id that it was handed off with. Left out, it is the first. */
const sessionId = z.string().optional();
const instructionId = z.string().regex(/^[\w-]{1,64}$/);
/** The state's `standbyRevision` as the laptop knows it. A call with another fails with `stale_epoch`, and changes nothing. */
const revision = z.number().optional();
const computer = specSchema.shape.computer;
const isolationChoice = specSchema.pick({ isolation: true, image: true }).shape;

/** A checkpoint from the laptop, and where its history is cut off. */
export const receivedCheckpoint = z.object({ checkpoint: oidSchema, cut: shallowBoundarySchema });
export type ReceivedCheckpoint = z.infer<typeof receivedCheckpoint>;

const packSourcesSchema = z.object({
  /** Packs in the host's cache, which the sandbox is given first. One may still be arriving. */
  packs: z.array(digestSchema).optional(),
  /** A checkpoint of an earlier handoff, which the sandbox's store has whole. */
  held: receivedCheckpoint.optional(),
});
/** What a pack builds on, besides the sandbox's present base. */
export type PackSources = z.infer<typeof packSourcesSchema>;
const arrivingCheckpoint = receivedCheckpoint.extend(packSourcesSchema.shape);
export type ArrivingCheckpoint = z.infer<typeof arrivingCheckpoint>;

export const checkSchema = z.object({
  name: z.string(),
  status: z.enum(['ok', 'warn', 'fail']),
  detail: z.string(),
  fix: z.string().optional(),
});
export type Check = z.infer<typeof checkSchema>;

/** The result for a key that works, or that could not be tried just now. A key that would fail every call is an error. */
const keyProofSchema = z.object({ unprovenBecause: z.string().nullable(), isUnreachable: z.boolean() });
export type KeyProof = z.infer<typeof keyProofSchema>;

export const copyResult = z.object({ notices: z.array(z.string()) });

export const TERMINAL_KINDS = ['agent', 'shell'] as const;
export type TerminalKind = (typeof TERMINAL_KINDS)[number];
const side = z.number().int().min(1).max(2000);
export const terminalSizeSchema = z.object({ cols: side, rows: side });
export type TerminalSize = z.infer<typeof terminalSizeSchema>;
/** The first byte of each chunk that a viewer sends. A size follows as JSON. */
export const TERMINAL_INPUT = { keys: 0, size: 1 };
export const terminalView = {
  kind: z.enum(TERMINAL_KINDS),
  history: z.number().int().nonnegative(),
  ...terminalSizeSchema.shape,
};

// Below, "takes" is about a call's input stream, and "sends" about its output stream.

/** The laptop's calls that the host answers for itself. */
export const HOST_CALLS = {
  /** Starts a real sandbox, and checks the tools and agents. */
  check: method(
    { ...isolationChoice, tools: specSchema.shape.tools, fetchesImage: z.boolean().optional() },
    z.array(checkSchema),
  ),
  /** Those of `names` that a new sandbox has on its PATH before its set-up. Null where that depends on an image. */
  findPrograms: method(
    { ...isolationChoice, tools: specSchema.shape.tools, names: z.array(z.string()).max(500) },
    z.array(z.string()).nullable(),
  ),
  /** Fails with whatever would stop any handoff of this agent. */
  preflight: method(
    { agent: agentSchema, ...isolationChoice, key: modelKeySchema },
    z.object({ sizeEnforceable: z.boolean(), freeMemory: z.number(), freeDisk: z.number(), agentVersion: z.string() }),
  ),
  /** Makes one real call. A cloud makes it from the VM of the sandbox `id`. */
  proveKey: method(
    { agent: agentSchema, key: modelKeySchema, model: z.string(), isGuess: z.boolean(), id: id.optional() },
    keyProofSchema,
  ),
  /** Fails unless the forge would take a push to the repo with this token. It pushes nothing. */
  provePush: method({ access: pushAccessSchema, token: z.string() }, nothing),
  /** Runs the agent's own sign-in, with `args` added. Takes what the user types, and sends what the agent prints. */
  signIn: method({ agent: agentSchema, args: z.array(z.string()) }, nothing),
  /** Runs the agent's own sign-out, and deletes the login. Answers whether there was one. */
  signOut: method({ agent: agentSchema }, z.boolean()),
  /** Has the host resume its sandboxes at boot, or stop that and delete the keys that it kept. */
  keepKeys: method({ isOn: z.boolean() }, z.array(checkSchema)),
  /**
   * Takes the build's files as an archive, unless the host has that image already, and sends the build's output. `lacking` has to
   * be installed for the image before a sandbox can start from it.
   */
  buildDevcontainer: method(
    { digest: digestSchema, configFile: safePathSchema, network: networkPolicySchema, limits: limitsSchema },
    z.object({ warnings: z.array(z.string()), lacking: z.array(hostProgramSchema) }),
  ),
  /** Installs what a fresh VM lacks. */
  provision: method({ agent: agentSchema, version: z.string() }, nothing),
  /** Skips an agent that the host has in that version. */
  installAgents: method({ versions: z.partialRecord(agentSchema, z.string()) }, nothing),
  list: method(
    {},
    z.object({
      sandboxes: z.array(wardenStateSchema),
      unreadable: z.array(z.string()),
      /** The revision of each computer's notification targets. Absent where a host can't keep any. */
      notifyRevisions: z.record(z.string(), z.string()).optional(),
      /** The agents that are signed in to a plan there. */
      logins: z.array(agentSchema).optional(),
    }),
  ),
  /** Where that computer's sandboxes send notifications, those that are running too. Null is nowhere. */
  setNotifyTargets: method({ computerId: computer.shape.id, settings: notifySettingsSchema.nullable() }, nothing),
  /** Sends a message to each of that computer's targets, or to the one with this name. */
  testNotifyTargets: method({ computerId: computer.shape.id, name: z.string().optional() }, z.array(checkSchema)),
  /** The most recently used come first. A cloud has a cache in each VM, and asks that of the sandbox `id`. */
  cachedPacks: method({ id, kind: cachedPackSchema.shape.kind }, z.array(listedPackSchema)),
  /** Takes a pack's bytes from `offset` on. Sends a line once a sandbox can be given the pack. It drops the one that it `replaces`. */
  cachePack: method(
    { id, pack: cachedPackSchema, offset: z.number().int().nonnegative(), replaces: digestSchema.optional() },
    nothing,
  ),
  create: method({ spec: specSchema }, nothing),
  /** With `onlyIfUnused`, it refuses a sandbox that holds a session. */
  remove: method({ id, onlyIfUnused: z.boolean().optional() }, nothing),
  /** The last lines that the host's gates, wardens and keepers have logged. */
  debugLog: method({ lines: z.number().int().positive() }, z.array(z.string())),
  /** Removes Lidhop from the host, unless a sandbox is left there. */
  leave: method({}, nothing),
} satisfies Contract;

export type Preflight = z.infer<typeof HOST_CALLS.preflight.result>;

/** The laptop's calls that the host passes on to a sandbox's warden. */
export const WARDEN_CALLS = {
  status: method({ id }, wardenStateSchema),
  /** Makes a new or returned sandbox a standby. With `first`, it takes a pack and goes on as `fill`. */
  prepare: method(
    {
      id,
      spec: specSchema,
      key: modelKeySchema,
      otherKeys,
      variables,
      meter: meterSchema,
      first: arrivingCheckpoint.optional(),
      /** The guard's standby goes on running, with its base and its set-up, if it can serve `spec` as it is. */
      adopts: z.boolean().optional(),
    },
    wardenStateSchema,
  ),
  /** Takes a pack. */
  fill: method({ id, epoch: z.number(), ...arrivingCheckpoint.shape }, nothing),
  /** Takes the pack of the history that a shallow first checkpoint left out. */
  history: method({ id, checkpoint: oidSchema, packs: packSourcesSchema.shape.packs }, wardenStateSchema),
  /** Sends the set-up command's output. */
  setUp: method({ id, script: z.string(), key: z.string().optional() }, wardenStateSchema),
  /** Fails with what would keep the agent from working. Sends a line as it begins, unless an earlier result holds. */
  rehearse: method({ id }, wardenStateSchema),
  /**
   * Takes the last pack when `checkpoint` is given, and answers once the agents were seen to start. `prompt` is for the
   * first session. `sessions` replaces both of its fields in the spec, and adds no session.
   */
  go: method(
    {
      id,
      epoch: z.number(),
      checkpoint: oidSchema.nullable(),
      prompt: z.string(),
      recovered: z.boolean(),
      sessions: specSchema.pick({ question: true, otherSessions: true }).optional(),
    },
    wardenStateSchema,
  ),
  /** Answers who owns the session. If the laptop does, no "go" that is still on its way can change that. */
  settle: method({ id }, wardenStateSchema),
  /** Tells the guard's standby which session it is for, and starts it if it has stopped. Other `variables` restart it. */
  standBy: method(
    { id, revision, session: sessionSpecSchema, key: modelKeySchema, otherKeys, variables: variables.optional() },
    wardenStateSchema,
  ),
  /** Takes a pack. */
  refresh: method({ id, revision, ...arrivingCheckpoint.shape }, nothing),
  /** In one step, renews the lease or says that the sandbox took over. */
  renew: method({ id, ...renewalSchema.shape }, z.object({ isAccepted: z.boolean(), state: wardenStateSchema })),
  /** Takes nothing, or a checkpoint's id on a line and then its pack. Sends a line once the laptop may go to sleep. */
  goOnSleep: method({ id, epoch: z.number() }, wardenStateSchema),
  /** Disarms the guard's standby, unless it has taken over. It also stops, unless a handoff is about to adopt it. */
  dismiss: method({ id, staysUp: z.boolean().optional() }, wardenStateSchema),
  /** Checkpoints the sandbox now. With `afresh`, the result is one pack against the base. */
  checkpoint: method({ id, afresh: z.boolean() }, wardenStateSchema),
  /** Sends a stored pack. */
  readCheckpoint: method({ id, checkpoint: oidSchema }, nothing),
  /** Sends a pack that needs only the commits in `have`, for a laptop without the base. */
  exportCheckpoint: method({ id, checkpoint: oidSchema, have: z.array(oidSchema) }, nothing),
  /** Ends the agent and takes the last checkpoint. The sandbox still owns the session. */
  endAgent: method({ id }, wardenStateSchema),
  /** The laptop holds `checkpoint` safely, and takes the session back. */
  release: method({ id, computer, checkpoint: oidSchema, keep: z.boolean() }, wardenStateSchema),
  /** Sends log entries, one JSON value a line. */
  logs: method({ id, after: z.number(), follow: z.boolean(), forever: z.boolean().optional() }, nothing),
  openTerminal: method(
    { id, sessionId, kind: terminalView.kind, key: modelKeySchema.nullable(), otherKeys },
    wardenStateSchema,
  ),
  /** Takes keys and sizes. Sends the screen as it is, and then what the program writes, until that ends. */
  terminal: method({ id, sessionId, ...terminalView }, nothing),
  /** Answers when the agent is no longer working, or after `timeoutMs`. */
  wait: method({ id, timeoutMs: z.number() }, z.object({ state: wardenStateSchema, isAtRest: z.boolean() })),
  /** Takes standard input. Each chunk sent begins with a byte, 1 or 2, that names its stream. */
  exec: method({ id, command: z.array(z.string()).min(1) }, z.object({ exitCode: z.number() })),
  /** These two carry a tar archive. `name` is what it is called if `path` is a folder. */
  copyIn: method({ id, path: z.string(), name: z.string() }, copyResult),
  copyOut: method({ id, path: z.string() }, nothing),
  ports: method({ id }, z.array(listeningPortSchema).max(MOST_LISTED_PORTS)),
  /** One TCP connection to a server in the sandbox. Either stream may end first. */
  port: method({ id, port: portSchema }, nothing),
  /** An instruction whose id the warden has seen before changes nothing, so the call can be repeated. */
  send: method(
    {
      id,
      sessionId,
      instructionId: instructionId.optional(),
      prompt: z.string(),
      key: modelKeySchema.nullable(),
      otherKeys,
    },
    wardenStateSchema,
  ),
  /** Takes an instruction out of the queue. Fails with `wrong_state` if the agent has it already. */
  cancelInstruction: method({ id, instructionId }, wardenStateSchema),
  /** Starts a stopped sandbox. Repeating an answer changes nothing. Any other for a closed question is `no_question`. */
  answer: method(
    { id, questionId: questionSchema.shape.id, answer: answerSchema, key: modelKeySchema.nullable(), otherKeys },
    wardenStateSchema,
  ),
  resume: method({ id, key: modelKeySchema.nullable(), otherKeys }, wardenStateSchema),
  /** Does nothing unless a restart cut the agent off. With no key, it uses the one that the host has kept. */
  resumeCutOff: method({ id, key: modelKeySchema.nullable(), otherKeys }, wardenStateSchema),
  pause: method({ id }, wardenStateSchema),
  stop: method({ id }, wardenStateSchema),
  extend: method(
    { id, byMs: z.number().optional(), budgetUsd: z.number().positive().nullable().optional() },
    wardenStateSchema,
  ),
  setNetwork: method({ id, network: networkPolicySchema }, wardenStateSchema),
  /** When the provider will stop the sandbox's VM. It is relative, since the two clocks may differ. */
  setExpiry: method({ id, inMs: z.number() }, wardenStateSchema),
  /** Stops a sandbox whose agent has finished without waiting for the idle stop, unless the user has begun to use the sandbox themselves. */
  stopIfFinished: method({ id }, wardenStateSchema),
  /** Ends everything and exits, so that the folder can be removed. */
  retire: method({ id }, nothing),
} satisfies Contract;

export const LAPTOP_CALLS = { ...HOST_CALLS, ...WARDEN_CALLS };
