import type { AgentName } from '../../shared/model/agents';

/** What an agent asks of the network unprompted: updates, telemetry and its vendor's plugin catalogue. */
interface OwnTraffic {
  /** The hosts that its own process calls. */
  hosts: string[];
  /** The command lines of the programs that it starts to call `GITHUB`. */
  commands: RegExp[];
}

export const GITHUB = 'github.com';

/** As seen from both agents, with and without their UIs, in a sandbox that allows nothing. */
export const OWN_TRAFFIC: Record<AgentName, OwnTraffic> = {
  claude: {
    hosts: ['downloads.claude.ai'],
    commands: [
      /[/']anthropics\/claude-plugins-official(?:\.git)?'?$/,
      /ssh -T -o BatchMode=yes -o ConnectTimeout=2 .*git@github\.com$/,
    ],
  },
  codex: {
    hosts: ['chatgpt.com', 'ab.chatgpt.com', 'api.github.com', 'raw.githubusercontent.com'],
    commands: [/\/openai\/plugins(?:\.git)?$/],
  },
};

export const isOwnTrafficHost = (host: string): boolean =>
  host === GITHUB || Object.values(OWN_TRAFFIC).some(({ hosts }) => hosts.includes(host));
