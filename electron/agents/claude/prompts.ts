import { at, listAt, type Row, textAt } from '../../system/json-rows';

/** Claude Code files these under the user too: interrupts, notifications, its own commands such as /model, and `!` commands. */
const NOT_A_PROMPT =
  /^\s*(?:\[Request interrupted|<(?:task-notification|system-reminder|local-command-|command-name|bash-))/;

function textOf(row: unknown, ...path: string[]): string | undefined {
  const blocks = listAt(row, ...path);
  if (blocks.some((block) => at(block, 'type') === 'tool_result')) return undefined;
  return textAt(row, ...path) ?? blocks.map((block) => textAt(block, 'text') ?? '').join(' ');
}

/** A prompt that a hook blocked is in a row of the type "system". */
export function promptIn(row: Row): string | undefined {
  // A prompt that is typed in the middle of a turn becomes an attachment.
  const isQueued = textAt(row, 'attachment', 'type') === 'queued_command';
  if (row.type !== 'user' && !isQueued) return undefined;
  const message = isQueued ? row.attachment : row;
  if (row.isSidechain === true || row.isCompactSummary === true || at(message, 'isMeta') === true) return undefined;
  if ((textAt(message, 'origin', 'kind') ?? 'human') !== 'human') return undefined;
  const text = isQueued ? textOf(message, 'prompt') : textOf(row, 'message', 'content');
  return text === undefined || NOT_A_PROMPT.test(text) ? undefined : text;
}
