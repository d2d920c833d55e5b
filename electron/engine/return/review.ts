import type { Permissions } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { ReturnedSessionView } from '../../../shared/view/return-views';
import { readCachedState } from '../../store/cached-state';
import { readRecord } from '../../store/records';
import type { Engine } from '../engine';
import { handedOffSessions } from './handed-off';
import { sessionView } from './ways-to-resume';

export interface ReturnedSession extends ReturnedSessionView {
  repo: string;
  cwd: string;
  /** These two are from this computer's own records, and are what `resumeCommand` was made from. */
  permissions: Permissions;
  launchArguments: string[] | undefined;
}

/** Each session that was handed to a sandbox which has come home, whichever process brought it. */
export async function returnedSessions(engine: Engine, id: string): Promise<ReturnedSession[]> {
  const [record, cached] = await Promise.all([readRecord(engine.home, id), readCachedState(engine.home, id)]);
  if (!record?.repo || !record.result || !cached)
    throw new LidhopError('wrong_state', `The session of ${id} is not home.`, 'Bring it back first.');
  return (await handedOffSessions(engine, record, record.repo.root, cached.state)).map((session) => ({
    ...sessionView(session, record.result),
    repo: session.place.repo,
    cwd: session.place.cwd,
    permissions: session.launch.permissions,
    launchArguments: session.launch.launchArguments,
  }));
}

/** How to carry on with a session that has come home. Without `sessionId`, that is the sandbox's first. */
export async function wayToResume(
  engine: Engine,
  id: string,
  sessionId?: string,
): Promise<{ cwd: string; command: string }> {
  const session = (await returnedSessions(engine, id)).find(
    (one) => sessionId === undefined || [one.sessionId, one.handedOffId].includes(sessionId),
  );
  if (!session) throw new LidhopError('no_session', `${id} brought no such session home.`);
  return { cwd: session.repo, command: session.resumeCommand };
}
