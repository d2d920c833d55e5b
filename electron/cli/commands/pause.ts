import type { CommandDefinition } from '../command';

export const pause: CommandDefinition = {
  syntax: 'pause [id]',
  description: 'freeze a sandbox’s processes, its meter and its deadline',
  examples: ['pause calm-otter'],
  async run(context, id?: string) {
    const { pauseSandbox } = await import('../../engine');
    context.outputSandbox(await pauseSandbox(context.engine, await context.findSandbox(id)));
  },
};
