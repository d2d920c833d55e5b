import { spawn } from 'node:child_process';
import { Socket } from 'node:net';
import * as z from 'zod';
import { agentSchema } from '../../../shared/model/agent-schemas';
import { AGENT_TITLES } from '../../../shared/model/agents';
import { hasCode, LidhopError, messageOf, reportOf } from '../../../shared/model/errors';
import { baseName } from '../../../shared/model/repo-path';
import { setupAgreementSchema } from '../../../shared/model/setup-agreement';
import { CARRY_ON } from '../../../shared/model/spec';
import { termsSchema } from '../../../shared/model/terms';
import { method } from '../../../shared/protocol/calls';
import { SECOND } from '../../../shared/text/quantities';
import { describeDifferences } from '../../../shared/view/setup-text';
import type { SandboxView } from '../../../shared/view/views';
import { AGENT_DEFINITIONS, SESSION_VARIABLES } from '../../agents/registry';
import { log } from '../../store/log';
import { queueMessage } from '../../store/messages';
import { deferred } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { notifyDesktop } from '../../system/desktop';
import { ownLaunch } from '../../system/launcher';
import { callerFor, dispatchTo } from '../../wire/calls';
import { Peer, socketPipe } from '../../wire/peer';
import type { Engine } from '../engine';
import { withFallback } from '../handoff/fallback';
import { handOff } from '../handoff/hand-off';
import { finishHistory } from '../handoff/history';
import { type HandoffRequest, planHandoff } from '../handoff/plan';

// A handoff ends the calling agent, and with it that agent's MCP server. So it is made by a separate process, the mover.

const orderSchema = z.object({
  cwd: z.string(),
  agent: agentSchema,
  session: z.string(),
  /** A unique text in the MCP call's answer, which shows when the agent's transcript has that answer. */
  ticket: z.string(),
  prompt: z.string().optional(),
  host: z.string(),
  fallback: z.array(z.string()),
  granted: termsSchema,
  /** Absent from the MCP server of an earlier release, which may outlive an upgrade. */
  movesAll: z.boolean().optional(),
  agreement: setupAgreementSchema.optional(),
  ...termsSchema.pick({ size: true, deadline: true }).partial().shape,
});
const readySchema = z.object({ id: z.string(), host: z.string(), warnings: z.array(z.string()) });
const MOVER_CALLS = { move: method(orderSchema.shape, readySchema) };
type MoveOrder = z.infer<typeof orderSchema>;
type ReadySandbox = z.infer<typeof readySchema>;

const CHANNEL = 3;
const ANSWER_MS = 10 * SECOND;
const ARRIVAL_PROMPT = 'Your handoff_session call succeeded, and this is the sandbox. Do not hand off again.';
const EARLIER_GRANT =
  'The user’s hooks, MCP servers and plugins stay behind until they agree again, with `lidhop mcp allow` or `lidhop auto on`.';
/** Leaves the mover an orphan, out of reach of whatever ends the caller's process tree. */
const ORPHAN_SCRIPT = `require('child_process').spawn(process.argv[1], process.argv.slice(2), { detached: true, windowsHide: true, stdio: ['ignore', 'ignore', 'ignore', ${CHANNEL}] }).unref()`;

const lost = (): LidhopError => new LidhopError('cancelled', 'The handoff was cut short. This session has not moved.');

/** Runs in the MCP server. Resolves once the sandbox is ready; the mover does the rest by itself. */
export function startMove(order: MoveOrder, signal: AbortSignal): Promise<ReadySandbox> {
  // With these variables set, the mover would take itself for part of the session, and refuse to end it.
  const env = { ...process.env, ...Object.fromEntries(SESSION_VARIABLES.map((name) => [name, undefined])) };
  const child = spawn(process.execPath, ['-e', ORPHAN_SCRIPT, ...ownLaunch().command, 'mcp', 'move'], {
    env,
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
    windowsHide: true,
  }).on('error', logIgnored('start the process that moves the session'));
  const peer = new Peer(socketPipe(child.stdio[CHANNEL] as Socket), { lost });
  return callerFor(MOVER_CALLS, peer)('move', order, { signal }).finally(() => peer.close());
}

