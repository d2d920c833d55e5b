import type { CommandDefinition } from '../command';
import { flag } from '../flags';
import { print } from '../terminal';

export const rm: CommandDefinition = {
  syntax: 'rm [id]',
  description: 'remove a sandbox whose work has come home',
  flags: [flag('--force', 'even if it has not')],
  examples: ['rm calm-otter'],
  async run(context, id: string | undefined, { force = false }: { force?: boolean }) {
    const { removeSandbox } = await import('../../engine');
    const sandbox = await context.findSandbox(id, { prefersOwn: true });
    await removeSandbox(context.engine, sandbox, force);
    context.output({ id: sandbox.record.id, removed: true }, () => print(`Removed ${sandbox.record.id}.`));
  },
};
