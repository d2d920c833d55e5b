import type { AgentName } from '../../../shared/model/agents';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { installScript, isOlderVersion } from '../../../shared/rules/provisioning';
import { MINUTE } from '../../../shared/text/quantities';
import { logIgnored } from '../../system/debug-log';
import { findProgram, run } from '../../system/run';
import { requireIsolationAndTools, requireWorkingAgent } from './checks';
import { installAgents } from './install-agents';

const INSTALL_MS = 10 * MINUTE;

async function installMissing(names: string[]): Promise<void> {
  const programs = await Promise.all(names.map((name) => findProgram(name)));
  const missing = names.filter((_, position) => !programs[position]);
  if (missing.length === 0) return;
  const { code, stderr } = await run('sh', ['-c', installScript(missing)], { timeoutMs: INSTALL_MS });
  if (code === 0) return;
  const message = `The VM lacks ${missing.join(' and ')}, and installing that failed: ${stderr.trim().slice(-600)}`;
  throw new LidhopError('install_failed', message, 'Try again, or add the host with an --image that has it.');
}

/** Gives a fresh VM what it lacks. An agent older than the laptop's might not read the session's transcript. */
export async function provision(hostFolder: string, agent: AgentName, version: string): Promise<void> {
  const present = await requireWorkingAgent(hostFolder, agent).catch((error: unknown) => {
    if (!hasCode(error, 'agent_missing')) logIgnored('check the VM’s agent')(error);
    return undefined;
  });
  const needsAgent = present === undefined || isOlderVersion(present, version);
  await installMissing(['git', 'tmux', 'curl', ...(needsAgent ? ['npm'] : [])]);
  if (needsAgent) await installAgents(hostFolder, { [agent]: version });
  await Promise.all([
    requireIsolationAndTools({ isolation: 'vm' }),
    needsAgent ? requireWorkingAgent(hostFolder, agent) : undefined,
  ]);
}
