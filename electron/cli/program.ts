import type { Command } from 'commander';
import { COMMANDS } from './commands';
import { addExamples, programOf } from './definition';

export const FIRST_STEPS = ['init', 'handoff', 'back'];

/** The parser for `lidhop` on the laptop. */
export function createProgram(wantsJson: boolean): Command {
  const program = programOf(COMMANDS, async (command, { isRunByProgram }, work) => {
    const { Context } = await import('./context');
    const context = new Context(wantsJson, command.opts().acceptHostKey === true);
    if (!isRunByProgram) await context.prepareForUser();
    await context.run(command.name(), () => work(context));
  });
  program.commandsGroup('Set up:').helpCommand(true);
  // Each command's own --help has its flags.
  program.configureHelp({ subcommandTerm: (command) => command.name() });
  addExamples(program, FIRST_STEPS);
  return program.description('Close the laptop and your coding agent keeps working.');
}
