import { plainLine } from '../../../shared/text/plain-text';
import { describeEntry, describeFiles } from '../../../shared/view/describe-history';
import type { HistoryView } from '../../../shared/view/return-views';
import type { CommandDefinition } from '../command';
import { print, printTable } from '../terminal';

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

export const history: CommandDefinition = {
  syntax: 'history',
  description: 'list this repo’s returns and undos of the last 30 days',
  examples: ['history'],
  async run(context) {
    const { historyOf } = await import('../../engine');
    context.output(await historyOf(context.engine, context.cwd), showHistory);
  },
};
