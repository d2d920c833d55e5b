// Between a warden and its keeper. The two are always of one release, so these calls may change freely.
import * as z from 'zod';
import { agentSchema } from '../model/agent-schemas';
import { setupGapSchema } from '../model/agent-setup';
import { cachedPackSchema } from '../model/cached-pack';
import { leftoversSchema } from '../model/leftovers';
import { oidSchema, shallowBoundarySchema } from '../model/manifest';
import { planFaultSchema, planTokensSchema } from '../model/payment';
import { portSchema } from '../model/ports';
import { answerSchema, questionSchema } from '../model/question';
import { MOST_SESSIONS, specSchema } from '../model/spec';
import { changedFilesSchema } from '../model/tree';
import { agentEventSchema, forwardSchema, LONGEST_EVENT } from '../model/warden-state';
import { type Contract, copyResult, method, receivedCheckpoint, terminalView, WARDEN_CALLS } from './calls';
import { redirectPortsSchema } from './network';

const nothing = z.null();
const variables = z.record(z.string(), z.string());

/** A session's place in `movedSessions(spec)`. */
const session = z
  .number()
  .int()
  .min(0)
  .max(MOST_SESSIONS - 1);
/**
 * The warden numbers the runs of all sessions in one series. A run lasts from `startAgent` to `exited`, through any
 * number of turns, and whether or not the agent's own UI is shown. A session has at most one run at a time.
 */
const run = z.number();
const instructionSchema = z.object({
  id: z.string(),
  text: z.string(),
  /**
   * The plan or permission that the text approves, if no run is still asking it. After a plan, the session leaves plan
   * mode for the rest of the handoff. A permission is granted once, when the agent asks for the same thing again.
   */
  approved: questionSchema.optional(),
});
export type Instruction = z.infer<typeof instructionSchema>;
/** What the agent sends as its API key. Each session has its own, by which the model proxy knows whose call it is. */
const placeholderKey = z.string();
/** False if the run is over or can't take that now. The warden then still has it, for later or for the next run. */
const delivery = z.object({ isTaken: z.boolean() });

/** The warden's sockets, in `Layout.link`. */
export const MODEL_SOCKET = 'model.sock';
export const EGRESS_SOCKET = 'egress.sock';
/** Only in a sandbox that may push. */
export const FORGE_SOCKET = 'forge.sock';

/** Where things are, as the keeper sees them. */
export const layoutSchema = z.object({
  repo: z.string(),
  home: z.string(),
  /** The folder and the program of each agent that has a session here, and on a plan the folder of the host's login. */
  agents: z.partialRecord(
    agentSchema,
    z.object({ home: z.string(), program: z.string(), login: z.string().optional() }),
  ),
  keeper: z.string(),
  /** The warden's model and network sockets. */
  link: z.string(),
  /** The laptop's other files are at their own paths in the `samePaths` folders, and the rest are under `folder`. */
  laptop: z.object({ folder: z.string(), samePaths: z.array(z.string()) }),
  /** The lasting folder above the repo, where a write to `../` lands, and what in it is not the agent's work. */
  around: z.object({ folder: z.string(), skipped: z.array(z.string()) }).optional(),
});
export type Layout = z.infer<typeof layoutSchema>;

const rehearsedSchema = z.object({
  /** What the agent printed last, if it ended by itself. */
  lastWords: z.string().max(2000).nullable(),
  skipsApprovals: z.boolean(),
  warnings: z.array(z.string().max(2000)).max(50),
  gaps: z
    .array(
      setupGapSchema.extend({
        name: z.string().max(2000),
        reason: z.string().max(2000),
        fix: z.string().max(2000).optional(),
      }),
    )
    .max(50)
    .optional(),
});
export type Rehearsed = z.infer<typeof rehearsedSchema>;

