import type { HomeSession, ReturnedWork, SandboxRecord } from '../../../shared/model/sandbox-record';
import { sessionStatuses } from '../../../shared/model/sessions';
import { type MovedSession, movedSessions } from '../../../shared/model/spec';
import type { StopReason, WardenState } from '../../../shared/model/warden-state';
import { isAway } from '../../../shared/rules/sandbox-record';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { SessionPlace } from '../../agents/session-place';
import { followedSessionsIn } from '../../store/followers';
import type { Launch } from '../../store/launches';
import type { Engine } from '../engine';
import { latestLaunch, storedLaunch } from '../launches';
import { laptopPlaceOf } from '../sessions';

/** A session that a sandbox was given: where it belongs here, how it ran here, and how it stood at the end. */
export interface HandedOffSession extends Pick<HomeSession, 'agent' | 'question' | 'wasInterrupted' | 'summary'> {
  place: SessionPlace;
  launch: Launch;
  isFollowed: boolean;
}

/** After one of these, it was not the return that cut the agent off. */
const EARLIER_STOPS: (StopReason | null)[] = ['deadline', 'budget', 'user'];

/** Empty for a new session that never started. */
export async function handedOffSessions(
  engine: Engine,
  record: SandboxRecord,
  root: string,
  state: WardenState,
): Promise<HandedOffSession[]> {
  const statuses = sessionStatuses(state);
  const followed = await followedSessionsIn(engine.home, record.id);
  const describe = async (moved: MovedSession, id: string): Promise<HandedOffSession> => {
    const { agent } = moved;
    const place = laptopPlaceOf(moved, root, id);
    const status = statuses.find((other) => other.agent === agent && (other.sessionId ?? id) === id);
    const { agentState, endedByReturn = false, question = null, summary = null } = status ?? {};
    // The warden of an earlier release doesn't say what cut the agent off.
    const wasCutOff = state.sessions
      ? endedByReturn
      : agentState === 'interrupted' && !EARLIER_STOPS.includes(state.stopReason);
    const launch = await (isAway(record) ? latestLaunch : storedLaunch)(engine, agent, place, moved.permissions);
    return {
      agent,
      place,
      launch,
      isFollowed: followed.some(({ sessionId }) => sessionId === id),
      question,
      summary,
      wasInterrupted: !question && (wasCutOff || agentState === 'working'),
    };
  };
  return Promise.all(
    movedSessions(state.spec).flatMap((moved) =>
      moved.sessionId !== null && AGENT_DEFINITIONS[moved.agent].isSessionId(moved.sessionId)
        ? [describe(moved, moved.sessionId)]
        : [],
    ),
  );
}

/** How a session came home. Before it has, and in an earlier release's record, this is made from what is known. */
export function homeSessionOf(session: HandedOffSession, result: ReturnedWork | null): HomeSession {
  const { agent, place, question, wasInterrupted, summary } = session;
  const recorded = result?.sessions?.find((other) => other.agent === agent && other.handedOffId === place.id);
  const arrivedId = result?.sessionId ?? place.id;
  const ids = { handedOffId: place.id, arrivedId, currentId: result?.currentSessionId ?? arrivedId };
  return recorded ?? { agent, ...ids, question, wasInterrupted, summary, setAside: null };
}
