import { plainLine } from '../text/plain-text';
import { listSome } from '../text/quantities';
import type { HistoryView } from './return-views';

// The words for a return or an undo, the same in the terminal and the window.

export function describeEntry({ kind, sandbox, undid, finished, undone }: HistoryView): string {
  const what = kind === 'return' ? `Return from ${sandbox ?? 'a sandbox'}` : `Undo${undid ? ` of ${undid}` : ''}`;
  if (undone) return `${what} (undone)`;
  return finished ? what : `${what} (cut short)`;
}

export const describeFiles = ({ files }: HistoryView): string =>
  files.length === 0
    ? 'no files'
    : plainLine(
        listSome(
          files.map(({ path }) => path),
          3,
        ),
      );
