import { NEWLINE, split } from '../system/byte-reader';
import { LONGEST_ROW, parseRow } from '../system/json-rows';
import { hasReadableCopy } from './account-bound';
import type { ImportRules } from './import-rules';
import type { ReturningSession, SessionMove } from './session-import';
import { fileNamesIn, startOfRow } from './snapshot-rows';

/** A row says what kind it is within this many bytes. */
const ROW_START = 1024;

/** A row that is too long to parse holds an image or a file: either a tool's result, or one that the user pasted. */
const mayBeLongPrompt = ({ stepMarks }: ImportRules, line: Buffer): boolean =>
  line.length === LONGEST_ROW && !stepMarks.some((mark) => line.subarray(0, ROW_START).includes(mark));

export async function planImport(rules: ImportRules, session: ReturningSession): Promise<SessionMove> {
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
  for await (const line of split(local.read(name, await startOfRow(common, name)), NEWLINE, LONGEST_ROW)) {
    const row = parseRow(line);
    if (row ? rules.promptIn(row) !== undefined : mayBeLongPrompt(rules, line)) return 'fork';
    if (row ? rules.isConversation(row) : line.length > 0) move = 'supersede';
  }
  return move;
}
