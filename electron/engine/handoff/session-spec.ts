// What a sandbox's spec says of the sessions that it is given.
import type { Permissions } from '../../../shared/model/agents';
import type { Question } from '../../../shared/model/question';
import { type MovedSession, movedSessions, type Spec } from '../../../shared/model/spec';
import type { SessionFacts } from '../../agents/definition';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { readCachedState } from '../../store/cached-state';
import { allRecords } from '../../store/records';
import { logIgnored } from '../../system/debug-log';
import { relativeInside } from '../../system/files';
import type { Engine } from '../engine';
import type { SessionsToMove, SessionToMove } from './contents';

export interface DescribedSession extends SessionToMove {
  facts: SessionFacts;
  question?: Question;
}
export type DescribedSessions<Session = unknown> = [Session & DescribedSession, ...(Session & DescribedSession)[]];

/** A session that came home and was not opened since has no process to read its command line from. */
async function lastPermissions({ home }: Engine, sessionId: string): Promise<Permissions | undefined> {
  for (const { id, result } of await allRecords(home)) {
    const spec = result && (await readCachedState(home, id))?.state.spec;
    if (!spec) continue;
    if ([result.sessionId, result.currentSessionId].includes(sessionId)) return spec.permissions;
    const other = movedSessions(spec).find((session) => session.sessionId === sessionId);
    if (other) return other.permissions;
  }
  return undefined;
}

/** `earlier` is how the sessions were described before, if they were. */
export function describeSessions<Session extends SessionToMove>(
  engine: Engine,
  [first, ...others]: SessionsToMove<Session>,
  earlier: readonly MovedSession[] = [],
): Promise<DescribedSessions<Session>> {
  const describe = async (session: Session): Promise<Session & DescribedSession> => {
    const { agent, place } = session;
    const permissions =
      earlier.find(({ sessionId }) => sessionId === place.id)?.permissions ?? (await lastPermissions(engine, place.id));
    return { ...session, facts: await AGENT_DEFINITIONS[agent].readFacts(place, permissions) };
  };
  return Promise.all([describe(first), ...others.map(describe)]);
}

/** A session whose question can't be read still moves. Its agent then asks again. */
export async function openQuestionOf({ agent, place }: SessionToMove): Promise<Question | undefined> {
  const reading = AGENT_DEFINITIONS[agent].openQuestion(place);
  return (await reading.catch(logIgnored(`read the question of ${place.id}`))) ?? undefined;
}

function movedSessionOf({ agent, place, facts, question }: DescribedSession): MovedSession & { sessionId: string } {
  return {
    agent,
    sessionId: place.id,
    agentHome: place.home,
    folder: relativeInside(place.repo, place.cwd) ?? '',
    permissions: facts.permissions,
    agentSettings: facts.settings,
    question,
  };
}

/** `missingOfRepo` is what did not come along, whichever the sessions are. */
export function specOfSessions(
  sessions: DescribedSessions,
  missingOfRepo: readonly string[],
): Pick<Spec, keyof MovedSession | 'otherSessions' | 'missing'> {
  const [first, ...others] = sessions;
  const missingOfSessions = sessions.flatMap(({ facts }) => [
    ...facts.mcpServers.map((name) => `the MCP server ${name}`),
    ...facts.extraFolders.map((folder) => `the folder ${folder}`),
  ]);
  return {
    ...movedSessionOf(first),
    sessionId: first.place.id || null,
    otherSessions: others.map(movedSessionOf),
    missing: [...new Set([...missingOfSessions, ...missingOfRepo])],
  };
}
