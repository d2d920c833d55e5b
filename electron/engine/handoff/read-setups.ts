// Reads what the sessions of a handoff have besides their repo and conversation: hooks, MCP servers, plugins and settings.
import type { SetupAgreement } from '../../../shared/model/setup-agreement';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { AgentSetup, SetupRequest } from '../../agents/setup';
import { sideFilesUnder } from '../../agents/side-folders';
import type { Engine } from '../engine';
import { readGitHooks } from '../git-hooks';
import { launchArgumentsOf } from '../launches';
import { withinAgreement } from './agreement';
import type { SessionSetup, SessionToMove } from './contents';

/** What a set-up is read for, whichever the session is. */
export interface SetupScope extends Omit<SetupRequest, 'launchArguments'> {
  /** For a handoff that nobody is asked about. Under the consent of an earlier release, no set-up moves. */
  agreement?: SetupAgreement | 'earlier release';
}

export const agreementOf = ({ agreement }: SetupScope): SetupAgreement | undefined =>
  agreement === 'earlier release' ? undefined : agreement;

/** The repo's part goes with the first session's, and is `agentSetup.repo` in the spec. */
function withRepoPart(own: AgentSetup, repo: AgentSetup): AgentSetup {
  return {
    forSandbox: { ...own.forSandbox, repo: repo.forSandbox },
    fileRoots: { ...own.fileRoots, ...repo.fileRoots },
    secrets: { ...own.secrets, ...repo.secrets },
    providedVariables: [...own.providedVariables, ...repo.providedVariables],
    extraFolders: [...own.extraFolders, ...repo.extraFolders],
    carried: [...own.carried, ...repo.carried],
    gaps: [...own.gaps, ...repo.gaps],
    programs: [...own.programs, ...repo.programs],
  };
}

/** The sessions, each with its set-up as it is now. Fails if that would drop a rule which the scope's agreement doesn't. */
export async function withSetups<Session extends SessionToMove>(
  engine: Engine,
  [first, ...others]: readonly [Session, ...Session[]],
  scope: SetupScope,
): Promise<[Session, ...Session[]]> {
  const { agreement, ...request } = scope;
  if (agreement === 'earlier release') return [first, ...others];
  const read = async (session: Session): Promise<Session> => {
    const { agent, place } = session;
    const launchArguments = await launchArgumentsOf(engine, agent, place);
    const [own, ofRepo] = await Promise.all([
      AGENT_DEFINITIONS[agent].readSetup(place, { ...request, launchArguments }),
      session === first ? readGitHooks(place, { ...request, launchArguments: undefined }) : undefined,
    ]);
    const whole = ofRepo ? withRepoPart(own, ofRepo) : own;
    const setup = agreement ? withinAgreement(whole, agreement) : whole;
    return { ...session, setup: { ...setup, files: await sideFilesUnder(setup.fileRoots) } };
  };
  return Promise.all([read(first), ...others.map(read)]);
}

export const setupsOf = (sessions: readonly SessionToMove[]): SessionSetup[] =>
  sessions.flatMap(({ setup }) => setup ?? []);

/** The real paths of the other folders that the sessions may work in. */
export const extraFoldersOf = (sessions: readonly SessionToMove[]): string[] => [
  ...new Set(setupsOf(sessions).flatMap(({ extraFolders }) => extraFolders)),
];
