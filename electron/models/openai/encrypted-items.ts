import { NEWLINE } from '../../system/byte-reader';
import { at, listAt, LONGEST_ROW, parseRow, type Row, textAt } from '../../system/json-rows';
import type { Bytes } from '../../system/run';

// OpenAI encrypts a conversation's reasoning and summaries for one account. Any other gets `invalid_encrypted_content`.

export const ENCRYPTED_FIELD = 'encrypted_content';
export const isUnreadableError = (complaint: string): boolean => complaint.includes('invalid_encrypted_content');

/** A summary stands for the whole conversation before it, so the agent is told where to find that. */
const LOST_SUMMARY: Row = {
  type: 'message',
  role: 'developer',
  content: [
    {
      type: 'input_text',
      text: '[Lidhop] A summary of the earlier conversation was encrypted for another account. The full record is this thread’s rollout in Codex’s sessions folder.',
    },
  ],
};
/** A row of a compaction holds every message that was kept, pictures included. */
const LONGEST_REWRITTEN_ROW = 16 * LONGEST_ROW;

export const encryptedContentOf = (item: unknown): string | undefined => textAt(item, ENCRYPTED_FIELD);

export function withoutEncrypted(items: unknown[], isUnreadable: (content: string) => boolean = () => true): unknown[] {
  return items.flatMap((item) => {
    const content = encryptedContentOf(item);
    if (content === undefined || !isUnreadable(content)) return [item];
    return at(item, 'type') === 'reasoning' ? [] : [LOST_SUMMARY];
  });
}

function readableRow(line: Buffer): Buffer {
  const row = line.includes(ENCRYPTED_FIELD) ? parseRow(line) : undefined;
  const history = listAt(row, 'payload', 'replacement_history');
  let payload: unknown;
  // The row stays, since Codex numbers them. It sends the model no item of an unknown type.
  if (row?.type === 'response_item' && encryptedContentOf(row.payload))
    payload = withoutEncrypted([row.payload])[0] ?? { type: 'other' };
  else if (history.some(encryptedContentOf))
    payload = { ...(row?.payload as Row), replacement_history: withoutEncrypted(history) };
  else return line;
  const rewritten = Buffer.from(JSON.stringify({ ...row, payload }));
  // Codex's index and its forks keep byte offsets into the file.
  return Buffer.concat([rewritten, Buffer.alloc(Math.max(0, line.length - rewritten.length), ' ')]);
}

/** A rollout's rows with nothing encrypted in them. Every other byte is passed on as it is. */
export async function* readableRollout(bytes: Bytes): AsyncGenerator<Buffer> {
  let [pieces, length]: [Buffer[], number] = [[], 0];
  const takeLine = (): Buffer => {
    const line = Buffer.concat(pieces);
    [pieces, length] = [[], 0];
    return line;
  };
  for await (let chunk of bytes) {
    for (let end; (end = chunk.indexOf(NEWLINE)) >= 0; chunk = chunk.subarray(end + 1)) {
      pieces.push(chunk.subarray(0, end));
      yield Buffer.concat([readableRow(takeLine()), Buffer.of(NEWLINE)]);
    }
    pieces.push(chunk);
    if ((length += chunk.length) > LONGEST_REWRITTEN_ROW) yield takeLine();
  }
  yield readableRow(takeLine());
}
