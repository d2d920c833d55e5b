import type { LogEntry } from '../model/warden-state';

export const COLOURS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
export type Colour = keyof typeof COLOURS;
/** A line is made of plain pieces and coloured ones. */
export type TextPiece = string | [Colour, string];

const STYLES: Record<LogEntry['kind'], [mark: string, colour?: Colour]> = {
  prompt: ['> ', 'bold'],
  text: [''],
  tool: ['$ ', 'cyan'],
  output: ['  ', 'dim'],
  notice: ['· ', 'yellow'],
  error: ['✗ ', 'red'],
};

/** The sandbox's own entries are about every session. With no `sessionId`, so is every entry. */
export const isAboutSession = (entry: { sessionId?: string | null }, sessionId: string | null | undefined): boolean =>
  !sessionId || !entry.sessionId || entry.sessionId === sessionId;

/** An entry as `lidhop logs` and the app both show it. Whoever prints it must still defuse its control sequences. */
export function logPieces({ at, kind, text }: LogEntry, mostOutputLines = Infinity, label?: string): TextPiece[] {
  const [mark, colour] = STYLES[kind];
  const lines = text.split('\n');
  const shownLines =
    kind === 'output' && lines.length > mostOutputLines ? [...lines.slice(0, mostOutputLines), '…'] : lines;
  const margin = `${new Date(at).toTimeString().slice(0, 8)} ${label === undefined ? '' : `${label} `}`;
  const body = mark + shownLines.join(`\n${' '.repeat(margin.length + mark.length)}`);
  return [['dim', margin], colour ? [colour, body] : body];
}
