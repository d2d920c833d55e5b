// A diff as rows to draw. Only the rows that come into view are given their syntax colours.
import { parsePatch } from 'diff';
import type { RootContent } from 'hast';
import { common, createLowlight } from 'lowlight';
import { clip, plainText } from '../../shared/text/plain-text';

const lowlight = createLowlight(common);

/** A minified file has lines that nobody reads, and that would take seconds to lay out. */
const LONGEST_LINE = 2000;
/** Rows are coloured this many at a time, so that a comment or a string over several lines is seen as one. */
const BLOCK_ROWS = 100;
const MOST_COLOURED_PER_BLOCK = 30_000;

export interface DiffRow {
  kind: 'added' | 'removed' | 'same' | 'gap';
  text: string;
  before?: number;
  after?: number;
}

export interface Span {
  text: string;
  className: string;
}

const KINDS: Partial<Record<string, DiffRow['kind']>> = { '+': 'added', '-': 'removed', ' ': 'same' };

export function rowsOf(hunks: string): DiffRow[] {
  return (parsePatch(hunks)[0]?.hunks ?? []).flatMap(({ oldStart, newStart, lines }, position) => {
    let before = oldStart;
    let after = newStart;
    const rows = lines.flatMap((line): DiffRow[] => {
      const kind = KINDS[line.charAt(0)];
      if (!kind) return [];
      const text = plainText(clip(line.slice(1).replace(/\r$/, ''), LONGEST_LINE));
      return [
        {
          kind,
          text,
          before: kind === 'added' ? undefined : before++,
          after: kind === 'removed' ? undefined : after++,
        },
      ];
    });
    return position > 0 ? [{ kind: 'gap', text: '' }, ...rows] : rows;
  });
}

function languageOf(path: string): string | undefined {
  const ending = /[^./]*$/.exec(path)?.[0].toLowerCase() ?? '';
  return lowlight.registered(ending) ? ending : undefined;
}

function colourLines(lines: string[], language: string): Span[][] {
  const coloured: Span[][] = [[]];
  const visit = (node: RootContent, className: string): void => {
    if (node.type === 'element') {
      const own = node.properties.className;
      for (const child of node.children) visit(child, Array.isArray(own) ? own.join(' ') : className);
    } else if (node.type === 'text')
      node.value.split('\n').forEach((text, position) => {
        if (position > 0) coloured.push([]);
        coloured.at(-1)?.push({ text, className });
      });
  };
  for (const node of lowlight.highlight(language, lines.join('\n')).children) visit(node, '');
  return coloured;
}

/** Returns a function that gives a row's text in coloured pieces. */
export function colourer(rows: readonly DiffRow[], path: string): (index: number) => Span[] {
  const language = languageOf(path);
  const known = new Map<DiffRow, Span[] | undefined>();
  const colourBlock = (block: DiffRow[], name: string): void => {
    const isTooLarge = block.reduce((sum, { text }) => sum + text.length, 0) > MOST_COLOURED_PER_BLOCK;
    // Each side is a text of its own. The rows that both have get the new side's colours.
    for (const other of ['added', 'removed']) {
      const side = block.filter(({ kind }) => kind !== other);
      const lines = isTooLarge
        ? []
        : colourLines(
            side.map(({ text }) => text),
            name,
          );
      side.forEach((row, position) => known.set(row, lines[position]));
    }
  };
  return (index) => {
    const row = rows[index];
    if (!row) return [];
    const start = index - (index % BLOCK_ROWS);
    if (language && !known.has(row)) colourBlock(rows.slice(start, start + BLOCK_ROWS), language);
    return known.get(row) ?? [{ text: row.text, className: '' }];
  };
}
