import { randomUUID } from 'node:crypto';
import type { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import type { RequestHandlerExtra } from '@modelcontextprotocol/sdk/shared/protocol.js';
import type { ServerNotification, ServerRequest } from '@modelcontextprotocol/sdk/types.js';
import { LidhopError } from '../../shared/model/errors';
import { parseTerms } from '../../shared/model/terms';
import { type Grant, isOpenToAgents, requireWithinGrant } from '../../shared/rules/agent-grant';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import type { SessionView } from '../../shared/view/views';
import type { Engine } from '../engine/engine';
import { findCaller } from '../engine/self-handoff/caller';
import { offerGrant } from '../engine/self-handoff/grant';
import { startMove } from '../engine/self-handoff/mover';
import { readGrant, saveGrant } from '../store/grants';
import { findHost, readHosts } from '../store/hosts';
import { ignore } from '../system/async';
import type { HandoffInput } from './server';

type Server = McpServer['server'];
type Call = RequestHandlerExtra<ServerRequest, ServerNotification>;

const ANSWER_MS = 10 * MINUTE;
const HEARTBEAT_MS = 10 * SECOND;

async function askForGrant(engine: Engine, server: Server, call: Call, caller: SessionView): Promise<Grant> {
  const { cwd, agent, id: session } = caller;
  if (!server.getClientCapabilities()?.elicitation)
    throw new LidhopError('not_approved', 'The user has never approved a handoff of this repo.');
  const { grant, root, question } = await offerGrant(engine, { cwd, agent, session });
  const approve = { type: 'boolean', title: 'Hand off', default: false } as const;
  const reply = await server
    .elicitInput(
      { message: question, requestedSchema: { type: 'object', properties: { approve }, required: ['approve'] } },
      { signal: call.signal, timeout: ANSWER_MS },
    )
    .catch(ignore);
  if (reply?.action !== 'accept' || reply.content?.approve !== true)
    throw new LidhopError('not_approved', 'The user did not approve a handoff of this repo.');
  await saveGrant(engine.home, root, grant);
  return grant;
}

/** Keeps a client that times calls out waiting, while a large repo is sent or set up. */
function startHeartbeat({ _meta, sendNotification }: Call): NodeJS.Timeout {
  let progress = 0;
  const progressToken = _meta?.progressToken;
  return setInterval(() => {
    if (progressToken === undefined) return;
    sendNotification({ method: 'notifications/progress', params: { progressToken, progress: ++progress } }).catch(
      ignore,
    );
  }, HEARTBEAT_MS);
}

/** Answers once the sandbox is ready. Any failure until then leaves the caller running, and is its answer. */
export async function handOffCaller(
  engine: Engine,
  server: Server,
  { prompt, host: hostName, size, deadline }: HandoffInput,
  call: Call,
): Promise<Record<string, unknown>> {
  const wishes = parseTerms({ size, deadline });
  const caller = await findCaller(server.getClientVersion()?.name, call._meta);
  const grant = (await readGrant(engine.home, caller.repo)) ?? (await askForGrant(engine, server, call, caller));
  const host = await findHost(engine.home, hostName ?? grant.host);
  requireWithinGrant(grant, host, wishes.deadline);

  const { cwd, agent, id: session } = caller;
  const ticket = randomUUID();
  const { hosts, fallback: listed } = await readHosts(engine.home);
  const isOpen = (name: string): boolean => hosts.some((spare) => spare.name === name && isOpenToAgents(spare));
  const fallback = hostName === undefined ? listed.filter(isOpen) : [];
  const order = { cwd, agent, session, ticket, prompt, host: host.name, fallback, granted: grant.terms };
  const heartbeat = startHeartbeat(call);
  try {
    const ready = await startMove({ ...order, size: wishes.size, deadline: wishes.deadline }, call.signal);
    const next = 'The handoff is done, and this session continues in that sandbox. On the laptop, do nothing more.';
    return { ...ready, ticket, next };
  } finally {
    clearInterval(heartbeat);
  }
}
