import type { SandboxCommand } from '../sandbox-command';

export const stop: SandboxCommand = {
  syntax: 'stop [id]',
  description: 'end the agent and stop the sandbox, keeping its files',
  examples: ['stop calm-otter'],
  async run(context, id?: string) {
    const sandbox = await context.sandbox(id);
    context.outputSandbox(await sandbox.viewAfter(sandbox.link.call('stop', { id: sandbox.link.id })));
  },
};
