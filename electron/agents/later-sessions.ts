// A checkpoint holds the session that was handed off, and any that were begun in the sandbox afterwards, as with /clear.
import type { AgentName } from '../../shared/model/agents';
import { SESSION_PREFIX } from './definition';
import { parseOtherSessionName } from './other-sessions';
import { AGENT_DEFINITIONS } from './registry';

const LATER_SESSIONS = 'later-sessions';

/** What a checkpoint puts before the usual names of a later session's files. */
export const folderOfLaterSession = (id: string): string => `${LATER_SESSIONS}/${id}`;

/** Undefined unless the name is a later session's, with an id that this agent could have made. */
export function parseLaterSessionName(agent: AgentName, fullName: string): { id: string; name: string } | undefined {
  const [folder, id = '', ...path] = fullName.split('/');
  if (folder !== LATER_SESSIONS || !AGENT_DEFINITIONS[agent].isSessionId(id)) return undefined;
  return { id, name: path.join('/') };
}

/** As opposed to one of the user's own files, such as their instructions. */
export const belongsToSession = (agent: AgentName, name: string): boolean =>
  (parseOtherSessionName(name)?.name ?? name).startsWith(SESSION_PREFIX) ||
  parseLaterSessionName(agent, name) !== undefined;
