import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { AGENT_TITLES, type AgentName } from '../../shared/model/agents';
import { LidhopError } from '../../shared/model/errors';
import { relativeInside } from '../system/files';
import { searchPath } from '../system/program-path';
import { findProgram, outputOf } from '../system/run';
import { agentsFolder } from './paths';

const nodeFolder = dirname(process.execPath);

/** The agents' launchers ask for `node`, which an SSH command's PATH may lack. */
export const pathWithNode = (): string => [...searchPath(), nodeFolder].join(delimiter);

/** Leads to the version that `host setup` last installed. Earlier releases look for it here too. */
export const agentLink = (hostFolder: string, agent: AgentName): string =>
  join(agentsFolder(hostFolder), 'node_modules', '.bin', agent);

/** An SSH command gets no login profile, so the usual places in the user's home are searched as well. */
export async function findAgent(hostFolder: string, agent: AgentName): Promise<string | undefined> {
  const inHome = ['.local/bin', '.npm-global/bin', '.bun/bin'].map((folder) => join(homedir(), folder));
  const withNode = relativeInside(homedir(), nodeFolder) === null ? [] : [nodeFolder];
  const program = await findProgram(agent, [
    dirname(agentLink(hostFolder, agent)),
    ...searchPath(),
    ...inHome,
    ...withNode,
  ]);
  return program && realpath(program);
}

export async function requireAgent(hostFolder: string, agent: AgentName): Promise<string> {
  const program = await findAgent(hostFolder, agent);
  if (!program) throw new LidhopError('agent_missing', `${AGENT_TITLES[agent]} is not installed on the host.`);
  return program;
}

/** What the program prints for --version. It gets a temporary home, so that it writes nothing into the user's. */
export async function askAgentVersion(hostFolder: string, program: string): Promise<string | undefined> {
  const home = await mkdtemp(join(hostFolder, 'probe-'));
  const version = await outputOf(program, ['--version'], { env: { PATH: pathWithNode(), HOME: home } });
  await rm(home, { recursive: true, force: true });
  return version;
}

export const versionNumberIn = (text: string): string | undefined => /\d+\.\d+\.\d+/.exec(text)?.[0];
