import { ENCRYPTED_FIELD, encryptedContentOf, withoutEncrypted } from '../../models/openai/encrypted-items';
import { NEWLINE } from '../../system/byte-reader';
import { listAt, LONGEST_ROW, parseRow, type Row } from '../../system/json-rows';
import type { Bytes } from '../../system/run';

/** A row of a compaction holds every message that was kept, images included. */
const LONGEST_REWRITTEN_ROW = 16 * LONGEST_ROW;

function readableRow(line: Buffer): Buffer {
  const row = line.includes(ENCRYPTED_FIELD) ? parseRow(line) : undefined;
  const history = listAt(row, 'payload', 'replacement_history');
  let payload: unknown;
  // The row stays, since Codex numbers its rows. Codex sends the model no item of an unknown type.
  if (row?.type === 'response_item' && encryptedContentOf(row.payload))
    payload = withoutEncrypted([row.payload])[0] ?? { type: 'other' };
  else if (history.some(encryptedContentOf))
    payload = { ...(row?.payload as Row), replacement_history: withoutEncrypted(history) };
  else return line;
  const rewritten = Buffer.from(JSON.stringify({ ...row, payload }));
  // The row is padded to its old length, since Codex's index and its forks keep byte offsets into the file.
  return Buffer.concat([rewritten, Buffer.alloc(Math.max(0, line.length - rewritten.length), ' ')]);
}

/** A rollout's rows with nothing encrypted in them. Every other byte is passed on as it is. */
export async function* readableRollout(bytes: Bytes): AsyncGenerator<Buffer> {
  let pieces: Buffer[] = [];
  let length = 0;
  const takeLine = (): Buffer => {
    const line = Buffer.concat(pieces);
    pieces = [];
    length = 0;
    return line;
  };
  for await (let chunk of bytes) {
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE)) {
      pieces.push(chunk.subarray(0, end));
      yield Buffer.concat([readableRow(takeLine()), Buffer.of(NEWLINE)]);
      chunk = chunk.subarray(end + 1);
    }
    pieces.push(chunk);
    length += chunk.length;
    if (length > LONGEST_REWRITTEN_ROW) yield takeLine();
  }
  yield readableRow(takeLine());
}
