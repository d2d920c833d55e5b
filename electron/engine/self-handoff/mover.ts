import { spawn } from 'node:child_process';
import { Socket } from 'node:net';
import * as z from 'zod';
import { agentSchema } from '../../../shared/model/agents';
import { LidhopError, reportOf } from '../../../shared/model/errors';
import { baseName } from '../../../shared/model/repo-path';
import { CARRY_ON } from '../../../shared/model/spec';
import { termsSchema } from '../../../shared/model/terms';
import { method } from '../../../shared/protocol/calls';
import { SECOND } from '../../../shared/text/quantities';
import type { SandboxView } from '../../../shared/view/views';
import { findTranscript, type SessionPlace } from '../../agents/definition';
import { LOCAL_AGENTS } from '../../agents/local';
import { log } from '../../store/log';
import { leaveMessage } from '../../store/messages';
import { deferred, ignore, pollUntil } from '../../system/async';
import { notifyDesktop } from '../../system/desktop';
import { firstOf, lastRowsOf } from '../../system/json-rows';
import { ownLaunch } from '../../system/launcher';
import { callerFor, dispatchTo } from '../../wire/calls';
import { Peer, socketPipe } from '../../wire/peer';
import type { Engine } from '../engine';
import { passingOn } from '../handoff/fallback';
import { handOff } from '../handoff/hand-off';
import { finishHistory } from '../handoff/history';
import { type HandoffRequest, planHandoff } from '../handoff/plan';

// Ending the caller ends its MCP server too, so the move is made by a process that belongs to neither.

const orderSchema = z.object({
  cwd: z.string(),
  agent: agentSchema,
  session: z.string(),
  /** The answer holds it, so it shows when the caller's transcript has the answer. */
  ticket: z.string(),
  prompt: z.string().optional(),
  host: z.string(),
  fallback: z.array(z.string()),
  granted: termsSchema,
  ...termsSchema.pick({ size: true, deadline: true }).partial().shape,
});
const readySchema = z.object({ id: z.string(), host: z.string(), warnings: z.array(z.string()) });
const MOVER_CALLS = { move: method(orderSchema.shape, readySchema) };
type Order = z.infer<typeof orderSchema>;
type Ready = z.infer<typeof readySchema>;

const CHANNEL = 3;
const ANSWER_MS = 10 * SECOND;
const ARRIVED = 'Your handoff_session call succeeded, and this is the sandbox. Do not hand off again.';
/** Leaves the mover an orphan, out of reach of whatever ends the caller's process tree. */
const ORPHAN = `require('child_process').spawn(process.argv[1], process.argv.slice(2), { detached: true, windowsHide: true, stdio: ['ignore', 'ignore', 'ignore', ${CHANNEL}] }).unref()`;

const lost = (): LidhopError => new LidhopError('cancelled', 'The handoff was cut short. This session has not moved.');

/** In the server. Resolves once the sandbox is ready; the mover does the rest by itself. */
export function startMove(order: Order, signal: AbortSignal): Promise<Ready> {
  // These would tell the mover that it dies with the session.
  const env = { ...process.env, CLAUDE_CODE_SESSION_ID: undefined, CODEX_THREAD_ID: undefined };
  const child = spawn(process.execPath, ['-e', ORPHAN, ...ownLaunch().command, 'mcp', 'move'], {
    env,
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
    windowsHide: true,
  }).on('error', ignore);
  const peer = new Peer(socketPipe(child.stdio[CHANNEL] as Socket), { lost });
  return callerFor(MOVER_CALLS, peer)('move', order, { signal }).finally(() => peer.close());
}

/** If the answer never shows, the prompt still tells the agent that its call succeeded. */
async function untilAnswered({ agent, ticket }: Order, place: SessionPlace): Promise<void> {
  const transcript = await findTranscript(LOCAL_AGENTS[agent], place);
  if (!transcript) return;
  await pollUntil(async () => (await firstOf(lastRowsOf(transcript, [ticket])).catch(ignore)) !== undefined, ANSWER_MS);
}

async function move(engine: Engine, order: Order, signal: AbortSignal, onReady: (ready: Ready) => void): Promise<void> {
  const { cwd, agent, session, host, fallback, granted, size, deadline } = order;
  const prompt = `${ARRIVED}\n${order.prompt ?? CARRY_ON}`;
  const terms = { ...(size && { size }), ...(deadline && { deadline }) };
  let isAnswered = false;
  const attempt = async (request: HandoffRequest): Promise<SandboxView> => {
    const plan = await planHandoff(engine, request);
    return handOff(engine, plan, {
      signal,
      progress: (step) => log(engine.home, `mcp: ${step}`),
      async beforeEnding(id) {
        isAnswered = true;
        onReady({ id, host: plan.host.name, warnings: plan.preview.warnings });
        await untilAnswered(order, plan.cargo.place);
      },
    });
  };
  const request = { cwd, agent, session, host, fallback, prompt, terms, defaults: granted };
  const { id, historyPending } = await passingOn(engine.home, request, attempt, () => !isAnswered);
  if (historyPending) await finishHistory(engine, id, cwd, {}).catch(ignore);
}

/** The caller has had its answer, and may be gone. */
async function tellUser({ home }: Engine, { cwd }: Order, error: unknown): Promise<void> {
  const { message, hint } = reportOf(error);
  const notice = { title: `${baseName(cwd)}: the agent’s handoff failed`, body: `${message} ${hint}` };
  log(home, `mcp: ${notice.title}. ${notice.body}`);
  await Promise.allSettled([leaveMessage(home, notice), notifyDesktop(notice.title, notice.body)]);
}

/** The mover's own process. */
export async function runMover(engine: Engine): Promise<void> {
  let moving: Promise<void> | undefined;
  const dispatch = dispatchTo(MOVER_CALLS, {
    move(order, { signal }) {
      const ready = deferred<Ready>();
      let isAnswered = false;
      const onReady = (answer: Ready): void => ((isAnswered = true), ready.resolve(answer));
      moving = move(engine, order, signal, onReady).catch((error: unknown) =>
        isAnswered ? tellUser(engine, order, error) : ready.reject(error),
      );
      return ready.promise;
    },
  });
  await new Peer(socketPipe(new Socket({ fd: CHANNEL })), { dispatch, lost }).closed;
  await moving;
}
