import { Option } from 'commander';
import { eitherAgent } from '../../shared/model/agents';
import { LidhopError } from '../../shared/model/errors';

// The flags that several commands share. Values stay text here, and the command checks them, because the parsers need
// zod, which would slow `--help` down.

export const flag = (syntax: string, description?: string): Option => new Option(syntax, description);

export const repeatableFlag = (syntax: string, description: string): Option =>
  flag(syntax, `${description}; repeats`).argParser((value, earlier: string[] = []) => [...earlier, value]);

function requirePromptText(text: string): string {
  if (text.trim() === '')
    throw new LidhopError('usage', 'The prompt is empty.', 'Give the instruction after --prompt.');
  return text;
}

export const promptFlag = (description: string): Option =>
  flag('--prompt <text>', description).argParser(requirePromptText);

export const yesFlag = (description = 'don’t ask'): Option => flag('-y, --yes', description);

export const sessionFlags = (): Option[] => [
  flag('--agent <name>', `only this agent’s sessions: ${eitherAgent()}`),
  flag('--session <id>', 'only this session, or the one whose id starts like this'),
];

export interface HandoffFlags {
  agent?: string;
  session?: string;
  prompt?: string;
  host?: string;
  size?: string;
  deadline?: string;
  idle?: string;
  patience?: string;
  budget?: string;
  auth?: string;
  network?: string;
  allow?: string[];
  includeEnv?: boolean;
  include?: string[];
  env?: string[];
  push?: string[];
  trustRepo?: boolean;
  dryRun?: boolean;
  yes?: boolean;
}

export const handoffFlags = (defaultDeadline = '1h'): Option[] => [
  flag('--host <name>', 'where to run, instead of the default host'),
  flag('--size <size>', 'micro, small (default), medium, large or xl'),
  flag('--deadline <duration>', `stop after this long (default ${defaultDeadline})`),
  flag('--idle <duration>', 'stop this long after the agent finishes (default 5m)'),
  flag('--patience <duration>', 'how long a choice waits for you, or "forever" (default 15m)'),
  flag('--budget <usd>', 'cap on compute plus tokens, or "none" (default 10)'),
  flag('--auth <who>', 'who pays: key, or login for your plan (default: the host’s, which is key at first)'),
  flag('--network <policy>', 'open (default), allowlist or none'),
  repeatableFlag('--allow <host[:port]>', 'let the sandbox reach this, or @registries'),
  flag('--include-env', 'send .env files too'),
  repeatableFlag('--include <path>', 'send a file or folder that would stay behind'),
  repeatableFlag('--env <name>', 'pass this variable in'),
  repeatableFlag('--push <pattern>', 'let the agent push these branches to origin, or "none"'),
  flag('--trust-repo', 'grant what the repo’s .lidhop.json asks for'),
  flag('--dry-run', 'show what would happen, and change nothing'),
  yesFlag(),
];
