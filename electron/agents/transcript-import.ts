import { clip, plainLine } from '../../shared/text/plain-text';
import { MEGABYTE } from '../../shared/text/quantities';
import { collect, NEWLINE } from '../system/byte-reader';
import { exists } from '../system/files';
import { firstOf, type Row, rowsIn } from '../system/json-rows';
import type { Bytes } from '../system/run';
import { type AccountBoundRows, hasReadableCopy, mayBeOtherAccount, readableCopy } from './account-bound';
import { SESSION_PREFIX } from './definition';
import type { ReturningSession, SessionImport, SessionMove, SessionSnapshot } from './session-import';
import type { SessionPlace } from './session-place';
import type { TranscriptFormat } from './transcript';
import { type StepRules, stepsIn } from './transcript-steps';

export interface ArrivingTranscript {
  name: string;
  /** The rows near the end of the sandbox's version. */
  lastRows(mentioning?: readonly string[]): AsyncIterable<Row>;
  /** The last prompt that the user gave on the laptop. */
  lastPrompt: string | undefined;
}

/** What one agent adds to the import of a transcript. */
export interface ImportRules extends TranscriptFormat, StepRules {
  /** Whether a row is part of the conversation, as opposed to the bookkeeping that an agent writes as it exits. */
  isConversation(row: Row): boolean;
  /** The words of a prompt that the user gave and that no hook blocked. Undefined for every other row. */
  promptIn(row: Row): string | undefined;
  /** Every such row holds one of these. */
  promptMarks: readonly string[];
  /**
   * The id for the sandbox's conversation when both ends went on. It has the length of `id`, and is the same for the same
   * checkpoint, so that a return which is run again makes no second copy.
   */
  forkId(id: string, checkpointId: string): string;
  /** Whether a file that is new to the laptop, and starts with `firstRow`, is part of this session. */
  acceptsNewFile(place: SessionPlace, name: string, firstRow: Row | undefined): Promise<boolean>;
  accountBound?: AccountBoundRows;
  /** The rows that, appended to the transcript, tell the agent that it is home, and restore its permissions and folder. */
  closingRows(session: ReturningSession, transcript: ArrivingTranscript): Promise<Row[]>;
  /** The title that the agent's list of sessions shows, if the user or the agent has given one here. */
  titleOf(session: ReturningSession, transcript: string): Promise<string | undefined>;
  setTitle(place: SessionPlace, title: string): Promise<void>;
  /** Makes the agent drop what it has indexed of a transcript whose end is replaced. The session's files may go too. */
  forget?(place: SessionPlace): Promise<void>;
  /** Makes a session that the handoff closed resumable again. */
  reopen(place: SessionPlace): Promise<void>;
}

/** The last rows are looked for in this much of a transcript's end. */
const TAIL_BYTES = 8 * MEGABYTE;
const SHORT_TAIL_BYTES = 64 * 1024;
const LONGEST_TITLE = 200;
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

  // Both ends have added to the transcript. That makes two conversations only if the user gave a prompt here.
  const commonSize = common.sizes[name];
  if (commonSize === undefined) return 'fork';
  if (!(await session.onlyGrew(common, local, name)) || !(await session.onlyGrew(common, remote, name))) return 'fork';
  let move: SessionMove = 'replace';
  for await (const row of rowsIn(local.read(name, await startOfRow(common, name)), undefined, UNREADABLE_ROW)) {
    // A row that is too long to read may be a prompt with an image.
    if (row === UNREADABLE_ROW || rules.promptIn(row) !== undefined) return 'fork';
    if (rules.isConversation(row)) move = 'supersede';
  }
  return move;
}

