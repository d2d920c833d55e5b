import type { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import type { RequestHandlerExtra } from '@modelcontextprotocol/sdk/shared/protocol.js';
import type { ServerNotification, ServerRequest } from '@modelcontextprotocol/sdk/types.js';
import * as z from 'zod';
import { LidhopError } from '../../shared/model/errors';
import { SIZE_NAMES } from '../../shared/model/spec';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import { type Engine, requestSelfHandoff } from '../engine';
import { logIgnored } from '../system/debug-log';

type Server = McpServer['server'];
type ToolCall = RequestHandlerExtra<ServerRequest, ServerNotification>;

const APPROVAL_TIMEOUT_MS = 10 * MINUTE;
const HEARTBEAT_MS = 10 * SECOND;

export const handoffInputSchema = z.strictObject({
  prompt: z.string().trim().min(1).optional().describe('What to do next in the sandbox. Default: carry on.'),
  host: z.string().optional().describe('Default: the host that the user chose for this repo.'),
  size: z.enum(SIZE_NAMES).optional(),
  deadline: z.string().optional().describe('How long the sandbox may run, such as "30m" or "2h".'),
});

/** Asks the user through the agent's own dialog. No answer counts as a refusal. */
async function requireApproval(server: Server, call: ToolCall, question: string): Promise<void> {
  const approve = { type: 'boolean', title: 'Hand off', default: false } as const;
  const reply = await server
    .elicitInput(
      { message: question, requestedSchema: { type: 'object', properties: { approve }, required: ['approve'] } },
      { signal: call.signal, timeout: APPROVAL_TIMEOUT_MS },
    )
    .catch(logIgnored('ask the user to approve a handoff'));
  if (reply?.action !== 'accept' || reply.content?.approve !== true)
    throw new LidhopError('not_approved', 'The user did not approve a handoff of this repo.');
}

/** Sends progress notifications, so that the client doesn't time the call out while a large repo is sent or set up. */
function startHeartbeat({ _meta, sendNotification }: ToolCall): NodeJS.Timeout {
  let progress = 0;
  const progressToken = _meta?.progressToken;
  return setInterval(() => {
    if (progressToken === undefined) return;
    progress++;
    sendNotification({ method: 'notifications/progress', params: { progressToken, progress } }).catch(
      logIgnored('send progress to the MCP client'),
    );
  }, HEARTBEAT_MS);
}

/** Answers once the sandbox is ready. A failure before then is the answer, and leaves the calling agent running. */
export async function handOffCaller(
  engine: Engine,
  server: Server,
  input: z.infer<typeof handoffInputSchema>,
  call: ToolCall,
): Promise<Record<string, unknown>> {
  const canAsk = Boolean(server.getClientCapabilities()?.elicitation);
  let heartbeat: NodeJS.Timeout | undefined;
  try {
    const ready = await requestSelfHandoff(engine, {
      ...input,
      client: server.getClientVersion()?.name,
      metadata: call._meta,
      signal: call.signal,
      approve: canAsk ? (question) => requireApproval(server, call, question) : undefined,
      onMoving() {
        heartbeat = startHeartbeat(call);
      },
    });
    const next = 'The handoff is done, and this session continues in that sandbox. On the laptop, do nothing more.';
    return { ...ready, next };
  } finally {
    clearInterval(heartbeat);
  }
}
