import { type ErrorReport, reportOf } from '../../shared/model/errors';
import { clip, plainLine, plainText } from '../../shared/text/plain-text';
import { type Colour, COLOURS, type TextPiece } from '../../shared/view/log-text';

// Everything that the CLI prints passes through here, which defuses control sequences in a sandbox's text or a file name.

type Stream = NodeJS.WriteStream;
let hasStatusLine = false;

export function render(stream: Stream, pieces: TextPiece[]): string {
  const isColoured = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  const paint = ([colour, text]: [Colour, string]): string =>
    isColoured ? `\x1b[${COLOURS[colour]}m${plainText(text)}\x1b[0m` : plainText(text);
  return pieces.map((piece) => (typeof piece === 'string' ? plainText(piece) : paint(piece))).join('');
}

export function clearStatusLine(): void {
  if (hasStatusLine) process.stderr.write('\r\x1b[K');
  hasStatusLine = false;
}

function writeLine(stream: Stream, pieces: TextPiece[]): void {
  clearStatusLine();
  stream.write(`${render(stream, pieces)}\n`);
}

export type Printer = (...pieces: TextPiece[]) => void;

/** For results, which go to standard output. */
export const print: Printer = (...pieces) => writeLine(process.stdout, pieces);

/** For progress, questions and warnings, which go to standard error. */
export const printNote: Printer = (...pieces) => writeLine(process.stderr, pieces);

export const progress = (message: string): void => printNote(['dim', `${message}…`]);

export const warn = (message: string, printer: Printer = printNote): void => printer(['yellow', '! '], message);

/** Shows a line of progress that the next line replaces. It is shown only on a terminal. */
export function showStatusLine(text: string): void {
  if (!process.stderr.isTTY) return;
  process.stderr.write(`\r\x1b[K  ${clip(plainLine(text), Math.max(20, process.stderr.columns - 4))}`);
  hasStatusLine = true;
}

export function printJson(value: unknown): void {
  // JSON escapes the first 32 control characters, but not the others that a terminal acts on.
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  process.stdout.write(`${JSON.stringify(value, null, 2).replace(/[\x7f-\x9f]/g, escape)}\n`);
}

export function printError(error: unknown): ErrorReport {
  const report = reportOf(error);
  printNote(['red', 'error'], ['dim', ` [${report.code}]`], `: ${report.message}`);
  printNote(report.hint);
  return report;
}

export function printTable(rows: string[][], printer: Printer = print): void {
  const cells = rows.map((row) => row.map(plainLine));
  const width = (column: number): number => Math.max(...cells.map((row) => row[column]?.length ?? 0));
  const widths = (cells[0] ?? []).map((_, column) => width(column));
  for (const row of cells)
    printer(
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    );
}

export async function flushOutput(): Promise<void> {
  clearStatusLine();
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
  );
}
