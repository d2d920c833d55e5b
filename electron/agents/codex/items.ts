// The steps of a turn, as Codex's app server reports them.
import type { AgentEvent } from '../../../shared/model/warden-state';
import { listAt, textAt } from '../../system/json-rows';

/** Takes off the shell that Codex runs every command in. */
export const plainCommand = (command: string): string => command.replace(/^\S*sh -l?c (['"]?)(.*)\1$/s, '$2');

export const describeEdit = (item: unknown): string =>
  `Edit ${listAt(item, 'changes')
    .map((change) => textAt(change, 'path'))
    .join(', ')}`;

export function itemEvents(stage: 'started' | 'completed', item: unknown): AgentEvent[] {
  const text = (name: string): string => textAt(item, name) ?? '';
  switch (`${stage} ${text('type')}`) {
    case 'completed userMessage': {
      const parts = listAt(item, 'content').flatMap((part) => textAt(part, 'text') ?? []);
      return [{ kind: 'prompt', text: parts.join('\n') }];
    }
    case 'started commandExecution':
      return [{ kind: 'tool', text: plainCommand(text('command')) }];
    case 'completed commandExecution':
      return [{ kind: 'output', text: text('aggregatedOutput') }];
    case 'started fileChange':
      return [{ kind: 'tool', text: describeEdit(item) }];
    case 'started mcpToolCall':
      return [{ kind: 'tool', text: `${text('server')} ${text('tool')}` }];
    case 'completed webSearch':
      return [{ kind: 'tool', text: `Search ${text('query')}` }];
    case 'completed agentMessage':
    case 'completed plan':
      return [{ kind: 'text', text: text('text') }];
    default:
      return [];
  }
}
