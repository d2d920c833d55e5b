import type { AgentName } from '../../shared/model/agents';
import { outputOf } from '../system/run';

/** What a host should have too, so that both ends read a transcript alike. */
export async function agentVersionHere(agent: AgentName): Promise<string> {
  return /\d+\.\d+\.\d+/.exec((await outputOf(agent, ['--version'])) ?? '')?.[0] ?? 'latest';
}
