import { plural } from '../../../shared/quantities';
import { undoReturn } from '../../engine/return/undo';
import type { Context } from '../context';
import { requireYes } from '../questions';
import { showChanges } from '../show';
import { print, warn } from '../terminal';

export async function undo(context: Context, { yes }: { yes?: boolean }): Promise<void> {
  let shown = 0;
  const result = await undoReturn(context.engine, context.cwd, (warnings) => {
    warnings.forEach((text) => warn(text));
    shown = warnings.length;
    return requireYes('Undo anyway?', yes, false);
  });
  result.warnings.slice(shown).forEach((text) => warn(text));
  context.output(result, ({ id, files }) => {
    print(['bold', `Put back ${plural(files.length, 'file')}`]);
    showChanges(files);
    if (id) print(['dim', `\`lidhop back ${id}\` applies the work again.`]);
  });
}
