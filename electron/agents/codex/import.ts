import { ENCRYPTED_FIELD } from '../../models/openai/encrypted-items';
import { at, textAt } from '../../system/json-rows';
import type { ImportRules } from '../transcript-import';
import { forkUuid } from '../uuid';
import { readableRollout } from './encrypted-rows';
import { codexFormat, findRollout, isSubagent, threadIdOf } from './format';
import { unarchive } from './live';
import { laptopSettings } from './permissions';

export const codexImportRules: ImportRules = {
  ...codexFormat,
  forkId: forkUuid,
  accountBound: { mark: `"${ENCRYPTED_FIELD}":"`, removeFrom: readableRollout },
  reopen: unarchive,

  isConversation: (row) => row.type === 'response_item' || textAt(row, 'payload', 'type') === 'task_started',

  async acceptsNewFile({ home, id }, name, firstRow) {
    const thread = threadIdOf(name);
    const meta = firstRow?.payload;
    if (!thread || at(meta, 'id') !== thread || (await findRollout(home, thread))) return false;
    return thread === id || (isSubagent(meta) && at(meta, 'session_id') === id);
  },

  closingRows({ place, permissions }, { lastRow }) {
    const settings = laptopSettings(permissions, place.cwd);
    const row = {
      timestamp: new Date().toISOString(),
      ...(typeof lastRow?.ordinal === 'number' ? { ordinal: lastRow.ordinal + 1 } : {}),
      type: 'event_msg',
      payload: { type: 'thread_settings_applied', thread_id: place.id, thread_settings: settings },
    };
    return Promise.resolve([row]);
  },
};
