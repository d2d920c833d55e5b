// In a checkpoint, the first session's files have their usual names. Each session that moved with it has a folder.
import { type AgentName, AGENTS } from '../../shared/model/agents';
import { AGENT_DEFINITIONS } from './registry';

const OTHER_SESSIONS = 'other-sessions';

/**
 * What a checkpoint puts before the usual names of such a session's files, and of the user's files for its agent. A
 * conversation that is begun in the sandbox, with another agent than the first session's, has such a folder too.
 */
export const folderOfOtherSession = (agent: AgentName, id: string): string => `${OTHER_SESSIONS}/${agent}/${id}`;

/** Undefined unless the name is in such a folder, with an id that its agent could have made. */
export function parseOtherSessionName(fullName: string): { agent: AgentName; id: string; name: string } | undefined {
  const [folder, agentName, id = '', ...path] = fullName.split('/');
  const agent = AGENTS.find((known) => known === agentName);
  if (folder !== OTHER_SESSIONS || !agent || !AGENT_DEFINITIONS[agent].isSessionId(id)) return undefined;
  return { agent, id, name: path.join('/') };
}
