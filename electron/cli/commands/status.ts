import type { CommandDefinition } from '../command';
import { warn } from '../terminal';

export const status: CommandDefinition = {
  syntax: 'status [id]',
  description: 'show a sandbox’s state, cost and deadline',
  examples: ['status calm-otter'],
  async run(context, id?: string) {
    const { revokeKept, sandboxStatus } = await import('../../engine');
    for (const { note } of await revokeKept(context.engine)) warn(note);
    context.outputSandbox(await sandboxStatus(context.engine, await context.findSandbox(id)));
  },
};
