import { at, listAt, type Row, textAt } from '../../system/json-rows';
import type { CommandResult, ModelReply, RehearsalProtocol } from '../rehearsal';

export const resultText = (block: unknown): string =>
  textAt(block, 'content') ??
  listAt(block, 'content')
    .map((part) => textAt(part, 'text') ?? '')
    .join('\n');

/** Claude Code says why a call didn't run only in the words that it gives the model. */
export function commandResultOf(block: unknown): CommandResult {
  const output = resultText(block);
  if (at(block, 'is_error') !== true) return { kind: 'ran', output };
  const [isHook, hook, reason = ''] = /^PreToolUse:\S+ hook [^:]*:? (?:\[(.*?)\]: )?(.*)/s.exec(output) ?? [];
  if (isHook) return { kind: 'blocked by hook', hook, output: reason };
  if (/^Permission to use .* has been denied/s.test(output)) return { kind: 'denied', output };
  return { kind: /approv|permission|granted|can.t be checked/i.test(output) ? 'needs approval' : 'failed', output };
}

function reply(model: string, block: Row, delta: Row, stop_reason: string): ModelReply {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const whole = { id: 'msg_lidhop', type: 'message', role: 'assistant', model, content: [block], stop_reason, usage };
  const opened = { ...block, ...('text' in block ? { text: '' } : { input: {} }) };
  return {
    whole,
    events: [
      { type: 'message_start', message: { ...whole, content: [], stop_reason: null } },
      { type: 'content_block_start', index: 0, content_block: opened },
      { type: 'content_block_delta', index: 0, delta },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason }, usage },
      { type: 'message_stop' },
    ],
  };
}

const blocksOf = (request: Row): unknown[] =>
  listAt(request, 'messages').flatMap((message) => listAt(message, 'content'));

/** A session that is nearly full is summarised first, by a request that offers the tools and forbids their use. */
const asksForSummary = (request: Row): boolean =>
  /Respond with TEXT ONLY|detailed summary of the conversation/.test(
    JSON.stringify(listAt(request, 'messages').slice(-2)),
  );

export const claudeRehearsal: RehearsalProtocol = {
  approvalHint:
    'Look for "disableBypassPermissionsMode", an "ask" rule for all commands, or a hook that asks, in .claude/settings.json.',
  isTurn: (request) => listAt(request, 'tools').length > 0 && !asksForSummary(request),
  hasShell: (request) => listAt(request, 'tools').some((tool) => at(tool, 'name') === 'Bash'),

  resultOf(request, callId) {
    const block = blocksOf(request).findLast((candidate) => at(candidate, 'tool_use_id') === callId);
    return block === undefined ? undefined : commandResultOf(block);
  },

  say: (model, text) => reply(model, { type: 'text', text }, { type: 'text_delta', text }, 'end_turn'),

  runCommand(model, id, command) {
    const delta = { type: 'input_json_delta', partial_json: JSON.stringify({ command }) };
    return reply(model, { type: 'tool_use', id, name: 'Bash', input: { command } }, delta, 'tool_use');
  },
};
