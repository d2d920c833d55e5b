import type { AgentName } from '../../shared/model/agents';
import { outputOf } from '../system/run';

/** The agent's version on this computer. A host should have the same, so that both ends read a transcript alike. */
export async function localAgentVersion(agent: AgentName): Promise<string> {
  return /\d+\.\d+\.\d+/.exec((await outputOf(agent, ['--version'])) ?? '')?.[0] ?? 'latest';
}
