import type { CommandDefinition } from '../command';
import { yesFlag } from '../flags';
import { requireYes } from '../questions';
import { print } from '../terminal';

export const uninstall: CommandDefinition = {
  syntax: 'uninstall',
  description: 'remove the hooks, MCP entries, keys and this computer’s sandboxes',
  flags: [yesFlag()],
  examples: ['uninstall'],
  async run(context, flags: { yes?: boolean }) {
    const { requireCanUninstall, uninstall: removeEverything } = await import('../../engine');
    await requireCanUninstall(context.engine);
    await requireYes('Remove Lidhop’s hooks, MCP entries and keys, and this computer’s sandboxes?', flags.yes, false);
    context.output(await removeEverything(context.engine), ({ kept: dataFolder }) => {
      print('Removed. You can now delete the app, or run `npm uninstall -g lidhop`.');
      print(`${dataFolder} still has your settings and undo points. Delete it if you don’t need them.`);
    });
  },
};
