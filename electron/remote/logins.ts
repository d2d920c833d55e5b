// Whether a host's agents are signed in. A login's file is only ever looked at from outside.
import { join } from 'node:path';
import { AGENT_TITLES, type AgentName, AGENTS } from '../../shared/model/agents';
import { LidhopError } from '../../shared/model/errors';
import { AGENT_DEFINITIONS } from '../agents/registry';
import { lstatIfExists } from '../system/files';
import { loginFolder } from './paths';

export const loginFile = (hostFolder: string, agent: AgentName): string =>
  join(loginFolder(hostFolder, agent), AGENT_DEFINITIONS[agent].login.file);

/** Undefined if the agent is not signed in. */
export async function loginChangedAt(hostFolder: string, agent: AgentName): Promise<number | undefined> {
  const info = await lstatIfExists(loginFile(hostFolder, agent));
  return info?.isFile() ? info.mtimeMs : undefined;
}

export async function signedInAgents(hostFolder: string): Promise<AgentName[]> {
  const times = await Promise.all(AGENTS.map((agent) => loginChangedAt(hostFolder, agent)));
  return AGENTS.filter((_, place) => times[place] !== undefined);
}

/** Returns when the login last changed. */
export async function requireLogin(hostFolder: string, agent: AgentName): Promise<number> {
  const changedAt = await loginChangedAt(hostFolder, agent);
  if (changedAt !== undefined) return changedAt;
  const hint = `Sign in there with \`lidhop login ${agent}\`, or hand off with --auth key.`;
  throw new LidhopError('no_login', `${AGENT_TITLES[agent]} is not signed in to a plan on the host.`, hint);
}
