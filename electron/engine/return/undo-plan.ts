import { sameEntry, type Tree, type TreeChange } from '../../../shared/model/tree';
import type { HistoryEntry } from '../../store/history-format';

// What a repo's history means. Entries are oldest first.

/** An undo that was cut short, or that found something in its way. */
const isIncompleteUndo = ({ kind, isFinished, conflicts }: HistoryEntry): boolean =>
  kind === 'undo' && (!isFinished || conflicts.length > 0);

/** What `lidhop undo` reverses when it is given no entry. */
export function usualTarget(entries: readonly HistoryEntry[]): HistoryEntry | undefined {
  const last = entries.at(-1);
  if (!last || last.kind === 'return') return last;
  if (isIncompleteUndo(last)) return entries.find(({ id }) => id === last.undid);
  // An undo that took several attempts counts as one.
  const attempts = entries.slice(
    entries.slice(0, -1).findLastIndex((entry) => !isIncompleteUndo(entry) || entry.undid !== last.undid) + 1,
  );
  return attempts.some(({ holdsOnlyCopy }) => holdsOnlyCopy) ? attempts[0] : undefined;
}

/** The returns that have not been undone, or whose undo has been. */
export function returnsInEffect(entries: readonly HistoryEntry[]): HistoryEntry[] {
  const before = new Map<string | undefined, HistoryEntry[]>();
  let inEffect: HistoryEntry[] = [];
  for (const entry of entries) {
    before.set(entry.id, inEffect);
    inEffect = entry.kind === 'return' ? [...inEffect, entry] : (before.get(entry.undid) ?? []);
  }
  return inEffect;
}

export interface FileReversal {
  changes: TreeChange[];
  /** The paths that hold something that no entry wrote, so the user has edited them. */
  edited: string[];
}

/** Gives each file that the entries changed what it held before the first of them that changed it. */
export function reverseFiles(entries: readonly Pick<HistoryEntry, 'changes'>[], current: Tree): FileReversal {
  const touched = new Map<string, { first: TreeChange; last: TreeChange }>();
  for (const change of entries.flatMap(({ changes }) => changes))
    touched.set(change.path, { first: touched.get(change.path)?.first ?? change, last: change });
  const reversal: FileReversal = { changes: [], edited: [] };
  for (const [path, { first, last }] of touched) {
    const now = current.get(path);
    if (sameEntry(now, first.from)) continue;
    reversal.changes.push({ path, from: now, to: first.from });
    if (!sameEntry(now, last.to) && !sameEntry(now, last.from)) reversal.edited.push(path);
  }
  return reversal;
}
