import { ENCRYPTED_FIELD } from '../../models/openai/encrypted-items';
import { at, listAt, numberAt, parseRow, textAt } from '../../system/json-rows';
import type { ImportRules } from '../import-rules';
import type { SessionSnapshot } from '../session-import';
import { lastRowsIn, lastValue } from '../snapshot-rows';
import { forkUuid } from '../uuid';
import { readableRollout } from './encrypted-rows';
import { codexFormat, findRollout, isSubagent, threadIdOf } from './format';
import { unarchive } from './live';
import { laptopSettings } from './permissions';
import { forgetThread, nameThread, threadName } from './thread-index';

export const codexImportRules: ImportRules = {
  ...codexFormat,
  forkId: forkUuid,
  accountBound: { mark: `"${ENCRYPTED_FIELD}":"`, removeFrom: readableRollout },
  reopen: unarchive,
  forget: forgetThread,
  titleOf: ({ place }) => threadName(place),
  setTitle: nameThread,

  isConversation: (row) => row.type === 'response_item' || textAt(row, 'payload', 'type') === 'task_started',

  async acceptsNewFile({ home, id }, name, firstRow) {
    const thread = threadIdOf(name);
    const meta = firstRow?.payload;
    if (!thread || at(meta, 'id') !== thread || (await findRollout(home, thread))) return false;
    return thread === id || (isSubagent(meta) && at(meta, 'session_id') === id);
  },

  // Codex sends the model other messages under the user's role too, but reports only these as the user's.
  promptIn({ type, payload }) {
    if (type !== 'event_msg') return undefined;
    if (textAt(payload, 'type') === 'user_message') return textAt(payload, 'message') ?? '';
    if (textAt(payload, 'item', 'type') !== 'UserMessage') return undefined;
    return listAt(payload, 'item', 'content')
      .map((part) => textAt(part, 'text') ?? '')
      .join(' ');
  },

  promptMarks: ['"UserMessage"', '"user_message"'],

  stepMarks: ['"call_id"'],
  callsIn({ type, payload }) {
    const kind = type === 'response_item' ? (textAt(payload, 'type') ?? '') : '';
    const id = at(payload, 'call_id');
    if (kind.endsWith('_call_output')) return [{ id }];
    const input = textAt(payload, 'arguments') ?? textAt(payload, 'input') ?? '';
    return kind.endsWith('_call') ? [{ id, input: parseRow(input) ?? input }] : [];
  },

  async closingRows({ place, permissions, notice, local, remote }, { name, isIndexStale }) {
    const lastIn = (snapshot: SessionSnapshot): Promise<number | undefined> =>
      lastValue(lastRowsIn(snapshot, name), (row) => numberAt(row, 'ordinal'));
    let last = await lastIn(remote);
    // Codex shows no row whose number it has seen before.
    if (isIndexStale && last !== undefined) last = Math.max(last, (await lastIn(local)) ?? 0);
    // A session that began in the sandbox has no model here, unless the user's settings name one.
    const model =
      textAt(permissions, 'model') ||
      (await lastValue(lastRowsIn(remote, name, ['"turn_context"']), (row) => textAt(row, 'payload', 'model')));
    const settings = laptopSettings({ ...permissions, model }, place.cwd);
    return [
      {
        type: 'response_item',
        payload: { type: 'message', role: 'developer', content: [{ type: 'input_text', text: notice }] },
      },
      {
        type: 'event_msg',
        payload: { type: 'thread_settings_applied', thread_id: place.id, thread_settings: settings },
      },
    ].map((row, position) => ({
      timestamp: new Date().toISOString(),
      ...(last === undefined ? {} : { ordinal: last + 1 + position }),
      ...row,
    }));
  },
};