async function move(
  engine: Engine,
  order: MoveOrder,
  signal: AbortSignal,
  onReady: (ready: ReadySandbox) => void,
): Promise<void> {
  const { cwd, agent, session, host, fallback, granted, size, deadline } = order;
  const prompt = `${ARRIVAL_PROMPT}\n${order.prompt ?? CARRY_ON}`;
  const terms = { ...(size && { size }), ...(deadline && { deadline }) };
  let isAnswered = false;
  const attempt = async (request: HandoffRequest): Promise<SandboxView> => {
    const plan = await planHandoff(engine, request);
    return handOff(engine, plan, {
      signal,
      progress: (step) => log(engine.home, `mcp: ${step}`),
      warn: (body) => void tellUser(engine, { title: `${baseName(cwd)}: a warning about the agent’s handoff`, body }),
      async beforeEnding(id, surprises) {
        isAnswered = true;
        const others = plan.contents.sessions
          .slice(1)
          .map((other) => `${AGENT_TITLES[other.agent]} session ${other.place.id} moves too.`);
        const { preview } = plan;
        const aboutGrant = order.agreement ? [] : [EARLIER_GRANT];
        const warnings = [...others, ...describeDifferences(preview), ...surprises, ...preview.warnings, ...aboutGrant];
        onReady({ id, host: plan.host.name, warnings });
        // If the answer never reaches the transcript, the prompt still tells the agent that its call succeeded.
        await AGENT_DEFINITIONS[agent].waitUntilRecorded(plan.contents.sessions[0].place, order.ticket, ANSWER_MS);
      },
    });
  };
  const agreement = order.agreement ?? 'earlier release';
  const only = order.movesAll ? undefined : 'grant';
  const request: HandoffRequest = {
    cwd,
    agent,
    session,
    only,
    host,
    fallback,
    prompt,
    terms,
    defaults: granted,
    agreement,
  };
  const { id, historyPending } = await withFallback(engine.home, request, attempt, () => !isAnswered);
  if (historyPending) await finishHistory(engine, id, cwd, {}).catch(logIgnored(`send the history to ${id}`));
}

/** Only the user can agree to go without a rule. */
function forAgent(error: unknown): unknown {
  if (!hasCode(error, 'rule_dropped', 'rule_broken')) return error;
  const message = `${messageOf(error)} The user has not agreed to that.`;
  return new LidhopError('not_approved', message, 'Ask the user to run `lidhop handoff`, in a terminal of their own.');
}

function failureNotice({ cwd }: MoveOrder, error: unknown): { title: string; body: string } {
  const { message, hint } = reportOf(error);
  return { title: `${baseName(cwd)}: the agent’s handoff failed`, body: `${message} ${hint}` };
}

/** For what happens after the calling agent had its answer, and may have been ended. */
async function tellUser({ home }: Engine, notice: { title: string; body: string }): Promise<void> {
  log(home, `mcp: ${notice.title}. ${notice.body}`);
  await Promise.allSettled([queueMessage(home, notice), notifyDesktop(notice.title, notice.body)]);
}

/** The mover's own process. */
export async function runMover(engine: Engine): Promise<void> {
  let moving: Promise<void> | undefined;
  const dispatch = dispatchTo(MOVER_CALLS, {
    move(order, { signal }) {
      const ready = deferred<ReadySandbox>();
      let isAnswered = false;
      const onReady = (answer: ReadySandbox): void => {
        isAnswered = true;
        ready.resolve(answer);
      };
      moving = move(engine, order, signal, onReady).catch((error: unknown) =>
        isAnswered ? tellUser(engine, failureNotice(order, error)) : ready.reject(forAgent(error)),
      );
      return ready.promise;
    },
  });
  await new Peer(socketPipe(new Socket({ fd: CHANNEL })), { dispatch, lost }).closed;
  await moving;
}
