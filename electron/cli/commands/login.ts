import { PassThrough } from 'node:stream';
import { AGENT_TITLES, type AgentName, AGENTS, planOf } from '../../../shared/model/agents';
import { colouredText } from '../../../shared/text/plain-text';
import type { CommandDefinition } from '../command';
import { flag } from '../flags';
import { askYesNo, canAsk } from '../questions';
import { print, printNote, warn } from '../terminal';

const hostFlag = (): ReturnType<typeof flag> => flag('--host <name>', 'in place of the default host');

async function parseAgent(typed: string): Promise<AgentName> {
  return (await import('../../../shared/model/terms')).parseChoice(AGENTS, 'known agent', typed);
}

/** Standard input is read only once the agent waits for it, and can be asked a question afterwards. */
function typedInput(signal: AbortSignal): AsyncIterable<Buffer> {
  return {
    async *[Symbol.asyncIterator]() {
      const typed = new PassThrough();
      signal.addEventListener('abort', () => process.stdin.unpipe(typed.end()));
      yield* process.stdin.pipe(typed);
    },
  };
}

export const login: CommandDefinition = {
  syntax: 'login <agent> [args...]',
  description: 'sign in to your plan on your own host, with the agent’s own sign-in; what follows -- is passed to that',
  flags: [hostFlag(), flag('--default', 'have that host’s handoffs use the plan from now on')],
  examples: ['login claude --host box --default', 'login codex'],
  async run(context, typedAgent: string, args: string[], flags: { host?: string; default?: boolean }) {
    const { editHost, signIn } = await import('../../engine');
    const { LOCAL } = await import('../../../shared/model/host');
    const agent = await parseAgent(typedAgent);
    const { title, termsUrl } = planOf(agent);
    const over = new AbortController();
    const signedIn = await signIn(context.engine, {
      agent,
      args,
      host: flags.host,
      typed: typedInput(over.signal),
      onText: (text) => process.stderr.write(colouredText(text)),
      onStart(host) {
        printNote(`This is ${AGENT_TITLES[agent]}’s own sign-in, running on ${host}. The login stays there.`);
        warn(`Code in a sandbox that runs on your ${title} can read it. The vendor’s terms: ${termsUrl}`);
      },
    }).finally(() => over.abort());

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
