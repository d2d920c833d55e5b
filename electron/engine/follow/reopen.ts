import type { Question } from '../../../shared/model/question';
import { queuedInstructions } from '../../../shared/model/sessions';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { readCachedState } from '../../store/cached-state';
import type { FollowedSession } from '../../store/followers';
import { logIgnored } from '../../system/debug-log';
import { realPathOrSame } from '../../system/files';
import type { Engine } from '../engine';
import { returnedSessions } from '../return/review';
import { placeOf } from '../sessions';

/** How the agent's program was started in a terminal. */
export interface Launch {
  cwd: string;
  /** Undefined if this terminal didn't start it. */
  args?: readonly string[];
}

export interface Reopening {
  cwd: string;
  /** The arguments for the agent's program. */
  args: string[];
  /** False if the session never left, or the user kept it here. */
  hasReturned: boolean;
  /** It was brought home in the middle of a turn. */
  wasInterrupted: boolean;
  question: Question | null;
  /** The instructions that were still queued for it in the sandbox. */
  undelivered: string[];
  /** Another terminal has opened it already. */
  isOpenElsewhere: boolean;
}

/** Makes a session that this computer owns again ready to be opened, and says how to open it. */
export async function prepareReopening(engine: Engine, followed: FollowedSession, launch: Launch): Promise<Reopening> {
  const { agent, sandbox } = followed;
  const definition = AGENT_DEFINITIONS[agent];
  const sessions = await returnedSessions(engine, sandbox).catch(logIgnored(`read what came back from ${sandbox}`));
  const returned = sessions?.find(({ handedOffId }) => handedOffId === followed.sessionId);
  const cwd = returned?.cwd ?? (await realPathOrSame(launch.cwd));
  const place = placeOf({ agent, repo: cwd, cwd, id: returned?.sessionId ?? followed.sessionId });
  if (!returned) await definition.reopen(place);
  const permissions = returned?.permissions ?? (await definition.readFacts(place)).permissions;
  const uis = await definition.uiProcesses(place).catch(logIgnored('check whether a session is open'));
  const cached = returned && (await readCachedState(engine.home, sandbox));
  const queued = cached ? queuedInstructions(cached.state) : [];
  return {
    cwd,
    undelivered: queued.filter(({ sessionId }) => sessionId === followed.sessionId).map(({ text }) => text),
    args: definition.resumeCommand(place, permissions, launch.args ?? returned?.launchArguments).slice(1),
    hasReturned: returned !== undefined,
    wasInterrupted: returned?.wasInterrupted ?? false,
    question: returned?.question ?? null,
    isOpenElsewhere: uis !== undefined && uis.length > 0,
  };
}
