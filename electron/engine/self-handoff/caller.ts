import { AGENT_TITLES, AGENTS, eitherAgent } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { SessionView } from '../../../shared/view/handoff-views';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { findRepo } from '../../checkpoint/git/queries';
import { liveSessions } from '../sessions';

/** The session behind an MCP call. Never a guess: the repo's latest session may be another one. */
export async function findCaller(client: string | undefined, metadata: unknown): Promise<SessionView> {
  for (const agent of AGENTS) {
    const id = await AGENT_DEFINITIONS[agent].mcpCaller(client, metadata);
    const caller = id && (await liveSessions([agent])).find((session) => session.id === id);
    if (caller) return { ...caller, repo: (await findRepo(caller.cwd)).root };
  }
  throw new LidhopError(
    'no_session',
    `This call does not come from the main thread of a live ${eitherAgent((agent) => AGENT_TITLES[agent])} session.`,
    'Ask the user to run `lidhop handoff` in the repo.',
  );
}
