import { at, listAt, type Row, textAt } from '../../system/json-rows';
import type { CommandResult, ModelReply, RehearsalProtocol } from '../rehearsal';

function reply(model: string, item: Row): ModelReply {
  const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };
  const whole = { id: 'resp_lidhop', object: 'response', model, status: 'completed', output: [item], usage };
  return {
    whole,
    events: [
      { type: 'response.created', response: { id: whole.id } },
      { type: 'response.output_item.done', output_index: 0, item },
      { type: 'response.completed', response: whole },
    ],
  };
}

function kindOf(output: string): CommandResult['kind'] {
  if (/Process (?:exited with code 0|running with)/.test(output)) return 'ran';
  // The repo has turned this tool off, or a rule or a hook forbids the command.
  if (/unsupported call|policy|forbid|blocked by \w+ hook/i.test(output)) return 'denied';
  return /approval|rejected by user/i.test(output) ? 'needs approval' : 'failed';
}

export const codexRehearsal: RehearsalProtocol = {
  isTurn: (request) =>
    !/"request_kind":"(?!turn")/.test(textAt(request, 'client_metadata', 'x-codex-turn-metadata') ?? '') &&
    [request, ...listAt(request, 'input')].some((holder) => listAt(holder, 'tools').length > 0),
  // Codex runs this tool also for a model that it offers only JavaScript.
  hasShell: () => true,

  resultOf(request, callId) {
    const isResult = (item: unknown): boolean => at(item, 'call_id') === callId && at(item, 'output') !== undefined;
    const item = listAt(request, 'input').findLast(isResult);
    const output = item === undefined ? undefined : (textAt(item, 'output') ?? JSON.stringify(at(item, 'output')));
    return output === undefined ? undefined : { kind: kindOf(output), output: output.replace(/^.*?\nOutput:\n/s, '') };
  },

  say: (model, text) => reply(model, { type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] }),

  runCommand: (model, call_id, cmd) =>
    reply(model, { type: 'function_call', call_id, name: 'exec_command', arguments: JSON.stringify({ cmd }) }),
};
