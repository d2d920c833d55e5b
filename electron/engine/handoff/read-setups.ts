// Reads what the sessions of a handoff have besides their repo and conversation: hooks, MCP servers, plugins and settings.
import type { Terms } from '../../../shared/model/terms';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { type AgentSetup, NO_SETUP, type SetupRequest } from '../../agents/setup';
import type { Engine } from '../engine';
import { launchArgumentsOf } from '../launches';
import type { SessionToMove } from './contents';

/** What a set-up is read for, whichever the session is. */
export type SetupScope = Omit<SetupRequest, 'launchArguments'>;

export const setupScopeOf = (mainRepo: string, terms: Terms): SetupScope => ({
  mainRepo,
  namedVariables: terms.env,
  network: { mode: terms.network, allow: terms.allow },
});

/** The part that belongs to the repo, whichever agents work in it. */
function readRepoSetup(_root: string, _scope: SetupScope): Promise<AgentSetup> {
  return Promise.resolve(NO_SETUP);
}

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

/** The sessions, each with its set-up as it is now. */
export async function withSetups<Session extends SessionToMove>(
  engine: Engine,
  [first, ...others]: readonly [Session, ...Session[]],
  scope: SetupScope,
): Promise<[Session, ...Session[]]> {
  const read = async ({ agent, place }: Session): Promise<AgentSetup> => {
    const launchArguments = await launchArgumentsOf(engine, agent, place);
    return AGENT_DEFINITIONS[agent].readSetup(place, { ...scope, launchArguments });
  };
  const [own, ofRepo, rest] = await Promise.all([
    read(first),
    readRepoSetup(first.place.repo, scope),
    Promise.all(others.map(async (session) => ({ ...session, setup: await read(session) }))),
  ]);
  return [{ ...first, setup: withRepoPart(own, ofRepo) }, ...rest];
}

export const setupsOf = (sessions: readonly SessionToMove[]): AgentSetup[] =>
  sessions.flatMap(({ setup }) => setup ?? []);

/** The real paths of the other folders that the sessions may work in. */
export const extraFoldersOf = (sessions: readonly SessionToMove[]): string[] => [
  ...new Set(setupsOf(sessions).flatMap(({ extraFolders }) => extraFolders)),
];
