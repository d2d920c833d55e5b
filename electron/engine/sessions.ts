import { join } from 'node:path';
import { AGENT_TITLES, type AgentName, AGENTS } from '../../shared/model/agents';
import { LidhopError } from '../../shared/model/errors';
import { parentsOf } from '../../shared/model/repo-path';
import { type MovedSession, movedSessions, type Spec } from '../../shared/model/spec';
import type { SessionView } from '../../shared/view/handoff-views';
import type { LocalSession } from '../agents/definition';
import type { SessionPlace } from '../agents/session-place';
import { AGENT_DEFINITIONS } from '../agents/registry';
import { isRepoFolder } from '../checkpoint/read-repo';
import { realPathOrSame, relativeInside } from '../system/files';
import { agentWorktrees } from './worktrees';

/** Picks one of several live sessions. Absent where there is nobody to ask. */
export type ChooseSession = (sessions: SessionView[]) => Promise<SessionView>;

/** A worktree or nested repo inside this one is a repo of its own. Its sessions count only if it is among `worktrees`. */
async function inRepo(
  root: string,
  session: LocalSession,
  worktrees: readonly string[] = [],
): Promise<SessionView | undefined> {
  const cwd = await realPathOrSame(session.cwd);
  const repo = worktrees.find((folder) => relativeInside(folder, cwd) !== null) ?? root;
  const inner = relativeInside(repo, cwd);
  if (inner === null) return undefined;
  for (const folder of inner ? [...parentsOf(inner), inner] : [])
    if (await isRepoFolder(join(repo, folder))) return undefined;
  return { ...session, cwd, repo };
}

export async function liveSessions(agents: readonly AgentName[] = AGENTS): Promise<LocalSession[]> {
  const sessions = (await Promise.all(agents.map((agent) => AGENT_DEFINITIONS[agent].liveSessions()))).flat();
  return [...new Map(sessions.map((session) => [session.id, session])).values()].sort(
    (a, b) => b.updatedAt - a.updatedAt,
  );
}

export async function liveSessionsIn(
  root: string,
  agents?: readonly AgentName[],
  worktrees?: readonly string[],
): Promise<SessionView[]> {
  const sessions = await Promise.all((await liveSessions(agents)).map((session) => inRepo(root, session, worktrees)));
  return sessions.filter((session) => session !== undefined);
}

async function storedSessionsIn(
  root: string,
  agent: AgentName,
  idStart: string | undefined,
  worktrees: readonly string[],
): Promise<SessionView[]> {
  const sessions: SessionView[] = [];
  for await (const stored of AGENT_DEFINITIONS[agent].storedSessions(root)) {
    const session = stored.id.startsWith(idStart ?? '') ? await inRepo(root, stored, worktrees) : undefined;
    if (session) sessions.push(session);
    if (session && (idStart === undefined || idStart === session.id)) break;
  }
  return sessions;
}

export function placeOf({ agent, repo, cwd, id }: Pick<SessionView, 'agent' | 'repo' | 'cwd' | 'id'>): SessionPlace {
  return { home: AGENT_DEFINITIONS[agent].home(), repo, cwd, id };
}

/** Where a sandbox's session belongs on this computer. */
export function laptopPlaceOf(
  { agent, folder }: Pick<MovedSession, 'agent' | 'folder'>,
  root: string,
  id: string,
): SessionPlace {
  return placeOf({ agent, repo: root, cwd: join(root, folder), id });
}

/** A sandbox's sessions as this computer has them. A new session that has not named itself yet is left out. */
export function laptopSessionsOf(spec: Omit<Spec, 'id'>, root: string): (MovedSession & { place: SessionPlace })[] {
  return movedSessions(spec).flatMap((session) =>
    session.sessionId === null ? [] : { ...session, place: laptopPlaceOf(session, root, session.sessionId) },
  );
}

/** A session that was only just opened has no conversation to move. */
export async function hasConversation(session: SessionView): Promise<boolean> {
  return (await AGENT_DEFINITIONS[session.agent].conversationFiles(placeOf(session))).length > 0;
}

export const isAtWork = ({ activity }: SessionView): boolean => activity === 'working' || activity === 'waiting';

/**
 * The session that is asked for; else one that is at work in the repo; else its live one; else its latest. It may be in a
 * worktree inside the repo, since an agent that is started here can go into one.
 */
export async function findSession(
  root: string,
  wanted: { agent?: AgentName; session?: string },
  choose?: ChooseSession,
): Promise<SessionView> {
  const agents = wanted.agent ? [wanted.agent] : AGENTS;
  const idStart = wanted.session?.trim().toLowerCase();
  const worktrees = await agentWorktrees(root);
  const live: SessionView[] = [];
  for (const session of await liveSessionsIn(root, agents, worktrees)) {
    if (session.id.startsWith(idStart ?? '') && (await hasConversation(session))) live.push(session);
  }
  const stored =
    live.length > 0
      ? []
      : (await Promise.all(agents.map((agent) => storedSessionsIn(root, agent, idStart, worktrees)))).flat();
  const liveHere = live.filter(({ repo }) => repo === root);
  const candidates = [
    ...(liveHere.length > 0 ? liveHere : live),
    ...stored.sort((a, b) => b.updatedAt - a.updatedAt).slice(0, idStart === undefined ? 1 : undefined),
  ];

  const [first] = candidates;
  if (!first) {
    const kind = agents.map((agent) => AGENT_TITLES[agent]).join(' or ');
    throw new LidhopError(
      'no_session',
      `${root} has no ${kind} session${idStart === undefined ? '' : ` with the id "${idStart}"`}.`,
    );
  }
  if (candidates.length === 1) return first;
  // Those at work in one repo move together, so there is nothing to ask.
  const atWork = idStart === undefined ? candidates.filter(isAtWork) : [];
  const busiest = atWork.find(({ activity }) => activity === 'working') ?? atWork[0];
  if (busiest && atWork.every(({ repo }) => repo === busiest.repo)) return busiest;
  if (choose) return choose(candidates);
  const list = candidates
    .map(({ agent, id, activity }) => `${id} (${agent}${activity ? `, ${activity}` : ''})`)
    .join(', ');
  throw new LidhopError('several_sessions', `This repo has several sessions: ${list}.`);
}
