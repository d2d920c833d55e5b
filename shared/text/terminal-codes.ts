// Escape sequences for a terminal that an agent's UI has been using.
import { plainLine } from './plain-text';
import { RESET_MODES } from './terminal-filter';

export const LEAVE_ALTERNATE_SCREEN = '\x1b[?1049l';
/** Focus reports, and the two ways in which a terminal reports modified keys. */
const RESET_KEYBOARD = '\x1b[?1004l\x1b[<99u\x1b[>4m';
const TO_LAST_ROW = '\x1b[999B\r\n';

/** Undoes what a UI that was killed has left switched on, and moves below whatever it drew. */
export const RESTORE_TERMINAL = RESET_KEYBOARD + LEAVE_ALTERNATE_SCREEN + RESET_KEYBOARD + RESET_MODES + TO_LAST_ROW;

/** Rows that are no wider than this don't wrap in any usual terminal. */
const NARROWEST_TERMINAL = 78;

/** Puts lines above the cursor's own row, which may already hold the shell's prompt, and leaves the cursor where it was. */
export function linesAboveCursor(lines: readonly string[]): string {
  const rows = lines.flatMap((line) => plainLine(line).match(new RegExp(`.{1,${NARROWEST_TERMINAL}}`, 'gu')) ?? '');
  const count = rows.length;
  const makeRoom = `${'\x1bD'.repeat(count)}\x1b[${count}A`;
  return `${makeRoom}\x1b7\x1b[${count}L\r\x1b[0m${rows.join('\r\n')}\x1b8\x1b[${count}B`;
}
