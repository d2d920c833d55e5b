// Tells an agent's own update and telemetry calls from a command's calls to the same host, by the process that made them.
import type { Socket } from 'node:net';
import { basename } from 'node:path';
import { AGENTS } from '../../../shared/model/agents';
import type { Layout } from '../../../shared/protocol/keeper-calls';
import { GITHUB, isOwnTrafficHost, OWN_TRAFFIC } from '../../agents/own-traffic';
import { connectorFrom } from '../../system/listening';
import { readProcFile } from '../../system/processes';

export function isOwnCommand(command: string[], host: string, agents: Layout['agents']): boolean {
  const [program = ''] = command;
  return AGENTS.some((agent) => {
    const installed = agents[agent];
    if (!installed) return false;
    const { hosts, commands } = OWN_TRAFFIC[agent];
    const isAgent = program === installed.program || basename(program, '.exe') === agent;
    return isAgent ? hosts.includes(host) : host === GITHUB && commands.some((own) => own.test(command.join(' ')));
  });
}

export async function isOwnCall({ remotePort }: Socket, host: string, agents: Layout['agents']): Promise<boolean> {
  const pid = remotePort && isOwnTrafficHost(host) && (await connectorFrom(remotePort));
  const command = pid && (await readProcFile(pid, 'cmdline'));
  return command ? isOwnCommand(command.split('\0').filter(Boolean), host, agents) : false;
}
