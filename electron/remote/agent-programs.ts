import { realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { AGENT_TITLES, type AgentName } from '../../shared/model/agents';
import { LidhopError } from '../../shared/model/errors';
import { AGENT_DEFINITIONS } from '../agents/registry';
import { exists, makePrivateFolder, relativeInside } from '../system/files';
import { findProgram, run, searchPath } from '../system/run';
import type { Exchange } from '../wire/peer';
import { agentsFolder } from './paths';

const nodeFolder = dirname(process.execPath);

/** The agents' launchers ask for `node`, which an SSH command's PATH may lack. */
export const pathWithNode = (): string => [...searchPath(), nodeFolder].join(delimiter);

/** An SSH command gets no login profile, so the usual places in the user's home are searched as well. */
export async function findAgent(hostFolder: string, agent: AgentName): Promise<string | undefined> {
  const inHome = ['.local/bin', '.npm-global/bin', '.bun/bin'].map((folder) => join(homedir(), folder));
  const withNode = relativeInside(homedir(), nodeFolder) === null ? [] : [nodeFolder];
  const program = await findProgram(agent, [
    join(agentsFolder(hostFolder), 'node_modules', '.bin'),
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

export async function installAgents(
  hostFolder: string,
  versions: Partial<Record<AgentName, string>>,
  { write }: Exchange,
): Promise<void> {
  const npm = await findProgram('npm', [nodeFolder, ...searchPath()]);
  if (!npm)
    throw new LidhopError(
      'host_missing_tool',
      'npm is not installed on the host.',
      'Install it (Debian: sudo apt-get install npm).',
    );
  const cwd = agentsFolder(hostFolder);
  await makePrivateFolder(cwd);
  const step = async (program: string, args: string[]): Promise<void> => {
    const { code, stdout, stderr } = await run(program, args, { cwd, env: { ...process.env, PATH: pathWithNode() } });
    if (code !== 0)
      throw new LidhopError('install_failed', `Installing the agents failed: ${stderr.trim().slice(-1500)}`);
    await write(stdout);
  };
  const packages = Object.entries(versions).map(
    ([agent, version]) => `${AGENT_DEFINITIONS[agent as AgentName].npmPackage.name}@${version}`,
  );
  await step(npm, [
    'install',
    '--prefix',
    cwd,
    '--no-audit',
    '--no-fund',
    '--ignore-scripts',
    '--save-exact',
    ...packages,
  ]);
  // Only the install scripts that an agent is known to need are run.
  for (const { npmPackage } of Object.values(AGENT_DEFINITIONS)) {
    if (npmPackage.installScript === undefined) continue;
    const script = join(cwd, 'node_modules', npmPackage.name, npmPackage.installScript);
    if (await exists(script)) await step(process.execPath, [script]);
  }
}