/** The warden's calls to the keeper. The warden trusts none of the answers. */
export const KEEPER_CALLS = {
  open: method({ spec: specSchema, layout: layoutSchema, variables }, nothing),
  listenForRedirects: method({}, redirectPortsSchema),
  /** Answers which of the forwards work. */
  forward: method(
    { forwards: z.array(forwardSchema), isRedirected: z.boolean().optional(), npmrc: z.string(), variables },
    z.array(z.boolean()),
  ),
  /** Fails if the agent's program does not run in here. */
  tryAgent: method({}, nothing),
  describe: method({ spec: specSchema }, nothing),
  /** Takes one of the host's cached packs, for the next `receive` to build on. */
  addPack: method({ kind: cachedPackSchema.shape.kind }, nothing),
  /** Takes a pack, sends a line when it has arrived, and verifies it. The files change only with `fill`. */
  receive: method(
    { next: receivedCheckpoint, previous: receivedCheckpoint.nullable(), held: receivedCheckpoint.optional() },
    nothing,
  ),
  fill: method({ next: receivedCheckpoint, previous: receivedCheckpoint.nullable() }, nothing),
  deepen: method(receivedCheckpoint.shape, nothing),
  setUp: method({ script: z.string() }, z.object({ ok: z.boolean(), output: z.string().max(8000) })),
  /** With `salvage`, it checks each repo's git files first, and goes without those that are damaged. */
  capture: method(
    {
      base: oidSchema,
      cut: shallowBoundarySchema,
      keep: z.array(oidSchema),
      salvage: z.boolean(),
      mayBeQuick: z.boolean().optional(),
    },
    z.object({
      id: oidSchema,
      leftovers: leftoversSchema,
      changedFiles: changedFilesSchema,
      planTokens: planTokensSchema.optional(),
    }),
  ),
  pack: method({ ...receivedCheckpoint.shape, since: z.array(oidSchema), have: z.array(oidSchema) }, nothing),
  /** Whether the keeper, or a program that it runs, has used the processor since this was last asked. */
  isBusy: method({}, z.boolean()),
  /** Changes when a rehearsal's result may. */
  fingerprint: method(receivedCheckpoint.shape, z.string().max(100)),
  /** Answers, for each program, whether the agent's commands would find it. Turns off git hooks that need a missing one. */
  findPrograms: method({ programs: z.array(z.string()) }, z.array(z.boolean())),
  /** Has the agent make its smallest call on the user's plan. Null if that worked. */
  tryLogin: method({ agent: agentSchema }, planFaultSchema.extend({ detail: z.string().max(500) }).nullable()),
  /** Runs the agent on a copy of the session, until it ends or this call's input does. */
  rehearse: method({ ...receivedCheckpoint.shape, session, placeholderKey }, rehearsedSchema),
  /**
   * Answers once the agent was seen on the right session. `briefing` goes ahead of the instruction, or of the first one
   * that comes later. Only a run that `showsUi` may start with no instruction.
   */
  startAgent: method(
    {
      session,
      run,
      placeholderKey,
      instruction: instructionSchema.nullable(),
      briefing: z.string().nullable(),
      showsUi: z.boolean(),
    },
    z.object({ sessionId: specSchema.shape.sessionId.unwrap() }),
  ),
  /**
   * Starts a turn of a run that is between turns. An id that the run has had before is taken and changes nothing. The
   * warden logs the instruction, so the keeper reports no `prompt` event for it.
   */
  instruct: method({ run, instruction: instructionSchema }, delivery),
  answer: method({ run, questionId: z.string(), answer: answerSchema }, delivery),
  /** Gives a run a screen for `terminal`, with the agent's own UI. This cuts no step off, and doesn't wait for one. */
  showAgentUi: method({ run }, nothing),
  openShell: method({}, nothing),
  /** Whether the user's shell is running a command, and the end of what it shows. */
  shellStatus: method({}, z.object({ isBusy: z.boolean(), lastLines: z.string().max(LONGEST_EVENT) })),
  terminal: method({ ...terminalView, session }, nothing),
  /** Answers once the run has exited. */
  endAgent: method({ run }, nothing),
  /** The processes that have left the keeper's own tree. Believed only where nothing is isolated anyway. */
  detachedProcesses: method({}, z.array(z.number().int().min(2)).max(100)),
  exec: method({ command: z.array(z.string()).min(1) }, WARDEN_CALLS.exec.result),
  copyIn: method({ path: z.string(), name: z.string() }, copyResult),
  copyOut: method({ path: z.string() }, nothing),
  ports: method({}, WARDEN_CALLS.ports.result),
  port: method({ port: portSchema }, nothing),
} satisfies Contract;

/** What a run is doing. `done`, `failed` and `interrupted` say how its last turn ended, and it can be given another. */
export const agentActivitySchema = z.object({
  run,
  state: z.enum(['working', 'waiting', 'done', 'failed', 'interrupted']),
  detail: z.string().max(2000).nullable(),
  /** Only while it is waiting. Null if it waits for something that can be answered only in its own UI. */
  question: questionSchema.nullable(),
  /** Something that it started still runs, such as a server. That puts off the idle stop, and nothing else. */
  hasBackgroundTasks: z.boolean(),
  /** It is `working` only in that it waits for a background command or subagent to end, so it can take an instruction. */
  isBetweenTurns: z.boolean().optional(),
  /** Only for a turn that has `failed`. It counts only on a plan: otherwise the warden has seen the calls itself. */
  fault: planFaultSchema.optional(),
});
export type AgentActivity = z.infer<typeof agentActivitySchema>;

export const agentExitSchema = z.object({
  run: z.number(),
  state: z.enum(['done', 'waiting', 'failed', 'interrupted']),
  detail: z.string().max(2000).nullable(),
  exitCode: z.number().nullable(),
  /** It ended without being asked to, and with no result of its own. */
  hasCrashed: z.boolean(),
});
export type AgentExit = z.infer<typeof agentExitSchema>;

/** What the keeper tells the warden. */
export const KEEPER_REPORTS = {
  event: method({ run, ...agentEventSchema.shape }, nothing),
  /** At each change, in order with the events. Every instruction and answer that is taken is followed by `working`. */
  activity: method(agentActivitySchema.shape, nothing),
  exited: method(agentExitSchema.shape, nothing),
  /** A line for the host's debug log. */
  debug: method({ line: z.string().max(2000) }, nothing),
} satisfies Contract;
