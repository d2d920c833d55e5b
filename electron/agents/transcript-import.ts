import { clip, plainLine } from '../../shared/text/plain-text';
import { NEWLINE } from '../system/byte-reader';
import { exists } from '../system/files';
import { firstOf, type Row, rowsIn, rowsOf } from '../system/json-rows';
import type { Bytes } from '../system/run';
import { mayBeOtherAccount, readableCopy } from './account-bound';
import type { ArrivingTranscript, ImportRules } from './import-rules';
import type { ReturningSession, SessionImport, SessionMove, SessionSnapshot } from './session-import';
import type { SessionPlace } from './session-place';
import { fileNamesIn, lastRowsIn, lastValue, startOfRow } from './snapshot-rows';
import { planImport } from './transcript-plan';
import { stepsIn } from './transcript-steps';

const LONGEST_TITLE = 200;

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
function usersPromptIn(rules: ImportRules, row: Row): string | undefined {
  const prompt = rules.promptIn(row)?.trim();
  return prompt && !prompt.startsWith('[Lidhop]') ? prompt : undefined;
}

export async function firstPromptOf(rules: ImportRules, transcript: string | undefined): Promise<string | undefined> {
  for await (const row of rowsOf(transcript, rules.promptMarks)) {
    const prompt = usersPromptIn(rules, row);
    if (prompt) return prompt;
  }
  return undefined;
}

async function lastPromptIn(rules: ImportRules, snapshot: SessionSnapshot, name: string): Promise<string | undefined> {
  const ownPromptIn = (row: Row): string | undefined => usersPromptIn(rules, row);
  const last =
    (await lastValue(lastRowsIn(snapshot, name, rules.promptMarks), ownPromptIn)) ??
    (await lastValue(rowsIn(snapshot.read(name), rules.promptMarks), ownPromptIn));
  return last && clip(plainLine(last), LONGEST_TITLE);
}

async function* withClosingRows(
  rules: ImportRules,
  session: ReturningSession,
  { name, isIndexStale }: Omit<ArrivingTranscript, 'lastPrompt'>,
  bytes: Bytes,
): AsyncGenerator<Buffer> {
  let lastByte: number | undefined;
  let length = 0;
  for await (const chunk of bytes) {
    lastByte = chunk.at(-1) ?? lastByte;
    length += chunk.length;
    yield chunk;
  }
  if (lastByte !== NEWLINE) yield Buffer.of(NEWLINE);
  // An index that points beyond the file's end would never show another turn.
  if (isIndexStale) yield Buffer.alloc(Math.max(0, (session.local.sizes[name] ?? 0) - length), ' ');
  const lastPrompt = await lastPromptIn(rules, session.handedOff, name);
  const rows = await rules.closingRows(session, { name, lastPrompt, isIndexStale });
  yield Buffer.from(rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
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
  isIndexStale = false,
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
      name === transcript ? withClosingRows(rules, { ...session, place }, { name, isIndexStale }, bytes) : bytes,
    );
  }
}

async function supersede(rules: ImportRules, session: ReturningSession, transcript: string): Promise<void> {
  const { place, local } = session;
  const title = await rules.titleOf(session, transcript);
  for (const name of fileNamesIn(local)) await setAsideLocalPart(session, name);
  const isForgotten = await rules.forget?.(place);
  await writeFiles(rules, session, 'supersede', place, isForgotten === false);
  if (title && isForgotten) await rules.setTitle(place, title);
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
      const before = lastRowsIn(common, name, rules.stepMarks);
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