/** Where a snapshot's whole rows end. A checkpoint may have been taken in the middle of one. */
async function startOfRow(snapshot: SessionSnapshot, name: string): Promise<number> {
  const size = snapshot.sizes[name] ?? 0;
  for (const reach of [SHORT_TAIL_BYTES, TAIL_BYTES]) {
    const start = Math.max(0, size - reach);
    const end = (await collect(snapshot.read(name, start))).lastIndexOf(NEWLINE);
    if (end >= 0 || start === 0) return start + end + 1;
  }
  return size;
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

/** Agents list a session that has no title under a prompt, which must not be one of Lidhop's own. */
async function lastPromptIn(rules: ImportRules, snapshot: SessionSnapshot, name: string): Promise<string | undefined> {
  let last: string | undefined;
  for await (const row of rowsIn(snapshot.read(name), rules.promptMarks)) {
    const prompt = rules.promptIn(row)?.trim();
    if (prompt && !prompt.startsWith('[Lidhop]')) last = prompt;
  }
  return last && clip(plainLine(last), LONGEST_TITLE);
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
  const lastRows = (mentioning?: readonly string[]): AsyncIterable<Row> =>
    rowsIn(remote.read(name, Math.max(0, (remote.sizes[name] ?? 0) - TAIL_BYTES)), mentioning);
  const lastPrompt = await lastPromptIn(rules, session.handedOff, name);
  const lines = (await rules.closingRows(session, { name, lastRows, lastPrompt })).map(
    (row) => `${JSON.stringify(row)}\n`,
  );
  yield Buffer.from(`${lastByte === NEWLINE ? '' : '\n'}${lines.join('')}`);
}

/** Before a file is replaced, saves what only the laptop's version has. */
async function setAsideLocalPart(session: ReturningSession, name: string): Promise<void> {
  const { common, local, remote } = session;
  if (session.isSame(common, local, name)) return;
  if (name in remote.sizes && (await session.onlyGrew(local, remote, name))) return;
  const hasGrown = name.endsWith('.jsonl') && name in common.sizes && (await session.onlyGrew(common, local, name));
  await session.setAside(name, local.read(name, hasGrown ? await startOfRow(common, name) : 0));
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
    const replacesOwnFile = move !== 'fork' && name in local.sizes;
    const isOutdated =
      !session.isSame(local, remote, name) && (move === 'supersede' || !session.isSame(common, remote, name));
    const mayWrite = replacesOwnFile
      ? name === transcript || isOutdated || !(await exists(path))
      : !(await exists(path)) && (await rules.acceptsNewFile(place, localName, await firstOf(rowsIn(contents(name)))));
    if (!mayWrite) continue;
    if (move === 'replace' && replacesOwnFile && name !== transcript) await setAsideLocalPart(session, name);
    const bytes = contents(name);
    await session.writeFile(
      path,
      name === transcript ? withClosingRows(rules, { ...session, place }, name, bytes) : bytes,
    );
  }
}

async function supersede(rules: ImportRules, session: ReturningSession, transcript: string): Promise<void> {
  const { place, local } = session;
  const title = await rules.titleOf(session, transcript);
  for (const name of fileNamesIn(local)) await setAsideLocalPart(session, name);
  await rules.forget?.(place);
  await writeFiles(rules, session, 'supersede', place);
  if (title) await rules.setTitle(place, title);
}

/** Both conversations are kept, and each one's title says where it went on. */
async function fork(rules: ImportRules, session: ReturningSession, transcript: string): Promise<string> {
  const { place, handedOff, remote, labels } = session;
  const id = rules.forkId(place.id, remote.checkpointId);
  const given = (await rules.titleOf(session, transcript)) ?? (await lastPromptIn(rules, handedOff, transcript));
  // The label comes first, since a list cuts a long title off. A return that is run again adds no second one.
  const title = given?.replace(`[${labels.local}]`, '').trim() ?? '';
  await writeFiles(rules, session, 'fork', { ...place, id });
  await rules.reopen(place);
  await rules.setTitle({ ...place, id }, `[${labels.remote}] ${title}`.trim());
  await rules.setTitle(place, `[${labels.local}] ${title}`.trim());
  return id;
}

export function transcriptImport(rules: ImportRules): SessionImport {
  return {
    planImport: (session) => planImport(rules, session),

    async stepsSince(session, end) {
      const { common, [end]: snapshot } = session;
      const name = rules.transcriptName(fileNamesIn(snapshot), session.place.id);
      if (!name) return [];
      const size = common.sizes[name] ?? 0;
      const before = rowsIn(common.read(name, Math.max(0, size - TAIL_BYTES)), rules.stepMarks);
      return stepsIn(rules, before, rowsIn(snapshot.read(name, await startOfRow(common, name)), rules.stepMarks));
    },

    async importSession(session, move) {
      const { place, remote } = session;
      const transcript = rules.transcriptName(fileNamesIn(remote), place.id) ?? '';
      if (move === 'fork') return fork(rules, session, transcript);
      if (move === 'supersede') await supersede(rules, session, transcript);
      if (move === 'replace') await writeFiles(rules, session, move, place);
      await rules.reopen(place);
      return place.id;
    },
  };
}
