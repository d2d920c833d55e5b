import type { LogEntry } from '../model/warden-state';
import type { Colour, TextPiece } from './log-text';
import { markdownPieces } from './markdown-text';

const STYLES: Record<Exclude<LogEntry['kind'], 'text'>, [mark: string, colour: Colour]> = {
  prompt: ['> ', 'bold'],
  tool: ['$ ', 'cyan'],
  output: ['  ', 'dim'],
  notice: ['· ', 'yellow'],
  error: ['✗ ', 'red'],
};

/** Keeps mostly the last lines, which is where a command prints its result. */
function withoutMiddleLines(text: string, most: number): string {
  const lines = text.split('\n');
  if (lines.length <= most) return text;
  const head = Math.floor(most / 4);
  return [...lines.slice(0, head), '…', ...lines.slice(head - most)].join('\n');
}

/** An entry as `lidhop logs` and the app both show it. Whoever prints it must still defuse its control sequences. */
export function logPieces({ at, kind, text }: LogEntry, mostOutputLines = Infinity, label?: string): TextPiece[] {
  const margin = `${new Date(at).toTimeString().slice(0, 8)} ${label === undefined ? '' : `${label} `}`;
  const indented = (lines: string, more = 0): string => lines.replaceAll('\n', `\n${' '.repeat(margin.length + more)}`);
  if (kind === 'text') {
    const indent = (piece: TextPiece): TextPiece =>
      typeof piece === 'string' ? indented(piece) : [piece[0], indented(piece[1])];
    return [['dim', margin], ...markdownPieces(text).map(indent)];
  }
  const [mark, colour] = STYLES[kind];
  const shown = kind === 'output' ? withoutMiddleLines(text, mostOutputLines) : text;
  return [
    ['dim', margin],
    [colour, mark + indented(shown, mark.length)],
  ];
}
