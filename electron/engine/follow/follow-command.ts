import { movedSessions } from '../../../shared/model/spec';
import { shellQuote } from '../../../shared/text/shell-quote';
import { sessionArgument } from '../../../shared/view/session-names';
import { readCachedState } from '../../store/cached-state';
import type { FollowedSession } from '../../store/followers';
import type { Engine } from '../engine';

export async function sessionsIn({ home }: Engine, sandbox: string): Promise<FollowedSession[]> {
  const cached = await readCachedState(home, sandbox);
  return (cached ? movedSessions(cached.state.spec) : []).flatMap(({ agent, sessionId }) =>
    sessionId === null ? [] : { sandbox, agent, sessionId },
  );
}

/** The command that follows a session. It names the session only if the sandbox has several. */
export async function followCommand(engine: Engine, followed: FollowedSession): Promise<string> {
  const sessions = await sessionsIn(engine, followed.sandbox);
  const choice = sessions.length > 1 ? ['--session', sessionArgument(sessions, followed)] : [];
  return shellQuote('lidhop', 'follow', followed.sandbox, ...choice);
}
