import { Command, type Option } from 'commander';
import { version } from '../../package.json';
import { noop } from '../system/async';

/**
 * What a file in commands/ exports, for the list in commands/index.ts.
 *
 * Every run loads every definition, even `--help`. So a command's file loads the engine, and anything else that needs
 * zod, with `await import()` inside `run`. A test checks that.
 */
export interface Definition<Context> {
  /** The name and the arguments, in commander's syntax: `back [id]`. */
  syntax: string;
  description: string;
  /** The heading that `--help` lists it under. */
  group?: string;
  /** Replaces the usage line that `--help` would make from `syntax`. */
  usage?: string;
  flags?: Option[];
  /** Shown by `--help`, without the leading `lidhop`. A test checks that each one parses. */
  examples?: string[];
  subcommands?: Definition<Context>[];
  isHidden?: boolean;
  /** An agent or a shell runs it, so no user reads its standard error. */
  isRunByProgram?: boolean;
  /** Gets one value for each argument in `syntax`, and then the flags. A mere group of subcommands has none. */
  run?: (context: Context, ...args: never[]) => Promise<void>;
  /** In place of `run`, for a command whose arguments are all another program's, even `--help` and `--json`. */
  runWithRawArguments?: (args: string[]) => Promise<void>;
}

export function addExamples(command: Command, examples: string[]): void {
  command.addHelpText('after', `\nExamples:\n${examples.map((example) => `  lidhop ${example}`).join('\n')}`);
}

/** Makes a command's context, and runs the command in it. */
export type Runner<Context> = (
  command: Command,
  definition: Definition<Context>,
  work: (context: Context) => Promise<void>,
) => Promise<void>;

function addCommand<Context>(parent: Command, definition: Definition<Context>, runner: Runner<Context>): void {
  const { syntax, description, usage, flags = [], examples, subcommands = [], run } = definition;
  const command = parent.command(syntax, { hidden: definition.isHidden }).description(description);
  if (definition.group) command.helpGroup(`${definition.group}:`);
  if (usage) command.usage(usage);
  if (run)
    command
      .option('--json', 'print one JSON value')
      .action((...args: unknown[]) => runner(command, definition, (context) => run(context, ...(args as never[]))));
  for (const flag of flags) command.addOption(flag);
  for (const subcommand of subcommands) addCommand(command, subcommand, runner);
  if (examples) addExamples(command, examples);
}

/** The parser for these commands. It throws its errors instead of printing them. */
export function programOf<Context>(definitions: readonly Definition<Context>[], runner: Runner<Context>): Command {
  const program = new Command('lidhop')
    .version(version)
    .showSuggestionAfterError()
    .exitOverride()
    .configureOutput({ outputError: noop })
    .option('--json', 'print one JSON value')
    .enablePositionalOptions();
  for (const definition of definitions) addCommand(program, definition, runner);
  return program;
}
