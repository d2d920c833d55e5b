import { stat } from 'node:fs/promises';
import type { Question } from '../../../shared/model/question';
import { unlessMissing } from '../../system/files';
import { asRow, at, lastRowsOf, listAt, textAt } from '../../system/json-rows';
import { withId } from '../questions';
import type { SessionPlace } from '../session-place';
import { claudeFormat, transcriptPath } from './format';
import { questionsOf } from './tool-requests';

/** These calls last as long as their subagent works, and that may be who asks. */
const SUBAGENT_TOOLS = ['Agent', 'Task'];

/** The tool calls of the model's last message that have no result yet, and what the agent said last. */
async function endOf(transcript: string): Promise<{ calls: unknown[]; lastText: string }> {
  const calls = new Map<unknown, unknown>();
  let messageId: string | undefined;
  let lastText = '';
  for await (const row of lastRowsOf(transcript, ['"assistant"', '"tool_result"'])) {
    if (row.type === 'assistant' && textAt(row, 'message', 'id') !== messageId) {
      messageId = textAt(row, 'message', 'id');
      calls.clear();
    }
    for (const block of listAt(row, 'message', 'content')) {
      if (row.type === 'user') calls.delete(at(block, 'tool_use_id'));
      else if (row.type !== 'assistant') continue;
      else if (at(block, 'type') === 'tool_use') calls.set(at(block, 'id'), block);
      else lastText = textAt(block, 'text') ?? lastText;
    }
  }
  return { calls: [...calls.values()], lastText };
}

/** A call may ask several choices. The agent asks the others again once it has the answer to the first. */
function questionOf(call: unknown, lastText: string): Question | null {
  const [first] = questionsOf(
    { name: textAt(call, 'name') ?? 'tool', input: asRow(at(call, 'input')) ?? {} },
    lastText,
  );
  return first ? withId(first, textAt(call, 'id')) : null;
}

/** Newest first. */
async function subagentTranscripts(place: SessionPlace): Promise<string[]> {
  const files = (await claudeFormat.files(place)).filter(({ name }) => /\/subagents\/.*\.jsonl$/.test(name));
  const dated = await Promise.all(
    files.map(async ({ path }) => ({ path, changedAt: (await unlessMissing(stat(path)))?.mtimeMs ?? 0 })),
  );
  return dated.sort((a, b) => b.changedAt - a.changedAt).map(({ path }) => path);
}

/** What a session that is known to wait is asking. Null if its transcripts don't say, as for an MCP server's form. */
export async function recordedQuestion(place: SessionPlace): Promise<Question | null> {
  let delegation: Question | null = null;
  for (const transcript of [await transcriptPath(place), ...(await subagentTranscripts(place))]) {
    const { calls, lastText } = await endOf(transcript);
    const call = calls.find((open) => !SUBAGENT_TOOLS.includes(textAt(open, 'name') ?? ''));
    if (call) return questionOf(call, lastText);
    if (calls[0]) delegation ??= questionOf(calls[0], lastText);
  }
  return delegation;
}
