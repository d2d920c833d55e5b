// Reading a transcript as a checkpoint has it.
import { MEGABYTE } from '../../shared/text/quantities';
import { collect, NEWLINE } from '../system/byte-reader';
import { type Row, rowsIn } from '../system/json-rows';
import { SESSION_PREFIX } from './definition';
import type { SessionSnapshot } from './session-import';

const TAIL_BYTES = 8 * MEGABYTE;
const SHORT_TAIL_BYTES = 64 * 1024;

export const fileNamesIn = ({ sizes }: SessionSnapshot): string[] =>
  Object.keys(sizes).filter((name) => name.startsWith(SESSION_PREFIX));

/** The rows near a file's end. */
export const lastRowsIn = (
  snapshot: SessionSnapshot,
  name: string,
  mentioning?: readonly string[],
): AsyncIterable<Row> => rowsIn(snapshot.read(name, Math.max(0, (snapshot.sizes[name] ?? 0) - TAIL_BYTES)), mentioning);

/** What `valueIn` gives for the last of the rows that it gives anything for. */
export async function lastValue<T>(
  rows: AsyncIterable<Row>,
  valueIn: (row: Row) => T | undefined,
): Promise<T | undefined> {
  let last: T | undefined;
  for await (const row of rows) last = valueIn(row) ?? last;
  return last;
}

/** Where a snapshot's whole rows end. A checkpoint may have been taken in the middle of one. */
export async function startOfRow(snapshot: SessionSnapshot, name: string): Promise<number> {
  const size = snapshot.sizes[name] ?? 0;
  for (const reach of [SHORT_TAIL_BYTES, TAIL_BYTES]) {
    const start = Math.max(0, size - reach);
    const end = (await collect(snapshot.read(name, start))).lastIndexOf(NEWLINE);
    if (end >= 0 || start === 0) return start + end + 1;
  }
  return size;
}
