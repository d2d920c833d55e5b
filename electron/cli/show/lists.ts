import type { FileChange } from '../../../shared/model/tree';
import type { Check } from '../../../shared/protocol/calls';
import { plainLine } from '../../../shared/text/plain-text';
import type { Colour } from '../../../shared/view/log-text';
import { print, type Printer } from '../terminal';

const CHANGE_MARKS: Record<FileChange['change'], [Colour, string]> = {
  added: ['green', '  A '],
  modified: ['yellow', '  M '],
  deleted: ['red', '  D '],
};
const CHECK_MARKS: Record<Check['status'], [Colour, string]> = {
  ok: ['green', '  ✓ '],
  warn: ['yellow', '  ! '],
  fail: ['red', '  ✗ '],
};

export function showSome<T>(items: readonly T[], printer: Printer, most: number, show: (item: T) => void): void {
  items.slice(0, most).forEach(show);
  if (items.length > most) printer(['dim', `  and ${items.length - most} more (--dry-run lists all)`]);
}

export function showChanges(files: readonly FileChange[], printer: Printer = print, most = Infinity): void {
  showSome(files, printer, most, ({ path, change }) => printer(CHANGE_MARKS[change], plainLine(path)));
}

export function showChecks(checks: readonly Check[], printer: Printer = print): void {
  for (const { name, status, detail, fix } of checks) {
    printer(CHECK_MARKS[status], name.padEnd(11), detail);
    if (fix) printer(' '.repeat(15), ['cyan', `fix: ${fix}`]);
  }
}

/** Rows for `printTable`, leaving out those with no value. */
export const factRows = (rows: [string, string | null | false][]): string[][] =>
  rows.flatMap(([name, value]) => (value ? [[`  ${name}`, value]] : []));
