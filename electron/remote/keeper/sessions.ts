// The one place that decides which sessions a sandbox has, and which conversation each of its agents goes on with.
//
// The moved sessions were handed off, or begun for `lidhop run`. The user can begin later ones in an agent's own UI, as
// with /clear. The agents' folders are emptied for each handoff, so they hold no others.
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { Manifest } from '../../../shared/model/manifest';
import type { SideFile } from '../../../shared/model/side-file';
import { type MovedSession, movedSessions, type Spec, withStartedSession } from '../../../shared/model/spec';
import { AGENT_HOME_PREFIX } from '../../agents/definition';
import { folderOfLaterSession, parseLaterSessionName } from '../../agents/later-sessions';
import { folderOfOtherSession, parseOtherSessionName } from '../../agents/other-sessions';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { SessionPlace } from '../../agents/session-place';
import { readText } from '../../system/files';
import { removeFolder } from '../../system/remove-folder';
import { installationOf, type Keeper } from './keeper';
import { hasWorkBegun } from './leftovers';

export function sessionAt({ spec }: Keeper, position: number): MovedSession {
  const session = movedSessions(spec)[position];
  if (!session) throw new LidhopError('protocol', 'The sandbox has no such session.');
  return session;
}

export const sessionsOfAgent = ({ spec }: Keeper, agent: AgentName): MovedSession[] =>
  movedSessions(spec).filter((session) => session.agent === agent);

const movedIds = (keeper: Keeper, agent: AgentName): string[] =>
  sessionsOfAgent(keeper, agent).flatMap(({ sessionId }) => sessionId ?? []);

export function placeOf(keeper: Keeper, session: MovedSession, id = session.sessionId): SessionPlace {
  const { repo } = keeper.layout;
  return { home: installationOf(keeper, session.agent).home, repo, cwd: join(repo, session.folder), id: id ?? '' };
}

const notesFolder = ({ layout }: Keeper): string => join(layout.keeper, 'sessions');

/** What has changed about a session since the handoff is kept in files, for the keepers that come after this one. */
function noteFile(keeper: Keeper, position: number, name: 'current-session' | 'is-planning'): string {
  // Earlier releases keep this one here.
  if (position === 0 && name === 'current-session') return join(keeper.layout.keeper, name);
  return join(notesFolder(keeper), `${position}-${name}`);
}

async function writeNote(path: string, text: string | undefined): Promise<void> {
  if (text === undefined) return rm(path, { force: true });
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, text);
}

/** Undefined unless `id` names a later session. It may come from a file that an agent could write to. */
function asLaterSessionId(keeper: Keeper, position: number, id: string | undefined): string | undefined {
  const { agent } = sessionAt(keeper, position);
  return id && !movedIds(keeper, agent).includes(id) && AGENT_DEFINITIONS[agent].isSessionId(id) ? id : undefined;
}

const switchedId = async (keeper: Keeper, position: number): Promise<string | undefined> =>
  asLaterSessionId(keeper, position, await readText(noteFile(keeper, position, 'current-session')));

/** The conversation that the session's next run resumes. Null until the agent has begun a new session. */
export const currentSessionId = async (keeper: Keeper, position: number): Promise<string | null> =>
  (await switchedId(keeper, position)) ?? sessionAt(keeper, position).sessionId;

/** Makes `id` the session's current conversation. Undefined goes back to the one that moved. */
export const switchSession = (keeper: Keeper, position: number, id: string | undefined): Promise<void> =>
  writeNote(noteFile(keeper, position, 'current-session'), asLaterSessionId(keeper, position, id));

/** Undefined while the session's mode is the one that it had on the laptop. */
export async function readPlanMode(keeper: Keeper, position: number): Promise<boolean | undefined> {
  const note = await readText(noteFile(keeper, position, 'is-planning'));
  return note ? note === 'true' : undefined;
}

export const writePlanMode = (keeper: Keeper, position: number, isPlanning: boolean): Promise<void> =>
  writeNote(noteFile(keeper, position, 'is-planning'), String(isPlanning));

/**
 * Whether a run has opened the session that it was meant to: an agent may silently begin a new one for an id that it
 * doesn't know. In a sandbox that has no session yet, this one becomes the first.
 */
export async function acceptOpenedSession(keeper: Keeper, position: number, id: string): Promise<boolean> {
  const isId = AGENT_DEFINITIONS[sessionAt(keeper, position).agent].isSessionId(id);
  if (!isId || id !== ((await currentSessionId(keeper, position)) ?? id)) return false;
  keeper.spec = withStartedSession(keeper.spec, id);
  return true;
}

