import { COMMANDS } from './commands';
import { createProgram } from './program';
import { asksForJson, exitAfter, runCommand } from './run-program';

const args = process.argv.slice(2);
const runWithRawArguments = COMMANDS.find(({ syntax }) => syntax.split(' ')[0] === args[0])?.runWithRawArguments;
const wantsJson = !runWithRawArguments && asksForJson(args);

void exitAfter(() => runWithRawArguments?.(args.slice(1)) ?? runCommand(createProgram(wantsJson), args), wantsJson);
