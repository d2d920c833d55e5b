// A scripted model API that the real Claude Code and Codex run against.
//
// A prompt that contains "script:NAME" starts that list of steps; with no marker, "default" is used.
//   say     reply with text, which ends the turn (the next prompt gets the next step)
//   shell   run a command; "input" adds raw arguments to the shell tool
//   tool    call any tool by name, with "input", which may be a function of the request's text
//   status  answer with that HTTP error, again and again
// A step may also have "usage": { input, output }, and "hold": a promise that the answer waits for. For Codex, "thinks"
// adds a reasoning item that only the same key can send back, as OpenAI encrypts them for one account.
//
// The server keeps no state. It finds its place from the conversation in the request, so a script goes on after a move only if
// the history really arrived. A call that was cut off counts as taken.
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

const unique = () => randomBytes(6).toString('hex');
const sealedFor = (key) => createHash('sha256').update(String(key)).digest('hex');
const blocks = (content) => (typeof content === 'string' ? [{ text: content }] : (content ?? []));

/** Both wire formats reduce to a list of { role, text } and { callId }. */
function flatten(items = []) {
  return items.flatMap((item) => {
    if (item.type === 'function_call' || item.type === 'custom_tool_call') return [{ callId: item.call_id }];
    // How a Codex subagent is given its task.
    if (item.type === 'agent_message') return [{ role: 'user', text: JSON.stringify(item.content) }];
    return (item.role ? blocks(item.content) : []).flatMap((block) => {
      if (block.type === 'tool_use') return [{ callId: block.id }];
      return typeof block.text === 'string' ? [{ role: item.role, text: block.text }] : [];
    });
  });
}

function nextStep(scripts, conversation) {
  let script = 'default';
  let index = 0;
  for (const { role, text, callId } of conversation) {
    const marker = role === 'user' && [...text.matchAll(/script:([\w-]+)/g)].at(-1);
    const call = callId?.match(/_step(\d+)_/);
    if (marker) {
      script = marker[1];
      index = 0;
    } else if (call) index = Number(call[1]) + 1;
    else if (role === 'assistant' && text === scripts[script]?.[index]?.say) index += 1;
  }
  return { script, index, step: scripts[script]?.[index] ?? { say: `(${script} has no more steps)` } };
}

/** Codex gives up waiting for a command after 30 seconds. Unless the step asked for that, the script waits on, as Claude Code would. */
function waitingOn(scripts, { script, index }, items) {
  const last = items?.findLast(({ role }) => role !== 'developer');
  const [, session] = /Process running with session ID (\d+)/.exec(last?.output) ?? [];
  if (!session || scripts[script]?.[index - 1]?.input?.yield_time_ms) return undefined;
  const input = { session_id: Number(session), chars: '', yield_time_ms: 30000 };
  return { script, index: index - 1, step: { tool: 'write_stdin', input } };
}

function anthropicReply(model, step, index, tokens) {
  const call = step.shell
    ? { name: 'Bash', input: { command: step.shell, ...step.input } }
    : { name: step.tool, input: step.input ?? {} };
  const isText = step.say !== undefined;
  const block = isText
    ? { type: 'text', text: step.say }
    : { type: 'tool_use', id: `toolu_step${index}_${unique()}`, ...call };
  const stop_reason = isText ? 'end_turn' : 'tool_use';
  const usage = { input_tokens: tokens.input, output_tokens: tokens.output };
  const whole = {
    id: `msg_${unique()}`,
    type: 'message',
    role: 'assistant',
    model,
    content: [block],
    stop_reason,
    usage,
  };
  const delta = isText
    ? { type: 'text_delta', text: block.text }
    : { type: 'input_json_delta', partial_json: JSON.stringify(block.input) };
  const events = [
    {
      type: 'message_start',
      message: { ...whole, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
    },
    { type: 'content_block_start', index: 0, content_block: { ...block, ...(isText ? { text: '' } : { input: {} }) } },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: tokens.output } },
    { type: 'message_stop' },
  ];
  return { whole, events };
}

