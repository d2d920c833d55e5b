import { type AgentName, AGENTS } from '../../../shared/model/agents';
import { reportOf } from '../../../shared/model/errors';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { launcherFile, writeLauncher } from '../../system/launcher';
import { findProgram } from '../../system/run';
import type { Engine } from '../engine';

export interface McpRegistration {
  agent: AgentName;
  registered: boolean;
  /** Why not. */
  reason: string | null;
}

/** The entries name the launcher, so they outlive an upgrade or a move. */
export async function registerMcp({ home }: Engine): Promise<McpRegistration[]> {
  await writeLauncher(home);
  const command = [...(process.platform === 'win32' ? ['cmd', '/c'] : []), launcherFile(home), 'mcp'];
  const register = async (agent: AgentName): Promise<string | null> => {
    if (!(await findProgram(agent))) return 'It is not on the PATH here.';
    return AGENT_DEFINITIONS[agent].setMcpServer({ command, env: { LIDHOP_HOME: home } }).then(
      () => null,
      (error: unknown) => reportOf(error).message,
    );
  };
  const reasons = await Promise.all(AGENTS.map(register));
  return AGENTS.map((agent, position) => ({
    agent,
    registered: !reasons[position],
    reason: reasons[position] ?? null,
  }));
}

export async function unregisterMcp(): Promise<void> {
  for (const agent of AGENTS) await AGENT_DEFINITIONS[agent].setMcpServer(null);
}
