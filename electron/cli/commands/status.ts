import type { SandboxCommand } from '../sandbox-command';

export const status: SandboxCommand = {
  syntax: 'status [id]',
  description: 'show a sandbox’s state, cost and deadline',
  examples: ['status calm-otter'],
  async run(context, id?: string) {
    context.outputSandbox(await (await context.sandbox(id)).status());
  },
};
