import { reportOf } from '../../../shared/model/errors';
import type { Question } from '../../../shared/model/question';
import { readConsents } from '../../store/consents';
import { writeFenceScript } from '../auto/fence-script';
import type { Engine } from '../engine';
import { endLocalSession } from '../follow/end-local-session';
import { liveSessions } from '../sessions';
import type { SessionToMove } from './contents';
import type { HandoffPlan } from './plan';
import { agentsOf, describeStaying, staying } from './session-group';
import { openQuestionOf } from './session-spec';

/** A set-up can take minutes, in which a question may have been asked or answered. */
async function questionsNow({ contents, preview, prompt }: HandoffPlan): Promise<Map<string, Question | undefined>> {
  const questions = new Map<string, Question | undefined>();
  const sessions = contents.sessions.slice(prompt === undefined ? 0 : 1);
  if (sessions.length === 0 || preview.sessions.every(({ activity }) => activity === null)) return questions;
  const live = await liveSessions(agentsOf(sessions));
  for (const session of sessions)
    if (live.some(({ id, activity }) => id === session.place.id && activity === 'waiting'))
      questions.set(session.place.id, await openQuestionOf(session));
  return questions;
}

/**
 * Ends the agents of a handoff side by side, and returns the plan as it then stands. Fails if the first session's agent
 * would not end. Any other such session stays on this computer.
 */
export async function endLocalAgents(
  engine: Engine,
  plan: HandoffPlan,
  sandbox: string,
  warn: (warning: string) => void,
): Promise<HandoffPlan> {
  const { contents, spec } = plan;
  const [first, ...others] = contents.sessions;
  if (first.place.id === '') return plan;
  // The script of an earlier release can't read a list of sessions.
  if (others.length > 0 && (await readConsents(engine.home)).length > 0) await writeFenceScript(engine);
  const questions = await questionsNow(plan);
  const failures = new Map<SessionToMove, unknown>();
  const end = (session: SessionToMove): Promise<unknown> =>
    endLocalSession(engine, { agent: session.agent, place: session.place, sandbox }).catch((error: unknown) =>
      failures.set(session, error),
    );
  await Promise.all(contents.sessions.map(end));
  if (failures.has(first)) throw failures.get(first);
  for (const [session, error] of failures) warn(describeStaying(staying(session, reportOf(error))));
  const ended = others.filter((session) => !failures.has(session));
  const otherSessions = spec.otherSessions
    ?.filter(({ sessionId }) => ended.some(({ place }) => place.id === sessionId))
    .map((session) => ({ ...session, question: questions.get(session.sessionId) }));
  return {
    ...plan,
    contents: { ...contents, sessions: [first, ...ended] },
    spec: { ...spec, question: questions.get(first.place.id), otherSessions },
  };
}
