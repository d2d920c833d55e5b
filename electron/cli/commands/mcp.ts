import { AGENT_TITLES, AGENTS } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { CommandDefinition } from '../command';
import { flag, yesFlag } from '../flags';
import { requireYes } from '../questions';
import { print, printNote, warn } from '../terminal';

const install: CommandDefinition = {
  syntax: 'install',
  description: `register it with ${AGENTS.map((agent) => AGENT_TITLES[agent]).join(' and ')}`,
  async run(context) {
    const { registerMcp } = await import('../../engine');
    const agents = await registerMcp(context.engine);
    const failures = agents.flatMap(({ agent, reason }) => (reason ? `${AGENT_TITLES[agent]}: ${reason}` : []));
    if (failures.length === agents.length)
      throw new LidhopError('install_failed', failures.join(' '), 'Put that right, and run the command again.');
    for (const failure of failures) warn(failure);
    context.output({ agents }, () => {
      for (const { agent, registered } of agents)
        if (registered) print(`${AGENT_TITLES[agent]} has Lidhop’s tools from its next start.`);
    });
  },
};

const allow: CommandDefinition = {
  syntax: 'allow',
  description: 'let agents in this repo hand themselves off',
  flags: [flag('--host <name>', 'to this host, instead of the default one'), yesFlag()],
  async run(context, flags: { host?: string; yes?: boolean }) {
    const { allowSelfHandoff } = await import('../../engine');
    const allowed = await allowSelfHandoff(
      context.engine,
      { cwd: context.cwd, host: flags.host },
      (question, dropsRules) => {
        printNote(question);
        return requireYes('Allow it?', flags.yes, !dropsRules);
      },
    );
    context.output(allowed, ({ repo, host }) => print(`Agents in ${repo} may hand off to ${host}.`));
  },
};

const deny: CommandDefinition = {
  syntax: 'deny',
  description: 'forbid that, until the next `mcp allow`',
  async run(context) {
    const { denySelfHandoff } = await import('../../engine');
    context.output(await denySelfHandoff(context.engine, context.cwd), ({ repo }) =>
      print(`Agents in ${repo} may not hand themselves off. You still can, and automatic handoff is unchanged.`),
    );
  },
};

/** The process that the MCP server starts to carry out a handoff, which ends the server along with its agent. */
const move: CommandDefinition = {
  syntax: 'move',
  description: '',
  isHidden: true,
  isRunByProgram: true,
  async run(context) {
    const { runMover } = await import('../../engine');
    await runMover(context.engine);
  },
};

export const mcp: CommandDefinition = {
  syntax: 'mcp',
  description: 'the MCP server, through which an agent hands itself off',
  subcommands: [install, allow, deny, move],
  examples: ['mcp install', 'mcp allow', 'mcp deny'],
  isRunByProgram: true,
  async run(context) {
    const { serveMcp } = await import('../../mcp/server');
    await serveMcp(context.engine, context.cwd);
  },
};
