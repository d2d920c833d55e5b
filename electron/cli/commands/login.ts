import { AGENT_TITLES, type AgentName, AGENTS } from '../../../shared/model/agents';
import type { CommandDefinition } from '../command';
import { flag } from '../flags';
import { askYesNo, canAsk } from '../questions';
import { print } from '../terminal';

const hostFlag = (): ReturnType<typeof flag> => flag('--host <name>', 'in place of the default host');

async function parseAgent(typed: string): Promise<AgentName> {
  return (await import('../../../shared/model/terms')).parseChoice(AGENTS, 'known agent', typed);
}

export const login: CommandDefinition = {
  syntax: 'login <agent> [args...]',
  description: 'sign in to your plan on your own host, with the agent’s own sign-in; what follows -- is passed to that',
  flags: [hostFlag(), flag('--default', 'have that host’s handoffs use the plan from now on')],
  examples: ['login claude --host box --default', 'login codex'],
  async run(context, typedAgent: string, args: string[], flags: { host?: string; default?: boolean }) {
    const { editHost } = await import('../../engine');
    const { signInHere } = await import('../sign-in');
    const { LOCAL } = await import('../../../shared/model/host');
    const agent = await parseAgent(typedAgent);
    const signedIn = await signInHere(context.engine, { agent, args, host: flags.host });
    const { host } = signedIn;
    const mayBeDefault = !signedIn.isDefault && host !== LOCAL;
    const question = `Use your plan for handoffs to ${host} from now on, in place of an API key?`;
    const becomesDefault = mayBeDefault && (flags.default ?? (canAsk() && (await askYesNo(question, true))));
    if (becomesDefault) await editHost(context.engine, host, { auth: 'login' });
    const isDefault = signedIn.isDefault || becomesDefault;
    context.output({ agent, host, isDefault }, () => {
      print(
        `${AGENT_TITLES[agent]} is signed in on ${host}. ${isDefault ? 'Handoffs there use your plan.' : 'Hand off with --auth login to use your plan.'}`,
      );
      print(['dim', 'A repo with automatic handoff on changes only with `lidhop auto on --auth login`.']);
    });
  },
};

export const logout: CommandDefinition = {
  syntax: 'logout [agent]',
  description: 'sign an agent, or each, out of your plan on a host',
  flags: [hostFlag(), flag('--force', 'even while a sandbox is working on that login')],
  examples: ['logout claude --host box'],
  async run(context, typedAgent: string | undefined, { host, force }: { host?: string; force?: boolean }) {
    const { signOut } = await import('../../engine');
    const agent = typedAgent === undefined ? undefined : await parseAgent(typedAgent);
    const result = await signOut(context.engine, { agent, host, force });
    const titles = result.agents.map((name) => AGENT_TITLES[name]).join(' and ');
    context.output(result, () =>
      print(titles ? `Signed ${titles} out on ${result.host}.` : `There was no login on ${result.host}.`),
    );
  },
};
