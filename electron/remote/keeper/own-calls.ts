// Tells an agent's own update and telemetry calls from a command's calls to the same host, by the process that made them.
import type { Socket } from 'node:net';
import { basename } from 'node:path';
import { AGENTS } from '../../../shared/model/agents';
import type { Layout } from '../../../shared/protocol/keeper-calls';
import { isOwnTrafficHost, OWN_TRAFFIC } from '../../agents/own-traffic';
import { connectorFrom } from '../../system/listening';
import { readProcFile } from '../../system/processes';

export function isOwnCommand([program = '', ...args]: string[], host: string, agents: Layout['agents']): boolean {
  return AGENTS.some((agent) => {
    if (!agents[agent]) return false;
    const { hosts, repos } = OWN_TRAFFIC[agent];
    if (program === agents[agent].program || basename(program).replace(/\.exe$/, '') === agent)
      return hosts.includes(host);
    // The last argument of git's helper is the URL, and that of ssh a command with the quoted path.
    const fetched = args.at(-1)?.replace(/(?:\.git)?\/?'?$/, '');
    return repos.some((repo) => repo.host === host && fetched?.endsWith(repo.path));
  });
}

export async function isOwnCall({ remotePort }: Socket, host: string, agents: Layout['agents']): Promise<boolean> {
  const pid = remotePort && isOwnTrafficHost(host) && (await connectorFrom(remotePort));
  const command = pid && (await readProcFile(pid, 'cmdline'));
  return command ? isOwnCommand(command.split('\0').filter(Boolean), host, agents) : false;
}
