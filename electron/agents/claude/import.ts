import { textAt } from '../../system/json-rows';
import type { ImportRules } from '../transcript-import';
import { forkUuid } from '../uuid';
import { modeOf } from './facts';
import { claudeFormat } from './format';
import { worktreeRows } from './worktree';

/** Opening a session and typing /exit writes rows that look like the user's. */
const EXIT_COMMAND = /^<(?:local-command-|command-name>\/(?:exit|quit))/;

export const claudeImportRules: ImportRules = {
  ...claudeFormat,
  forkId: forkUuid,

  isConversation(row) {
    if (row.type === 'assistant') return textAt(row, 'message', 'model') !== '<synthetic>';
    return row.type === 'user' && row.isMeta !== true && !EXIT_COMMAND.test(textAt(row, 'message', 'content') ?? '');
  },

  // Every path that `locate` gives for a session's file has the session's id in it.
  acceptsNewFile: () => Promise.resolve(true),

  closingRows: async (session, { name }) => [
    ...(await worktreeRows(session, name)),
    { type: 'permission-mode', permissionMode: modeOf(session.permissions), sessionId: session.place.id },
  ],

  reopen: () => Promise.resolve(),
};
