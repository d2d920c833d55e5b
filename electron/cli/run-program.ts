import { type Command, CommanderError } from 'commander';
import { LidhopError } from '../../shared/model/errors';
import { flushOutput, printError, printJson } from './terminal';

/** What follows `--` belongs to the command that `exec` runs. */
export const asksForJson = (args: readonly string[]): boolean =>
  args.slice(0, args.includes('--') ? args.indexOf('--') : undefined).includes('--json');

export async function runCommand(program: Command, args: readonly string[]): Promise<void> {
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0) return;
    const message = error.code === 'commander.help' ? 'A command is needed.' : error.message.replace(/^error: /, '');
    throw new LidhopError('usage', message);
  }
}

/** Reports how `work` failed, if it does, and ends the process. */
export async function exitAfter(work: () => Promise<void>, wantsJson: boolean): Promise<never> {
  // A reader that has seen enough, such as `head`, is no failure.
  process.stdout.on('error', () => process.exit());
  try {
    await work();
  } catch (error) {
    const report = printError(error);
    if (wantsJson) printJson({ error: report });
    process.exitCode = report.code === 'usage' ? 2 : 1;
  }
  await flushOutput();
  process.exit();
}
