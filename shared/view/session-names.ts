import { AGENT_TITLES, type AgentName } from '../model/agents';
import { LidhopError } from '../model/errors';
import { shortSessionId } from './short-forms';

// How the user tells a sandbox's sessions apart, and names one.

interface NamedSession {
  agent: AgentName;
  sessionId: string | null;
}

const SHORTEST_PREFIX = 8;

const isOnlyOneOfAgent = (sessions: readonly NamedSession[], { agent }: NamedSession): boolean =>
  sessions.filter((session) => session.agent === agent).length <= 1;

/** The agent's title, with the session's id if another of `sessions` has the same agent. */
export function sessionLabel(sessions: readonly NamedSession[], session: NamedSession): string {
  const { agent, sessionId } = session;
  const isEnough = sessionId === null || isOnlyOneOfAgent(sessions, session);
  return isEnough ? AGENT_TITLES[agent] : `${AGENT_TITLES[agent]} ${shortSessionId(sessionId)}`;
}

/** Such as "Claude Code and 2 × Codex". */
export function describeAgents(sessions: readonly NamedSession[]): string {
  const parts = [...new Set(sessions.map(({ agent }) => agent))].map((agent) => {
    const count = sessions.filter((session) => session.agent === agent).length;
    return count > 1 ? `${count} × ${AGENT_TITLES[agent]}` : AGENT_TITLES[agent];
  });
  return parts.join(' and ');
}

/** The shortest readable text by which `chooseSession` finds this session. */
export function sessionArgument(sessions: readonly NamedSession[], session: NamedSession): string {
  const { agent, sessionId } = session;
  if (sessionId === null || isOnlyOneOfAgent(sessions, session)) return agent;
  const others = sessions.flatMap((other) => (other.sessionId === sessionId ? [] : (other.sessionId ?? [])));
  let length = SHORTEST_PREFIX;
  while (length < sessionId.length && others.some((other) => other.startsWith(sessionId.slice(0, length)))) length++;
  return sessionId.slice(0, length);
}

/** A column that says whose a log entry is. With one session there is none. */
export function labelInLog(sessions: readonly NamedSession[], sessionId: string | undefined): string | undefined {
  if (sessions.length <= 1) return undefined;
  const labels = sessions.map((session) => sessionArgument(sessions, session));
  const label = labels[sessions.findIndex((session) => session.sessionId === sessionId)] ?? '';
  return label.padEnd(Math.max(...labels.map(({ length }) => length)));
}

/** The session that `typed` names: by its id, by the start of its id, or by its agent's name. */
export function chooseSession<Session extends NamedSession>(sessions: readonly Session[], typed: string): Session {
  const [found, ...more] =
    [
      sessions.filter(({ sessionId }) => sessionId === typed),
      sessions.filter(({ agent }) => agent === typed),
      sessions.filter(({ sessionId }) => typed !== '' && sessionId?.startsWith(typed)),
    ].find((matches) => matches.length > 0) ?? [];
  if (found && more.length === 0) return found;
  const hint = `Its sessions are ${sessions.map(({ agent, sessionId }) => `${sessionId ?? 'a new one'} (${agent})`).join(', ')}.`;
  throw found
    ? new LidhopError('several_sessions', `"${typed}" fits several of the sandbox’s sessions.`, hint)
    : new LidhopError('no_session', `The sandbox has no session "${typed}".`, hint);
}
