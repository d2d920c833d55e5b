// Some model APIs encrypt parts of a conversation for one account. What the sandbox's key had encrypted would make every
// later call of the laptop's own account fail, so it is taken out of a session that comes back.
import { createHash } from 'node:crypto';
import { ByteReader } from '../system/byte-reader';
import { firstOf, rowsIn } from '../system/json-rows';
import type { Bytes } from '../system/run';
import type { ReturningSession } from './session-import';

export interface AccountBoundRows {
  /** Text that only a row with an encrypted part holds. */
  mark: string;
  removeFrom(rows: Bytes): AsyncGenerator<Buffer>;
}

/** The two ends are known to share an account only if the API read something that the laptop had encrypted. */
export async function mayBeOtherAccount(
  { mark }: AccountBoundRows,
  { handedOff, hasForeignItems }: ReturningSession,
  transcript: string,
): Promise<boolean> {
  if (hasForeignItems || !(transcript in handedOff.sizes)) return true;
  return (await firstOf(rowsIn(handedOff.read(transcript), [mark]))) === undefined;
}

/** One of the session's files from the sandbox, without what was encrypted there. What was handed off is untouched. */
export async function* readableCopy(
  rows: AccountBoundRows,
  { handedOff, remote }: ReturningSession,
  name: string,
): AsyncGenerator<Buffer> {
  const reader = new ByteReader(remote.read(name));
  yield* reader.take(Math.min(handedOff.sizes[name] ?? 0, remote.sizes[name] ?? 0));
  yield* rows.removeFrom(reader.remaining());
}

async function digestOf(bytes: Bytes): Promise<{ digest: string; length: number }> {
  const hash = createHash('sha256');
  let length = 0;
  for await (const chunk of bytes) {
    hash.update(chunk);
    length += chunk.length;
  }
  return { digest: hash.digest('hex'), length };
}

/** Whether a return that was cut short has put the rewritten transcript in place already. */
export async function hasReadableCopy(
  rows: AccountBoundRows,
  session: ReturningSession,
  name: string,
): Promise<boolean> {
  const { local } = session;
  const wanted = await digestOf(readableCopy(rows, session, name));
  if (wanted.length > (local.sizes[name] ?? 0)) return false;
  const reader = new ByteReader(local.read(name));
  return (await digestOf(reader.take(wanted.length)).finally(() => reader.close())).digest === wanted.digest;
}
