// Which of a repo's sessions move together, and why any other stays.
import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import { type ErrorReport, LidhopError, reportOf } from '../../../shared/model/errors';
import { MOST_SESSIONS } from '../../../shared/model/spec';
import type { SessionView, StayingSession } from '../../../shared/view/handoff-views';
import { shortSessionId } from '../../../shared/view/short-forms';
import { AGENT_DEFINITIONS, SESSION_VARIABLES } from '../../agents/registry';
import { hasConversation, isAtWork, liveSessionsIn, placeOf } from '../sessions';
import type { SessionToMove } from './contents';

/**
 * Keeps sessions from moving along with the first. `agent`: those of other agents. `session`: all. `grant`: all, since
 * the user has let an agent move only itself.
 */
export type GroupLimit = 'agent' | 'session' | 'grant';

export interface GroupRequest {
  session?: string;
  only?: GroupLimit;
  /** Starts a new session instead of moving one. */
  isNew?: boolean;
  /** The plan is for later, as automatic handoff's is, so nothing is ended or moved now. */
  isStanding?: boolean;
}

export interface Member extends SessionToMove {
  activity: SessionView['activity'];
}

export interface SessionGroup {
  moving: [Member, ...Member[]];
  staying: StayingSession[];
  /** The first session was asked for, so no other can take its place. */
  isFirstNamed: boolean;
}

const LIMITS: Record<GroupLimit | 'new' | 'count', ErrorReport> = {
  agent: { code: 'other_session', message: '--agent names another agent.', hint: 'Leave that out to move them all.' },
  session: { code: 'other_session', message: '--session names another.', hint: 'Leave that out to move them all.' },
  grant: {
    code: 'not_approved',
    message: 'The user has let an agent move only itself.',
    hint: '`lidhop mcp allow` lets them move together.',
  },
  new: { code: 'other_session', message: 'Only a new session is started.', hint: '`lidhop handoff` would move it.' },
  count: {
    code: 'other_session',
    message: `A sandbox takes ${MOST_SESSIONS} sessions.`,
    hint: 'Give some a worktree of their own.',
  },
};

export const TOO_MANY_SESSIONS = LIMITS.count;

export function staying({ agent, place }: SessionToMove, { code, message, hint }: ErrorReport): StayingSession {
  return { agent, sessionId: place.id, reason: code, detail: message, fix: hint };
}

export const describeStaying = ({ agent, sessionId, detail, fix }: StayingSession): string =>
  `${AGENT_TITLES[agent]} session ${shortSessionId(sessionId)} stays here, and its edits will count as local changes. ${detail} ${fix}`;

export const agentsOf = (sessions: readonly SessionToMove[]): AgentName[] => [
  ...new Set(sessions.map(({ agent }) => agent)),
];

/** `first`, with every other session that is at work in its repo. */
export async function groupAround(first: Member, request: GroupRequest): Promise<SessionGroup> {
  const { only, isNew, isStanding } = request;
  const group: SessionGroup = { moving: [first], staying: [], isFirstNamed: request.session !== undefined };
  for (const session of await liveSessionsIn(first.place.repo)) {
    // A waiting session moves only by hand.
    const wouldMove = isStanding ? session.activity === 'working' : isAtWork(session);
    if (session.id === first.place.id || !wouldMove || !(await hasConversation(session))) continue;
    const member = { agent: session.agent, place: placeOf(session), activity: session.activity };
    if (isNew) group.staying.push(staying(member, LIMITS.new));
    else if (only && (only !== 'agent' || member.agent !== first.agent))
      group.staying.push(staying(member, LIMITS[only]));
    else if (group.moving.length === MOST_SESSIONS) group.staying.push(staying(member, LIMITS.count));
    else group.moving.push(member);
  }
  return group;
}

/** The group without the sessions for which `check` fails. Fails if that is all of them, or the one that was named. */
export async function withoutFailing(
  group: SessionGroup,
  check: (member: Member) => Promise<unknown>,
): Promise<SessionGroup> {
  const failures = new Map<Member, unknown>();
  await Promise.all(group.moving.map((member) => check(member).catch((error: unknown) => failures.set(member, error))));
  const [first, ...others] = group.moving.filter((member) => !failures.has(member));
  if (!first || (group.isFirstNamed && first !== group.moving[0])) throw failures.get(group.moving[0]);
  const left = Array.from(failures, ([member, error]) => staying(member, reportOf(error)));
  return { ...group, moving: [first, ...others], staying: [...group.staying, ...left] };
}

/** The group without the sessions whose agents can't be ended. */
export function withoutUnendable(group: SessionGroup): Promise<SessionGroup> {
  const isCaller = ({ activity, place }: Member): boolean =>
    activity !== null && SESSION_VARIABLES.some((name) => process.env[name] === place.id);
  if (group.moving.some(isCaller)) {
    const message = 'This command was started by the session itself, so ending the agent would end the handoff too.';
    throw new LidhopError('local_agent_running', message, 'Run it in another terminal, or from the tray.');
  }
  return withoutFailing(group, async ({ agent, place, activity }) => {
    if (activity) await AGENT_DEFINITIONS[agent].checkCanEnd(place);
  });
}
