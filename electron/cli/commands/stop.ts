import type { CommandDefinition } from '../command';

export const stop: CommandDefinition = {
  syntax: 'stop [id]',
  description: 'end the agent and stop the sandbox, keeping its files',
  examples: ['stop calm-otter'],
  async run(context, id?: string) {
    const { stopSandbox } = await import('../../engine');
    context.outputSandbox(await stopSandbox(context.engine, await context.findSandbox(id)));
  },
};
