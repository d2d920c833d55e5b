import type { ReturnedWork } from '../../../shared/model/sandbox-record';
import type { ReturnedSessionView, ReturnResult } from '../../../shared/view/return-views';
import { commandToReopen } from '../launches';
import { type HandedOffSession, homeSessionOf } from './handed-off';

const commandFor = ({ agent, place, launch }: HandedOffSession, id: string): string =>
  commandToReopen(agent, { ...place, id }, launch);

export function sessionView(session: HandedOffSession, result: ReturnedWork | null): ReturnedSessionView {
  const { arrivedId, currentId, ...home } = homeSessionOf(session, result);
  return {
    ...home,
    sessionId: currentId,
    isFollowed: session.isFollowed,
    resumeCommand: commandFor(session, currentId),
    localResumeCommand: arrivedId === home.handedOffId ? null : commandFor(session, home.handedOffId),
  };
}

type WaysToResume = Pick<
  ReturnResult,
  'resumeCommand' | 'localResumeCommand' | 'otherResumeCommands' | 'sessions' | 'question'
>;

export function waysToResume(handedOff: readonly HandedOffSession[], result: ReturnedWork | null): WaysToResume {
  const sessions = handedOff.map((session) => sessionView(session, result));
  const later = [
    ...(result?.laterSessionIds ?? []).map((id) => ({ agent: handedOff[0]?.agent, id })),
    ...(result?.otherLaterSessions ?? []),
  ];
  const all = [
    ...handedOff.map((owner) => ({ owner, id: homeSessionOf(owner, result).arrivedId })),
    ...later.map(({ agent, id }) => ({ owner: handedOff.find((session) => session.agent === agent), id })),
  ];
  return {
    resumeCommand: sessions[0]?.resumeCommand ?? null,
    localResumeCommand: sessions[0]?.localResumeCommand ?? null,
    otherResumeCommands: all.flatMap(({ owner, id }) =>
      owner && !sessions.some(({ sessionId }) => sessionId === id) ? commandFor(owner, id) : [],
    ),
    sessions,
    question: sessions.find(({ question }) => question)?.question ?? null,
  };
}
