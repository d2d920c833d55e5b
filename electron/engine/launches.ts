// The permissions and flags that a session is opened again with. They come from this computer, never from a host.
import type { AgentName, Permissions } from '../../shared/model/agents';
import { shellQuote } from '../../shared/text/shell-quote';
import type { SessionFacts } from '../agents/definition';
import { AGENT_DEFINITIONS } from '../agents/registry';
import type { SessionPlace } from '../agents/session-place';
import { type Launch, readLaunch, saveLaunch } from '../store/launches';
import type { Engine } from './engine';

/** The session's command line: that of its running agent, or else the one that was last saved. */
export async function launchArgumentsOf(
  { home }: Engine,
  agent: AgentName,
  place: SessionPlace,
): Promise<string[] | undefined> {
  if (place.id === '') return undefined;
  const live = await AGENT_DEFINITIONS[agent].launchArgumentsOf(place);
  return live ?? (await readLaunch(home, agent, place.id))?.launchArguments;
}

/** Reads how a session is set up, and saves how it was started. `earlier` serves if nothing was saved before. */
export async function readSessionFacts(
  { home }: Engine,
  agent: AgentName,
  place: SessionPlace,
  earlier?: Permissions,
): Promise<SessionFacts> {
  const definition = AGENT_DEFINITIONS[agent];
  if (place.id === '') return definition.readFacts(place, earlier);
  const saved = await readLaunch(home, agent, place.id);
  const [facts, live] = await Promise.all([
    definition.readFacts(place, saved?.permissions ?? earlier),
    definition.launchArgumentsOf(place),
  ]);
  const launchArguments = live ?? saved?.launchArguments;
  await saveLaunch(home, agent, place.id, { permissions: facts.permissions, launchArguments });
  return facts;
}

/**
 * How the session last ran here. Its transcript is read, since the user may have changed modes after the last saving.
 * `reported` is what a host says that it had, and can only restrict it.
 */
export async function latestLaunch(
  { home }: Engine,
  agent: AgentName,
  place: SessionPlace,
  reported: Permissions,
): Promise<Launch> {
  const definition = AGENT_DEFINITIONS[agent];
  const saved = await readLaunch(home, agent, place.id);
  const unsaved = { permissions: definition.withoutFullAccess(reported) };
  if ((await definition.conversationFiles(place)).length === 0) return saved ?? unsaved;
  return { ...saved, permissions: (await definition.readFacts(place, (saved ?? unsaved).permissions)).permissions };
}

/** `latestLaunch`, without reading the transcript if anything was saved. */
export const storedLaunch = async (
  engine: Engine,
  agent: AgentName,
  place: SessionPlace,
  reported: Permissions = {},
): Promise<Launch> => (await readLaunch(engine.home, agent, place.id)) ?? latestLaunch(engine, agent, place, reported);

/** A shell command, to be run in the repo. */
export function commandToReopen(agent: AgentName, place: SessionPlace, launch: Launch): string {
  const definition = AGENT_DEFINITIONS[agent];
  const command = shellQuote(...definition.resumeCommand(place, launch.permissions, launch.launchArguments));
  return place.cwd === place.repo || definition.resumeCommandNamesFolder
    ? command
    : `cd ${shellQuote(place.cwd)} && ${command}`;
}
