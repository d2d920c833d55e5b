import { MEGABYTE } from '../../shared/text/quantities';
import { NEWLINE } from '../system/byte-reader';
import { exists } from '../system/files';
import { firstOf, type Row, rowsIn } from '../system/json-rows';
import type { Bytes } from '../system/run';
import { type AccountBoundRows, hasReadableCopy, mayBeOtherAccount, readableCopy } from './account-bound';
import { SESSION_PREFIX } from './definition';
import type { ReturningSession, SessionImport, SessionMove, SessionSnapshot } from './session-import';
import type { SessionPlace } from './session-place';
import type { TranscriptFormat } from './transcript';

/** What one agent adds to the import of a transcript. */
export interface ImportRules extends TranscriptFormat {
  /** Whether a row is part of the conversation, as opposed to the bookkeeping that an agent writes as it exits. */
  isConversation(row: Row): boolean;
  /**
   * The id for the sandbox's conversation when both ends went on. It has the length of `id`, and is the same for the same
   * checkpoint, so that a return which is run again makes no second copy.
   */
  forkId(id: string, checkpointId: string): string;
  /** Whether a file that is new to the laptop, and starts with `firstRow`, is part of this session. */
  acceptsNewFile(place: SessionPlace, name: string, firstRow: Row | undefined): Promise<boolean>;
  accountBound?: AccountBoundRows;
  /** The rows that, appended to the transcript, give the session its old permissions and its folder here. */
  closingRows(session: ReturningSession, transcript: { name: string; lastRow: Row | undefined }): Promise<Row[]>;
  /** Makes a session that the handoff closed resumable again. */
  reopen(place: SessionPlace): Promise<void>;
}

/** The last row is looked for in this much of a transcript's end. */
const TAIL_BYTES = 8 * MEGABYTE;
const UNREADABLE_ROW = { type: 'unreadable' };

const fileNamesIn = ({ sizes }: SessionSnapshot): string[] =>
  Object.keys(sizes).filter((name) => name.startsWith(SESSION_PREFIX));

async function planImport(rules: ImportRules, session: ReturningSession): Promise<SessionMove> {
  const { place, common, local, remote } = session;
  const name = rules.transcriptName(fileNamesIn(remote), place.id);
  const localName = rules.transcriptName(fileNamesIn(local), place.id);
  if (!name) return 'keep';
  if (!localName) return 'replace';
  if (localName !== name) return 'fork';
  if (await session.onlyGrew(remote, local, name)) return 'keep';
  if (await session.onlyGrew(local, remote, name)) return 'replace';
  if (rules.accountBound && (await hasReadableCopy(rules.accountBound, session, name))) return 'keep';

  // Both ends have added to the transcript. The laptop's rows may be replaced only if they are all bookkeeping.
  const commonSize = common.sizes[name];
  if (commonSize === undefined) return 'fork';
  if (!(await session.onlyGrew(common, local, name)) || !(await session.onlyGrew(common, remote, name))) return 'fork';
  for await (const row of rowsIn(local.read(name, commonSize), undefined, UNREADABLE_ROW)) {
    if (row.type === UNREADABLE_ROW.type || rules.isConversation(row)) return 'fork';
  }
  return 'replace';
}

/** `from` and `to` have one length, so offsets into the file stay true. */
export async function* withIdReplaced(bytes: Bytes, from: string, to: string): AsyncGenerator<Buffer> {
  let held = Buffer.alloc(0);
  for await (const chunk of bytes) {
    const text = Buffer.concat([held, chunk]);
    for (let at = text.indexOf(from); at >= 0; at = text.indexOf(from, at + from.length)) text.write(to, at);
    const safe = Math.max(0, text.length - from.length + 1);
    yield text.subarray(0, safe);
    held = text.subarray(safe);
  }
  yield held;
}

async function* withClosingRows(
  rules: ImportRules,
  session: ReturningSession,
  name: string,
  bytes: Bytes,
): AsyncGenerator<Buffer> {
  const { remote } = session;
  let lastByte: number | undefined;
  for await (const chunk of bytes) {
    lastByte = chunk.at(-1) ?? lastByte;
    yield chunk;
  }
  let lastRow: Row | undefined;
  for await (const row of rowsIn(remote.read(name, Math.max(0, (remote.sizes[name] ?? 0) - TAIL_BYTES)))) lastRow = row;
  const lines = (await rules.closingRows(session, { name, lastRow })).map((row) => `${JSON.stringify(row)}\n`);
  yield Buffer.from(`${lastByte === NEWLINE ? '' : '\n'}${lines.join('')}`);
}

/** `place` is where the files go, which has another id than `session.place` if the session is forked. */
async function writeFiles(
  rules: ImportRules,
  session: ReturningSession,
  move: SessionMove,
  place: SessionPlace,
): Promise<void> {
  const { common, local, remote } = session;
  const { id } = session.place;
  const transcript = rules.transcriptName(fileNamesIn(remote), id);
  if (!transcript) return;
  const { accountBound } = rules;
  const isRewritten = accountBound !== undefined && (await mayBeOtherAccount(accountBound, session, transcript));
  const contents = (name: string): Bytes => {
    const bytes = isRewritten ? readableCopy(accountBound, session, name) : remote.read(name);
    return place.id === id ? bytes : withIdReplaced(bytes, id, place.id);
  };

  // The transcript goes last: once it is there, the session counts as home.
  for (const name of [...fileNamesIn(remote).filter((other) => other !== transcript), transcript]) {
    const localName = name.replaceAll(id, place.id);
    const path = await rules.locate(place, localName);
    if (!path) continue;
    const replacesOwnFile = move === 'replace' && name in local.sizes;
    const mayWrite = replacesOwnFile
      ? name === transcript || (session.isSame(common, local, name) && !session.isSame(local, remote, name))
      : !(await exists(path)) && (await rules.acceptsNewFile(place, localName, await firstOf(rowsIn(contents(name)))));
    if (!mayWrite) continue;
    const bytes = contents(name);
    await session.writeFile(
      path,
      name === transcript ? withClosingRows(rules, { ...session, place }, name, bytes) : bytes,
    );
  }
}

export function transcriptImport(rules: ImportRules): SessionImport {
  return {
    planImport: (session) => planImport(rules, session),

    async importSession(session, move) {
      const { place, remote } = session;
      const id = move === 'fork' ? rules.forkId(place.id, remote.checkpointId) : place.id;
      if (move !== 'keep') await writeFiles(rules, session, move, { ...place, id });
      await rules.reopen(place);
      return id;
    },
  };
}
