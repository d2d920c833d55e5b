// What a sandbox's spec says of the sessions that it is given.
import type { Permissions } from '../../../shared/model/agents';
import type { Question } from '../../../shared/model/question';
import type { MovedSession, Spec } from '../../../shared/model/spec';
import { gapWithReason } from '../../../shared/view/setup-text';
import type { SessionFacts } from '../../agents/definition';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { readCachedState } from '../../store/cached-state';
import { allRecords } from '../../store/records';
import { logIgnored } from '../../system/debug-log';
import { relativeInside } from '../../system/files';
import type { Engine } from '../engine';
import { extraFoldersOf } from '../extra-folders/choose';
import { readSessionFacts } from '../launches';
import type { SessionsToMove, SessionToMove } from './contents';
import { programNamesOf } from './programs';

export interface DescribedSession extends SessionToMove {
  facts: SessionFacts;
  programsRun: string[];
  question?: Question;
}
export type DescribedSessions<Session = unknown> = [Session & DescribedSession, ...(Session & DescribedSession)[]];

/** For a session that came home under an earlier release, which saved nothing of how it was started. */
async function lastPermissions({ home }: Engine, sessionId: string): Promise<Permissions | undefined> {
  const last = (await allRecords(home)).find(({ result }) =>
    [result?.sessionId, result?.currentSessionId].includes(sessionId),
  );
  return last && (await readCachedState(home, last.id))?.state.spec.permissions;
}

export function describeSessions<Session extends SessionToMove>(
  engine: Engine,
  [first, ...others]: SessionsToMove<Session>,
): Promise<DescribedSessions<Session>> {
  const describe = async (session: Session): Promise<Session & DescribedSession> => {
    const { agent, place } = session;
    const [facts, programsRun] = await Promise.all([
      lastPermissions(engine, place.id).then((earlier) => readSessionFacts(engine, agent, place, earlier)),
      AGENT_DEFINITIONS[agent].programsRun(place),
    ]);
    return { ...session, facts, programsRun };
  };
  return Promise.all([describe(first), ...others.map(describe)]);
}

/** A session whose question can't be read still moves. Its agent then asks again. */
export async function openQuestionOf({ agent, place }: SessionToMove): Promise<Question | undefined> {
  const reading = AGENT_DEFINITIONS[agent].openQuestion(place);
  return (await reading.catch(logIgnored(`read the question of ${place.id}`))) ?? undefined;
}

function movedSessionOf({
  agent,
  place,
  facts,
  setup,
  question,
}: DescribedSession): MovedSession & { sessionId: string } {
  return {
    agent,
    sessionId: place.id,
    agentHome: place.home,
    folder: relativeInside(place.repo, place.cwd) ?? '',
    permissions: facts.permissions,
    agentSettings: facts.settings,
    agentSetup: setup?.forSandbox,
    question,
  };
}

function missingOf({ facts, setup }: DescribedSession): string[] {
  if (setup) return setup.gaps.map(gapWithReason);
  return [
    ...facts.mcpServers.map((name) => `the MCP server ${name}`),
    ...facts.extraFolders.map((folder) => `the folder ${folder}`),
  ];
}

/** `missingOfRepo` is what did not come along, whichever the sessions are. */
export function specOfSessions(
  sessions: DescribedSessions,
  missingOfRepo: readonly string[],
): Pick<Spec, keyof MovedSession | 'otherSessions' | 'extraFolders' | 'missing' | 'programs'> {
  const [first, ...others] = sessions;
  return {
    ...movedSessionOf(first),
    sessionId: first.place.id || null,
    otherSessions: others.map(movedSessionOf),
    extraFolders: extraFoldersOf(sessions),
    missing: [...new Set([...sessions.flatMap(missingOf), ...missingOfRepo])],
    programs: programNamesOf(sessions),
  };
}
