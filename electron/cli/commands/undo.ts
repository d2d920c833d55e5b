import { plainLine } from '../../../shared/text/plain-text';
import { plural } from '../../../shared/text/quantities';
import { describeEntry, describeFiles } from '../../../shared/view/describe-history';
import type { HistoryView } from '../../../shared/view/views';
import { historyOf } from '../../engine/return/history';
import { undoReturn } from '../../engine/return/undo';
import type { Context } from '../context';
import { requireYes } from '../questions';
import { showChanges } from '../show';
import { print, printTable, warn } from '../terminal';

const MOST_LISTED = 25;

export async function undo(context: Context, { to, yes }: { to?: string; yes?: boolean }): Promise<void> {
  let shown = 0;
  const confirm = (warnings: string[]): Promise<void> => {
    warnings.forEach((text) => warn(text));
    shown = warnings.length;
    return requireYes('Undo anyway?', yes, false);
  };
  const result = await undoReturn(context.engine, { cwd: context.cwd, to, confirm });
  result.warnings.slice(shown).forEach((text) => warn(text));
  context.output(result, ({ id, entry, files, canReturnAgain }) => {
    print(['bold', `Put back ${plural(files.length, 'file')}`]);
    showChanges(files.slice(0, MOST_LISTED));
    if (files.length > MOST_LISTED) print(['dim', `  and ${files.length - MOST_LISTED} more (--json lists all)`]);
    if (id && canReturnAgain) print(['dim', `\`lidhop back ${id}\` applies the work again.`]);
    print(['dim', `\`lidhop undo --to ${entry}\` reverses this undo.`]);
  });
}

function showHistory(entries: HistoryView[]): void {
  if (entries.length === 0) return print('No work has come back to this repo in the last 30 days.');
  const hasSeveralRepos = new Set(entries.map(({ repo }) => repo)).size > 1;
  printTable(
    entries.map((entry) => [
      entry.id,
      new Date(entry.at).toLocaleString(),
      describeEntry(entry),
      describeFiles(entry),
      ...(hasSeveralRepos ? [plainLine(entry.repo)] : []),
    ]),
  );
  print(['dim', '`lidhop undo --to ENTRY` reverses that entry and every later one.']);
}

export async function history(context: Context): Promise<void> {
  context.output(await historyOf(context.engine, context.cwd), showHistory);
}
