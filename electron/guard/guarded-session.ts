// A repo has one guarded session, because a sandbox runs one. The rest of the guard only follows what is decided here.
import { type ErrorReport, LidhopError, reportOf } from '../../shared/model/errors';
import type { SessionView } from '../../shared/view/handoff-views';

/**
 * Which of a repo's sessions, given newest first, gets the standby. A working session comes before an idle one, and the
 * session that is guarded already keeps its place for as long as it works.
 */
export function chooseGuardedSession(
  sessions: readonly SessionView[],
  currentId: string | undefined,
): SessionView | undefined {
  const working = sessions.filter(({ activity }) => activity === 'working');
  const candidates = working.length > 0 ? working : sessions;
  return candidates.find(({ id }) => id === currentId) ?? candidates[0];
}

/** Why any other session that works in the repo is unprotected. */
export const NOT_THE_GUARDED_SESSION: ErrorReport = reportOf(
  new LidhopError('other_session', 'Another session in this repo is the protected one.'),
);
