import type { AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { isAway } from '../../../shared/rules/sandbox-record';
import { chooseSession } from '../../../shared/view/session-names';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { isKept } from '../../store/fence';
import { type FollowedSession, forgetFollower, readFollower, saveFollower } from '../../store/followers';
import { allRecords } from '../../store/records';
import { realPathOrSame, relativeInside } from '../../system/files';
import { processInfo } from '../../system/processes';
import type { Engine } from '../engine';
import { findRecord, type SandboxSelector } from '../sandboxes/find';
import { sessionsIn } from './follow-command';

/** Tells other Lidhop processes that this terminal runs an agent (`null`), or follows a session that has left. */
export async function announceTerminal({ home }: Engine, session: FollowedSession | null): Promise<void> {
  const own = await processInfo(process.pid);
  if (own) await saveFollower(home, { pid: own.pid, started: own.started, session });
}

export const withdrawTerminal = ({ home }: Engine): Promise<void> => forgetFollower(home, process.pid);

/** The session to follow, if the agent in this terminal was ended for a move. */
export const sessionThatLeft = async ({ home }: Engine): Promise<FollowedSession | null> =>
  (await readFollower(home, process.pid))?.session ?? null;

/** For `lidhop follow`. `named` is a session's id, the start of one, or an agent. Without it, the first session is taken. */
export async function chooseSessionToFollow(
  engine: Engine,
  selector: SandboxSelector,
  named: string | undefined,
): Promise<{ followed: FollowedSession; root: string }> {
  const { id, repo, phase } = await findRecord(engine, selector);
  if (!repo)
    throw new LidhopError(
      'wrong_state',
      `Another computer handed ${id} off.`,
      `Watch it with \`lidhop attach ${id}\`, or bring it here with \`lidhop back ${id} --resume\`.`,
    );
  const sessions = await sessionsIn(engine, id);
  const followed = named === undefined ? sessions[0] : chooseSession(sessions, named);
  if (!followed || phase === 'standby')
    throw new LidhopError('wrong_state', `${id} has not taken a session over.`, 'See `lidhop status`.');
  return { followed, root: repo.root };
}

export interface AgentStart {
  /** It prints a result and exits, so there is no UI to reopen. */
  isHeadless: boolean;
  /** The agent's sessions that are away from this folder. */
  away: FollowedSession[];
  /** The one of them that the arguments ask to resume. Opened here, it would lack what the sandbox has done. */
  resumed: FollowedSession | undefined;
}

export async function readAgentStart(
  engine: Engine,
  agent: AgentName,
  { cwd, args }: { cwd: string; args: readonly string[] },
): Promise<AgentStart> {
  const definition = AGENT_DEFINITIONS[agent];
  const folder = await realPathOrSame(cwd);
  const away: FollowedSession[] = [];
  for (const { id, repo } of (await allRecords(engine.home)).filter(isAway))
    if (repo && relativeInside(repo.root, folder) !== null && !(await isKept(engine.home, id)))
      away.push(...(await sessionsIn(engine, id)).filter((session) => session.agent === agent));
  const named = away.find(({ sessionId }) => args.some((word) => word.endsWith(sessionId)));
  const resumed = named ?? (definition.continuesLatest(args) ? away[0] : undefined);
  return { isHeadless: definition.isHeadless(args), away, resumed };
}

export const restoresTerminal = (agent: AgentName): boolean => AGENT_DEFINITIONS[agent].restoresTerminal;
