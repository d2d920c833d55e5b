import { at, listAt, textAt } from '../../system/json-rows';
import type { ImportRules } from '../import-rules';
import { appendRow } from '../transcript';
import { forkUuid } from '../uuid';
import { closingRows, titlesIn } from './closing-rows';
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
    // A prompt that the fence blocked, or that was still queued, is kept: the user may want to give it again.
    if (row.preventContinuation === true || row.operation === 'enqueue') return true;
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
    const { custom, generated } = await titlesIn(local, transcript);
    return custom ?? generated;
  },

  async setTitle(place, customTitle) {
    await appendRow(await transcriptPath(place), { type: 'custom-title', customTitle, sessionId: place.id });
  },

  reopen: () => Promise.resolve(),
};
