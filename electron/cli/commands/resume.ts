import type { CommandDefinition } from '../command';

export const resume: CommandDefinition = {
  syntax: 'resume [id]',
  description: 'thaw a paused sandbox, or continue in a stopped one',
  examples: ['resume calm-otter'],
  async run(context, id?: string) {
    const { resumeSandbox } = await import('../../engine');
    context.outputSandbox(await resumeSandbox(context.engine, await context.findSandbox(id)));
  },
};
