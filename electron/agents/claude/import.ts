import { at, listAt, rowsIn, textAt } from '../../system/json-rows';
import { appendRow } from '../transcript';
import type { ImportRules } from '../transcript-import';
import { forkUuid } from '../uuid';
import { closingRows } from './closing-rows';
import { claudeFormat, transcriptPath } from './format';
import { promptIn } from './prompts';

/** Opening a session and typing /exit writes rows that look like the user's. */
const EXIT_COMMAND = /^<(?:local-command-|command-name>\/(?:exit|quit))/;

export const claudeImportRules: ImportRules = {
  ...claudeFormat,
  forkId: forkUuid,
  promptIn,
  promptMarks: ['"user"', '"queued_command"'],
  closingRows,

  isConversation(row) {
    // A prompt that the fence blocked is kept, since the user may want to give it again.
    if (row.preventContinuation === true) return true;
    if (row.type === 'assistant') return textAt(row, 'message', 'model') !== '<synthetic>';
    return row.type === 'user' && row.isMeta !== true && !EXIT_COMMAND.test(textAt(row, 'message', 'content') ?? '');
  },

  // Every path that `locate` gives for a session's file has the session's id in it.
  acceptsNewFile: () => Promise.resolve(true),

  stepMarks: ['"tool_use'],
  callsIn: (row) =>
    listAt(row, 'message', 'content').flatMap((block) => {
      if (at(block, 'type') === 'tool_use') return [{ id: at(block, 'id'), input: at(block, 'input') ?? '' }];
      return at(block, 'type') === 'tool_result' ? [{ id: at(block, 'tool_use_id') }] : [];
    }),

  async titleOf({ local }, transcript) {
    let title: string | undefined;
    for await (const row of rowsIn(local.read(transcript), ['"custom-title"']))
      title = textAt(row, 'customTitle') ?? title;
    return title;
  },

  async setTitle(place, customTitle) {
    await appendRow(await transcriptPath(place), { type: 'custom-title', customTitle, sessionId: place.id });
  },

  reopen: () => Promise.resolve(),
};