type CurrentSessions = Pick<Manifest, 'currentSession' | 'otherCurrentSessions'>;

export async function currentSessions(keeper: Keeper): Promise<CurrentSessions> {
  const otherCurrentSessions: Record<string, string> = {};
  for (const [place, { sessionId }] of (keeper.spec.otherSessions ?? []).entries()) {
    const id = await switchedId(keeper, place + 1);
    if (id) otherCurrentSessions[sessionId] = id;
  }
  return { currentSession: await switchedId(keeper, 0), otherCurrentSessions };
}

/** The later sessions, each with the first moved session of its agent. */
async function laterSessions(keeper: Keeper): Promise<{ session: MovedSession; id: string }[]> {
  const later = [];
  for (const agent of new Set(movedSessions(keeper.spec).map((session) => session.agent))) {
    const [session] = sessionsOfAgent(keeper, agent);
    if (!session?.sessionId) continue;
    const { home } = installationOf(keeper, agent);
    const ids = await AGENT_DEFINITIONS[agent].laterSessions(home, movedIds(keeper, agent));
    later.push(...ids.map((id) => ({ session, id })));
  }
  return later;
}

const filesOf = (keeper: Keeper, session: MovedSession, id: string): Promise<SideFile[]> =>
  AGENT_DEFINITIONS[session.agent].files(placeOf(keeper, session, id));

/** Takes up a checkpoint's sessions, once their files have been written. */
export async function adoptSessions(keeper: Keeper, manifest: Manifest): Promise<void> {
  await removeFolder(notesFolder(keeper));
  for (const [position, { sessionId }] of movedSessions(keeper.spec).entries()) {
    const current = position === 0 ? manifest.currentSession : manifest.otherCurrentSessions?.[sessionId ?? ''];
    await switchSession(keeper, position, current);
  }
}

/** Takes a new spec. A session that a standby no longer has is removed, or it would come home as a later one. */
export async function takeSpec(keeper: Keeper, spec: Spec): Promise<void> {
  const kept = movedSessions(spec).map(({ sessionId }) => sessionId);
  const dropped = movedSessions(keeper.spec).filter(({ sessionId }) => !kept.includes(sessionId));
  keeper.spec = spec;
  if (await hasWorkBegun(keeper)) return;
  for (const session of dropped)
    for (const { path } of session.sessionId ? await filesOf(keeper, session, session.sessionId) : [])
      await rm(path, { force: true });
}

/** The files of all the sessions, under the names that they have in a checkpoint. */
export async function sessionFiles(keeper: Keeper): Promise<SideFile[]> {
  const files: SideFile[] = [];
  const add = async (session: MovedSession, id: string, folder: string): Promise<void> => {
    for (const { name, path } of await filesOf(keeper, session, id))
      files.push({ name: folder ? `${folder}/${name}` : name, path });
  };
  for (const [position, session] of movedSessions(keeper.spec).entries()) {
    const { agent, sessionId } = session;
    if (sessionId) await add(session, sessionId, position === 0 ? '' : folderOfOtherSession(agent, sessionId));
  }
  for (const { session, id } of await laterSessions(keeper)) {
    const { agent } = session;
    await add(session, id, agent === keeper.spec.agent ? folderOfLaterSession(id) : folderOfOtherSession(agent, id));
  }
  return files;
}

/** Where a checkpoint's file for an agent or one of its sessions belongs, or null if nothing here knows the name. */
export async function locateAgentFile(keeper: Keeper, fullName: string): Promise<string | null> {
  const other = parseOtherSessionName(fullName);
  const agent = other?.agent ?? keeper.spec.agent;
  const { id, name } = other ?? parseLaterSessionName(agent, fullName) ?? { id: keeper.spec.sessionId, name: fullName };
  const sessions = sessionsOfAgent(keeper, agent);
  const moved = sessions.find(({ sessionId }) => sessionId === id);
  // The first session's agent has its later sessions elsewhere, so this is one that the spec doesn't name yet.
  if (other && !moved && agent === keeper.spec.agent) return null;
  const session = moved ?? sessions[0];
  if (!session) return null;
  const place = placeOf(keeper, session, id);
  if (name.startsWith(AGENT_HOME_PREFIX)) return join(place.home, name.slice(AGENT_HOME_PREFIX.length));
  return AGENT_DEFINITIONS[agent].locate(place, name);
}
