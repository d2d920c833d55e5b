import { LidhopError } from '../../../shared/model/errors';
import type { SessionView } from '../../../shared/view/views';
import { claudeMcpCaller } from '../../agents/claude/mcp';
import { LOCAL_AGENTS } from '../../agents/local';
import { findRepo } from '../../checkpoint/git/queries';
import { textAt } from '../../system/json-rows';
import { liveSessions } from '../sessions';

/** The session behind an MCP call. Never a guess: the repo's latest session may be another one. */
export async function findCaller(client: string | undefined, metadata: unknown): Promise<SessionView> {
  const isClaude = client === 'claude-code';
  const id = isClaude ? await claudeMcpCaller(LOCAL_AGENTS.claude.home()) : textAt(metadata, 'threadId');
  const caller = (await liveSessions([isClaude ? 'claude' : 'codex'])).find((session) => session.id === id);
  if (caller) return { ...caller, repo: (await findRepo(caller.cwd)).root };
  throw new LidhopError(
    'no_session',
    'This call does not come from the main thread of a live Claude Code or Codex session.',
    'Ask the user to run `lidhop handoff` in the repo.',
  );
}
