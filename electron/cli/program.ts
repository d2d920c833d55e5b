import { Command } from 'commander';
import { version } from '../../package.json';
import { noop } from '../system/async';
import { addCommand, addExamples } from './command';
import { COMMANDS } from './commands';

export const FIRST_STEPS = ['host add box me@server', 'key set claude', 'auto on', 'handoff', 'back'];

/** The parser for `lidhop`. It throws its errors instead of printing them. */
export function createProgram(wantsJson: boolean): Command {
  const program = new Command('lidhop')
    .description('Close the laptop and your coding agent keeps working.')
    .version(version)
    .showSuggestionAfterError()
    .exitOverride()
    .configureOutput({ outputError: noop })
    .option('--json', 'print one JSON value')
    .enablePositionalOptions();
  for (const definition of COMMANDS) addCommand(program, definition, wantsJson);
  addExamples(program, FIRST_STEPS);
  return program;
}
