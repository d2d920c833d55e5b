// Reads what the sessions of a handoff have besides their repo and conversation: hooks, MCP servers, plugins and settings.
import type { SetupAgreement } from '../../../shared/model/setup-agreement';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { AgentSetup, SetupRequest } from '../../agents/setup';
import { sideFilesUnder } from '../../agents/side-folders';
import type { Engine } from '../engine';
import { withMovableFolders } from '../extra-folders/choose';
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
  const read = async ({ agent, place }: Session): Promise<AgentSetup> => {
    const launchArguments = await launchArgumentsOf(engine, agent, place);
    return AGENT_DEFINITIONS[agent].readSetup(place, { ...request, launchArguments });
  };
  const [ofRepo, own, ...ofOthers] = await Promise.all([
    readGitHooks(first.place, { ...request, launchArguments: undefined }),
    read(first),
    ...others.map(read),
  ]);
  const movable = await withMovableFolders(engine.home, first.place.repo, [withRepoPart(own, ofRepo), ...ofOthers]);
  const setups = await Promise.all(
    movable
      .map((setup) => (agreement ? withinAgreement(setup, agreement) : setup))
      .map(async (setup) => ({ ...setup, files: await sideFilesUnder(setup.fileRoots) })),
  );
  return [
    { ...first, setup: setups[0] },
    ...others.map((session, position) => ({ ...session, setup: setups[position + 1] })),
  ];
}

export const setupsOf = (sessions: readonly SessionToMove[]): SessionSetup[] =>
  sessions.flatMap(({ setup }) => setup ?? []);
