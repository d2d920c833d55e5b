// Between a warden and its keeper. The two are always of one release, so these calls may change freely.
import * as z from 'zod';
import { leftoversSchema } from '../model/leftovers';
import { oidSchema, shallowBoundarySchema } from '../model/manifest';
import { specSchema } from '../model/spec';
import { agentEventSchema, forwardSchema } from '../model/warden-state';
import { type Contract, copyResult, method, receivedCheckpoint, terminalView, WARDEN_CALLS } from './calls';

const nothing = z.null();
const variables = z.record(z.string(), z.string());

/** The warden's two sockets, in `Layout.link`. */
export const MODEL_SOCKET = 'model.sock';
export const EGRESS_SOCKET = 'egress.sock';

/** Where things are, as the keeper sees them. */
export const layoutSchema = z.object({
  repo: z.string(),
  home: z.string(),
  agentHome: z.string(),
  keeper: z.string(),
  /** The warden's model and network sockets. */
  link: z.string(),
  agentProgram: z.string(),
  /** The lasting folder above the repo, where a write to `../` lands, and what in it is not the agent's work. */
  around: z.object({ folder: z.string(), skipped: z.array(z.string()) }).optional(),
});
export type Layout = z.infer<typeof layoutSchema>;

const rehearsedSchema = z.object({
  /** What the agent printed last, if it ended by itself. */
  lastWords: z.string().max(2000).nullable(),
  skipsApprovals: z.boolean(),
  warnings: z.array(z.string().max(2000)).max(50),
});
export type Rehearsed = z.infer<typeof rehearsedSchema>;

/** The warden's calls to the keeper. The warden trusts none of the answers. */
export const KEEPER_CALLS = {
  open: method({ spec: specSchema, layout: layoutSchema, variables, placeholderKey: z.string() }, nothing),
  /** Answers which of the forwards are listening. */
  forward: method({ forwards: z.array(forwardSchema), npmrc: z.string(), variables }, z.array(z.boolean())),
  /** Fails if the agent's program does not run in here. */
  tryAgent: method({}, nothing),
  describe: method({ spec: specSchema }, nothing),
  /** Takes a pack, sends a line when it has arrived, and verifies it. The files change only with `fill`. */
  receive: method({ next: receivedCheckpoint, previous: receivedCheckpoint.nullable() }, nothing),
  fill: method({ next: receivedCheckpoint, previous: receivedCheckpoint.nullable() }, nothing),
  deepen: method(receivedCheckpoint.shape, nothing),
  setUp: method({ script: z.string() }, z.object({ ok: z.boolean(), output: z.string().max(8000) })),
  /** With `salvage`, it checks each repo's git files first, and goes without those that are damaged. */
  capture: method(
    { base: oidSchema, cut: shallowBoundarySchema, keep: z.array(oidSchema), salvage: z.boolean() },
    z.object({ id: oidSchema, leftovers: leftoversSchema }),
  ),
  pack: method({ ...receivedCheckpoint.shape, since: z.array(oidSchema), have: z.array(oidSchema) }, nothing),
  /** Whether the keeper, or a program that it runs, has used the processor since this was last asked. */
  isBusy: method({}, z.boolean()),
  /** Changes when a rehearsal's result may. */
  fingerprint: method(receivedCheckpoint.shape, z.string().max(100)),
  /** Runs the agent on a copy of the session, until it ends or this call's input does. */
  rehearse: method(receivedCheckpoint.shape, rehearsedSchema),
  startAgent: method(
    { prompt: z.string(), briefing: z.string().nullable(), run: z.number() },
    z.object({ sessionId: specSchema.shape.sessionId.unwrap() }),
  ),
  startInteractive: method({ prompt: z.string().nullable(), run: z.number() }, nothing),
  /** Gives an agent in its own terminal UI an instruction, as if it were pasted there. */
  typePrompt: method({ prompt: z.string() }, nothing),
  openShell: method({}, nothing),
  terminal: method(terminalView, nothing),
  endAgent: method({}, nothing),
  /** The processes that have left the keeper's own tree. Believed only where nothing is isolated anyway. */
  detachedProcesses: method({}, z.array(z.number().int().min(2)).max(10)),
  exec: method({ command: z.array(z.string()).min(1) }, WARDEN_CALLS.exec.result),
  copyIn: method({ path: z.string(), name: z.string() }, copyResult),
  copyOut: method({ path: z.string() }, nothing),
} satisfies Contract;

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
  event: method(agentEventSchema.shape, nothing),
  /** Reported only for an agent in its own terminal UI, which doesn't exit when it has finished. */
  activity: method({ run: z.number(), activity: z.enum(['working', 'idle', 'waiting']) }, nothing),
  exited: method(agentExitSchema.shape, nothing),
  /** A line for the host's debug log. */
  debug: method({ line: z.string().max(2000) }, nothing),
} satisfies Contract;
