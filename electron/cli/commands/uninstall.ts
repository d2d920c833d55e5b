import { requireCanUninstall, uninstall as removeAll } from '../../engine/setup/uninstall';
import type { Context } from '../context';
import { requireYes } from '../questions';
import { print } from '../terminal';

export async function uninstall(context: Context, flags: { yes?: boolean }): Promise<void> {
  await requireCanUninstall(context.engine);
  await requireYes('Remove Lidhop’s hooks, MCP entries and keys, and this computer’s sandboxes?', flags.yes, false);
  context.output(await removeAll(context.engine), ({ kept }) => {
    print('Removed. You can now delete the app, or run `npm uninstall -g lidhop`.');
    print(`${kept} still has your settings and undo points. Delete it if you don’t need them.`);
  });
}