function openaiReply(model, step, index, tokens, key) {
  const call = step.shell
    ? { name: 'exec_command', arguments: JSON.stringify({ cmd: step.shell, yield_time_ms: 30000, ...step.input }) }
    : { name: step.tool, namespace: step.namespace, arguments: JSON.stringify(step.input ?? {}) };
  const item =
    step.say === undefined
      ? { type: 'function_call', id: `fc_${unique()}`, call_id: `call_step${index}_${unique()}`, ...call }
      : {
          type: 'message',
          id: `msg_${unique()}`,
          role: 'assistant',
          content: [{ type: 'output_text', text: step.say }],
        };
  const usage = {
    input_tokens: tokens.input,
    output_tokens: tokens.output,
    total_tokens: tokens.input + tokens.output,
  };
  const thought = {
    type: 'reasoning',
    id: `rs_${unique()}`,
    summary: [],
    encrypted_content: sealedFor(key) + unique(),
  };
  const output = step.thinks ? [thought, item] : [item];
  const whole = { id: `resp_${unique()}`, object: 'response', model, status: 'completed', output, usage };
  const events = [
    { type: 'response.created', response: { id: whole.id } },
    ...output.map((done, output_index) => ({ type: 'response.output_item.done', output_index, item: done })),
    { type: 'response.completed', response: whole },
  ];
  return { whole, events };
}

const REPLIES = { '/v1/messages': anthropicReply, '/v1/responses': openaiReply };

const BROKEN_STREAMS = {
  '/v1/messages': { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } },
  '/v1/responses': {
    type: 'response.failed',
    response: { error: { code: 'server_is_overloaded', message: 'Overloaded' } },
  },
};

/** The vendors' own answers to an account with no credit. */
export const NO_CREDIT = {
  claude: { status: 400, type: 'invalid_request_error', message: 'Your credit balance is too low to access the API.' },
  codex: { status: 429, type: 'insufficient_quota', message: 'You exceeded your current quota.' },
};

/**
 * Listens on loopback. `scripts` and `rejectedKeys` may be changed while it runs. So may `fault`, which sees each call
 * that costs money first, and may answer { status, message, type, headers }, or { breaks } to fail inside the stream.
 * `calls` has all of those calls, and `requests` the ones that got a step.
 */
export async function startModelServer(port = 0) {
  const model = { scripts: {}, requests: [], calls: [], rejectedKeys: new Set(), fault: () => undefined };

  async function handle(request, response) {
    const json = (status, value, headers) =>
      response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(value));
    const fail = (status, message = 'scripted failure', type = 'api_error', headers = {}) =>
      json(status, { type: 'error', error: { type, code: type, message } }, headers);
    const stream = (events) => {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''));
    };
    const text = (await buffer(request)).toString();
    const key = request.headers['x-api-key'] ?? request.headers.authorization?.replace('Bearer ', '');
    const path = new URL(request.url, 'http://localhost').pathname;
    if (model.rejectedKeys.has(key)) return fail(401, `invalid key ${key}`);
    if (request.headers.upgrade) return fail(426, 'no websockets here');
    if (!REPLIES[path])
      return path.endsWith('/count_tokens') ? json(200, { input_tokens: 100 }) : fail(404, 'not scripted');

    const body = JSON.parse(text);
    // Side requests, for titles and summaries, must not use up a step.
    const isTitle = body.client_metadata?.['x-codex-turn-metadata']?.includes('thread_title');
    const offersTools = !isTitle && (body.tools?.length > 0 || body.input?.some((item) => item.tools?.length > 0));
    const call = { key, body, headers: request.headers, offersTools: Boolean(offersTools), at: performance.now() };
    model.calls.push(call);
    const fault = model.fault(call);
    if (fault?.breaks) return stream([BROKEN_STREAMS[path]]);
    if (fault) return fail(fault.status, fault.message, fault.type, fault.headers);
    if (body.input?.some((item) => item.encrypted_content?.startsWith(sealedFor(key)) === false))
      return fail(400, 'The encrypted content could not be verified.', 'invalid_encrypted_content');
    const next = offersTools
      ? nextStep(model.scripts, flatten(body.messages ?? body.input))
      : { step: { say: 'Scripted session' } };
    const { script, index, step } = waitingOn(model.scripts, next, body.input) ?? next;
    if (offersTools) model.requests.push({ script, index, key, text, body, at: performance.now() });
    await step.hold;
    if (step.status) return fail(step.status);
    const tokens = { input: 1000, output: 50, ...step.usage };
    const input = typeof step.input === 'function' ? step.input(text) : step.input;
    const { whole, events } = REPLIES[path](step.model ?? body.model, { ...step, input }, index ?? 0, tokens, key);
    return body.stream ? stream(events) : json(200, whole);
  }

  const server = createServer((request, response) =>
    handle(request, response).catch((error) => response.writeHead(400).end(String(error))),
  );
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  return Object.assign(model, { url: `http://127.0.0.1:${server.address().port}`, close });
}
