// `lidhop --help` loads this file, so it imports no library. The schemas are in agent-schemas.ts.
import type { ModelProviderName } from './model-providers';

/** What pure code and the window need to know of an agent. All else is in its definition, in electron/agents/. */
interface AgentSummary {
  title: string;
  defaultProvider: ModelProviderName;
  /** What the vendor calls its subscription, and where its terms are. */
  plan: { title: string; termsUrl: string };
  /** The variable that moves the agent's own folder. */
  homeVariable: string;
  /** Variables that a user may not send along: they would change whose account the agent uses, or Lidhop sets them. */
  reservedVariables: RegExp;
  /** Lower-case paths in a repo that make the agent run code. Their folders count too, since one may be a symlink. */
  pathsThatRunCode: RegExp;
}

/** By the name of the agent's program. After a row is added, the compiler asks for its line in agents/registry.ts. */
const AGENT_SUMMARIES = {
  claude: {
    title: 'Claude Code',
    defaultProvider: 'anthropic',
    plan: { title: 'Claude plan', termsUrl: 'https://code.claude.com/docs/en/legal-and-compliance' },
    homeVariable: 'CLAUDE_CONFIG_DIR',
    reservedVariables:
      /^(?:CLAUDE_(?:CODE_OAUTH\w*|CODE_USE_\w+|(?:SECURESTORAGE_)?CONFIG_DIR)|ANTHROPIC_(?:AUTH_TOKEN|API_KEY|BASE_URL))$/i,
    pathsThatRunCode: /(?:^|\/)\.claude(?:$|\/settings[^/]*\.json$|\/(?:hooks|skills|commands|agents)(?:$|\/))/,
  },
  codex: {
    title: 'Codex',
    defaultProvider: 'openai',
    plan: { title: 'ChatGPT plan', termsUrl: 'https://openai.com/policies/terms-of-use/' },
    homeVariable: 'CODEX_HOME',
    reservedVariables: /^CODEX_(?:API_KEY|ACCESS_TOKEN|HOME)$/i,
    pathsThatRunCode: /(?:^|\/)\.codex(?:$|\/)/,
  },
} satisfies Record<string, AgentSummary>;

export type AgentName = keyof typeof AGENT_SUMMARIES;
export const AGENTS = Object.keys(AGENT_SUMMARIES) as [AgentName, ...AgentName[]];
/** For a new session whose agent the user didn't name. */
export const DEFAULT_AGENT = AGENTS[0];

const summaries = Object.values(AGENT_SUMMARIES);

export const AGENT_TITLES = Object.fromEntries(AGENTS.map((name) => [name, AGENT_SUMMARIES[name].title])) as Record<
  AgentName,
  string
>;
export const AGENT_HOME_VARIABLES = summaries.map(({ homeVariable }) => homeVariable);

export const homeVariableOf = (agent: AgentName): string => AGENT_SUMMARIES[agent].homeVariable;
export const planOf = (agent: AgentName): AgentSummary['plan'] => AGENT_SUMMARIES[agent].plan;

export const isAgentVariable = (name: string): boolean =>
  summaries.some(({ reservedVariables }) => reservedVariables.test(name));

export const makesAgentRunCode = (lowerCasePath: string): boolean =>
  summaries.some(({ pathsThatRunCode }) => pathsThatRunCode.test(lowerCasePath));

/** The agents as alternatives in a sentence, by default under their programs' names. */
export const eitherAgent = (describe: (agent: AgentName) => string = (agent) => agent): string =>
  AGENTS.map((agent) => describe(agent)).join(' or ');

/** The one place that decides which vendor serves a session or a saved key. It is always the agent's default. */
export const providerNameFor = ({ agent }: { agent: AgentName }): ModelProviderName =>
  AGENT_SUMMARIES[agent].defaultProvider;

/** What an agent was allowed to do, in its own terms. Only its definition reads inside. */
export type Permissions = Record<string, unknown>;

/** A forge's token is kept, sent and forgotten together with the agents' keys, under this name. */
export const FORGE_KEY = 'git';
