import type { CommandDefinition } from '../command';
import { progress } from '../terminal';

export const wait: CommandDefinition = {
  syntax: 'wait [id]',
  description: 'block until the agent is no longer working',
  examples: ['wait --json'],
  async run(context, id?: string) {
    const { waitForAgent } = await import('../../engine');
    context.outputSandbox(await waitForAgent(context.engine, await context.findSandbox(id), progress));
  },
};
