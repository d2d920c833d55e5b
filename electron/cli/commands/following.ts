// The commands for a terminal that follows its session to the sandbox and home again.
import { AGENT_TITLES, AGENTS } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { shellInitLine, SHELLS } from '../../system/shell-profile';
import type { CommandDefinition } from '../command';
import { flag } from '../flags';
import { print } from '../terminal';

const agentCommands = AGENTS.map((agent): CommandDefinition => ({
  syntax: `${agent} [args...]`,
  description: `run ${AGENT_TITLES[agent]} in a terminal that follows its session; every argument is the agent’s`,
  examples: [agent],
  async runWithRawArguments(args) {
    const { runInFollowingTerminal } = await import('../follow/following-terminal');
    process.exitCode = await runInFollowingTerminal(agent, args);
  },
}));

const follow: CommandDefinition = {
  syntax: 'follow [id]',
  description: 'watch a session that has moved, bring it home when it has finished, and reopen it here',
  flags: [flag('--session <id>', 'which of several sessions: its id, or its agent')],
  examples: ['follow', 'follow calm-otter --session codex'],
  async run(context, id: string | undefined, { session }: { session?: string }) {
    const { chooseSessionToFollow } = await import('../../engine');
    const { followAndReopen, hasTerminal } = await import('../follow/following-terminal');
    if (!hasTerminal() || context.wantsJson)
      throw new LidhopError(
        'usage',
        'Following needs a terminal.',
        'In a script, use `lidhop wait` and `lidhop back`.',
      );
    const { followed, root } = await chooseSessionToFollow(context.engine, { id, cwd: context.cwd }, session);
    await context.releaseHosts();
    process.exitCode = await followAndReopen(context.engine, followed, root);
  },
};

// With Lidhop uninstalled, the functions run the agents themselves. `function` keeps an alias of that name from being
// expanded here, and such an alias then leads to the function.
const posixFunction = (agent: string): string =>
  `function ${agent} { if command -v lidhop >/dev/null; then lidhop ${agent} "$@"; else command ${agent} "$@"; fi; }`;
const SHELL_FUNCTIONS = {
  bash: posixFunction,
  zsh: posixFunction,
  fish: (agent: string): string =>
    `function ${agent}; if type -q lidhop; lidhop ${agent} $argv; else; command ${agent} $argv; end; end`,
};

const shellInit: CommandDefinition = {
  syntax: 'shell-init <shell>',
  description: `print functions for bash, zsh or fish that make plain ${AGENTS.join(' and ')} follow their sessions`,
  examples: ['shell-init zsh'],
  isRunByProgram: true,
  async run(context, typed: string) {
    const { parseChoice } = await import('../../../shared/model/terms');
    const shell = parseChoice(SHELLS, 'shell that Lidhop knows', typed);
    const script = AGENTS.map((agent) => SHELL_FUNCTIONS[shell](agent)).join('\n');
    context.output({ script }, () => print(script));
    if (process.stdout.isTTY && !context.wantsJson) print(['dim', `# Add this line to ${shellInitLine(shell)}`]);
  },
};

export const FOLLOWING_COMMANDS: CommandDefinition[] = [...agentCommands, follow, shellInit];
