import { type Command, Option } from 'commander';
import { LidhopError } from '../../shared/model/errors';

// Values stay text here, and are checked by the command. That keeps the parsers' libraries out of `--help` and `--version`.

export const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function promptText(text: string): string {
  if (text.trim() === '')
    throw new LidhopError('usage', 'The prompt is empty.', 'Give the instruction after --prompt.');
  return text;
}

export interface HandoffFlags {
  agent?: string;
  session?: string;
  prompt?: string;
  host?: string;
  size?: string;
  deadline?: string;
  idle?: string;
  budget?: string;
  network?: string;
  allow?: string[];
  includeEnv?: boolean;
  include?: string[];
  env?: string[];
  trustRepo?: boolean;
  dryRun?: boolean;
  yes?: boolean;
}

export function withHandoffFlags(command: Command, deadline = '1h'): Command {
  return command
    .option('--host <name>', 'where to run, instead of the default host')
    .option('--size <size>', 'micro, small (default), medium, large or xl')
    .option('--deadline <duration>', `stop after this long (default ${deadline})`)
    .option('--idle <duration>', 'stop this long after the agent finishes (default 5m)')
    .option('--budget <usd>', 'cap on compute plus tokens, or "none" (default 10)')
    .option('--network <policy>', 'open (default), allowlist or none')
    .option('--allow <host[:port]>', 'let the sandbox reach this, or @registries; repeats', repeatable)
    .option('--include-env', 'send .env files too')
    .option('--include <path>', 'send a file or folder that would stay behind; repeats', repeatable)
    .option('--env <name>', 'pass this variable in; repeats', repeatable)
    .option('--trust-repo', 'grant what the repo’s .lidhop.json asks for')
    .option('--dry-run', 'show what would happen, and change nothing')
    .option('-y, --yes', 'don’t ask');
}

export function withHostFlags(command: Command): Command {
  return command
    .option('--identity <file>', 'the SSH key to log in with')
    .option('--accept-host-key', 'trust an unknown host key without asking')
    .option('--rate <usd>', 'what an hour of a running sandbox costs (default 0)')
    .option('--isolation <kind>', 'bubblewrap (default), container or none; with container, "local" is this machine')
    .option('--image <ref>', 'what a container or a VM starts from')
    .option('--provider <name>', 'docker-cloud or e2b, in place of a destination; neither has been run live')
    .option('--keep-keys', 'keep a working agent’s key on the host, so that it resumes at boot with the laptop off');
}

export interface ReturnFlags {
  merge?: boolean;
  theirs?: boolean;
  commits?: boolean;
  keep?: boolean;
  resume?: boolean;
  offline?: boolean;
  dryRun?: boolean;
  yes?: boolean;
}

export const RETURN_ONLY = ['merge', 'theirs', 'commits', 'keep', 'resume', 'offline'] as const;

export function returnOptions(): Option[] {
  return [
    new Option('--merge', 'merge three ways with local changes').conflicts('theirs'),
    new Option('--theirs', 'take the sandbox’s side of every file that it changed'),
    new Option('--commits', 'keep the agent’s commits as commits'),
    new Option('--keep', 'leave the sandbox up, with its agent ended'),
    new Option('--resume', 'reopen the agent here afterwards').conflicts(['json', 'dryRun']),
    new Option('--offline', 'take the last checkpoint that reached this computer'),
  ];
}
