import type { AgentName } from '../../shared/model/agents';

/** What an agent asks of the network unprompted: updates, telemetry and its vendor's plugin catalogue. */
interface OwnTraffic {
  /** The hosts that its own process calls. */
  hosts: string[];
  /** It fetches these with git. */
  repos: { host: string; path: string }[];
}

/** As seen from Claude Code 2.1 and Codex, with and without their UIs, in a sandbox that allows nothing. */
export const OWN_TRAFFIC: Record<AgentName, OwnTraffic> = {
  claude: {
    hosts: ['downloads.claude.ai'],
    repos: [{ host: 'github.com', path: 'anthropics/claude-plugins-official' }],
  },
  codex: {
    hosts: ['chatgpt.com', 'ab.chatgpt.com', 'api.github.com', 'raw.githubusercontent.com'],
    repos: [{ host: 'github.com', path: 'openai/plugins' }],
  },
};

export const isOwnTrafficHost = (host: string): boolean =>
  Object.values(OWN_TRAFFIC).some(
    ({ hosts, repos }) => hosts.includes(host) || repos.some((repo) => repo.host === host),
  );
