import { logIgnored } from '../../system/debug-log';
import type { Engine } from '../engine';
import { liveSessionsIn, placeOf } from '../sessions';
import type { SessionsToMove, SessionToMove } from './contents';
import { payableAgents } from './payment';
import { type SetupScope, withSetups } from './read-setups';

/**
 * What else a consent may come to move, with its set-up: the repo's other open sessions, and a new session of each other
 * agent that has a key or a login.
 */
export async function sessionsToCome(
  engine: Engine,
  moving: SessionsToMove,
  scope: SetupScope,
): Promise<SessionToMove[]> {
  const { repo } = moving[0].place;
  const open = (await liveSessionsIn(repo)).filter(({ id }) => !moving.some(({ place }) => place.id === id));
  const unused = (await payableAgents(engine.home))
    .filter((agent) => ![...moving, ...open].some((session) => session.agent === agent))
    .map((agent) => ({ agent, repo, cwd: repo, id: '' }));
  const readings = [...open, ...unused].map((session) =>
    withSetups<SessionToMove>(engine, [{ agent: session.agent, place: placeOf(session) }], scope).catch(
      logIgnored(`read the set-up of ${session.agent}`),
    ),
  );
  return (await Promise.all(readings)).flatMap((read) => read ?? []);
}
