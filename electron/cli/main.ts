import { CommanderError } from 'commander';
import { LidhopError } from '../../shared/model/errors';
import { COMMANDS } from './commands';
import { createProgram } from './program';
import { flushOutput, printError, printJson } from './terminal';

const args = process.argv.slice(2);
const runWithRawArguments = COMMANDS.find(({ syntax }) => syntax.split(' ')[0] === args[0])?.runWithRawArguments;
// What follows `--` belongs to the command that `exec` runs.
const wantsJson =
  !runWithRawArguments && args.slice(0, args.includes('--') ? args.indexOf('--') : undefined).includes('--json');

async function main(): Promise<void> {
  if (runWithRawArguments) return runWithRawArguments(args.slice(1));
  try {
    await createProgram(wantsJson).parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0) return;
    const message = error.code === 'commander.help' ? 'A command is needed.' : error.message.replace(/^error: /, '');
    throw new LidhopError('usage', message);
  }
}

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on('error', () => process.exit());

void main()
  .catch((error: unknown) => {
    const report = printError(error);
    if (wantsJson) printJson({ error: report });
    process.exitCode = report.code === 'usage' ? 2 : 1;
  })
  .then(flushOutput)
  .then(() => process.exit());
