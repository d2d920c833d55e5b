import { LidhopError } from '../../../shared/model/errors';
import type { CommandDefinition } from '../command';
import { commandAfterDashes, CommandOutput } from '../command-output';

export const exec: CommandDefinition = {
  syntax: 'exec [args...]',
  usage: '[id] -- <command...>',
  description: 'run a command in the sandbox’s repo folder',
  examples: ['exec -- npm test'],
  async run(context, words: string[]) {
    const { execIn } = await import('../../engine');
    const { command, before } = commandAfterDashes(words);
    if (command.length === 0 || before.length > 1)
      throw new LidhopError('usage', 'The command goes after --.', 'For example: lidhop exec -- git status');

    const output = new CommandOutput(context.wantsJson);
    const input = process.stdin.isTTY ? [] : process.stdin;
    const exitCode = await execIn(await context.findSandbox(before[0]), command, input, output.write);
    context.output({ exitCode, ...output.texts });
    process.exitCode = exitCode;
  },
};
