import { LidhopError } from '../../../shared/model/errors';
import { execIn } from '../../engine/sandboxes/access';
import type { Context } from '../context';
import { commandAfterDashes, CommandOutput } from '../sandbox-command';

export async function exec(context: Context, words: string[]): Promise<void> {
  const { command, before } = commandAfterDashes(words);
  if (command.length === 0 || before.length > 1)
    throw new LidhopError('usage', 'The command goes after --.', 'For example: lidhop exec -- git status');

  const output = new CommandOutput(context.wantsJson);
  const input = process.stdin.isTTY ? [] : process.stdin;
  const exitCode = await execIn(await context.sandbox(before[0]), command, input, output.write);
  context.output({ exitCode, ...output.texts }, () => undefined);
  process.exitCode = exitCode;
}
