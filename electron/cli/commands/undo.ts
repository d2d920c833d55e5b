import { plural } from '../../../shared/text/quantities';
import type { UndoResult } from '../../../shared/view/return-views';
import type { CommandDefinition } from '../command';
import { flag, yesFlag } from '../flags';
import { requireYes } from '../questions';
import { showChanges } from '../show/lists';
import { print, warn } from '../terminal';

const MOST_LISTED = 25;

function showUndo({ id, entry, files, canReturnAgain }: UndoResult): void {
  print(['bold', `Put back ${plural(files.length, 'file')}`]);
  showChanges(files.slice(0, MOST_LISTED));
  if (files.length > MOST_LISTED) print(['dim', `  and ${files.length - MOST_LISTED} more (--json lists all)`]);
  if (id && canReturnAgain) print(['dim', `\`lidhop back ${id}\` applies the work again.`]);
  print(['dim', `\`lidhop undo --to ${entry}\` reverses this undo.`]);
}

export const undo: CommandDefinition = {
  syntax: 'undo',
  description: 'put the repo back as it was before the last return',
  flags: [flag('--to <entry>', 'as it was before this entry of `lidhop history`'), yesFlag()],
  examples: ['undo', 'undo --to 3f9c01ab'],
  async run(context, { to, yes }: { to?: string; yes?: boolean }) {
    const { undoReturn } = await import('../../engine');
    let warningsShown = 0;
    const confirm = (warnings: string[]): Promise<void> => {
      for (const warning of warnings) warn(warning);
      warningsShown = warnings.length;
      return requireYes('Undo anyway?', yes, false);
    };
    const result = await undoReturn(context.engine, { cwd: context.cwd, to, confirm });
    for (const warning of result.warnings.slice(warningsShown)) warn(warning);
    context.output(result, showUndo);
  },
};
