// The one place that decides which sessions a sandbox has, and which of them the agent goes on with.
//
// The first is the one that was handed off, or that the agent began for `lidhop run`. The user can begin later ones in
// the agent's own UI, as with /clear. The agent's folder is emptied for each handoff, so it holds no others.
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { SideFile } from '../../../shared/model/side-file';
import { withStartedSession } from '../../../shared/model/spec';
import type { SessionPlace } from '../../agents/session-place';
import { folderOfLaterSession, parseLaterSessionName } from '../../agents/later-sessions';
import { readText } from '../../system/files';
import { agentFolder, definitionOf, type Keeper } from './keeper';

const switchedSessionFile = ({ layout }: Keeper): string => join(layout.keeper, 'current-session');

function placeOf(keeper: Keeper, id: string | null): SessionPlace {
  return { home: keeper.layout.agentHome, repo: keeper.layout.repo, cwd: agentFolder(keeper), id: id ?? '' };
}

/** Null until the agent has begun a new session. */
export const firstSessionId = ({ spec }: Keeper): string | null => spec.sessionId;

/** The session that the agent's next run resumes. */
export const currentSessionId = (keeper: Keeper): string | null => keeper.switchedSessionId ?? firstSessionId(keeper);

export const currentPlace = (keeper: Keeper): SessionPlace => placeOf(keeper, currentSessionId(keeper));

/** Undefined unless `id` names a later session. It may come from a file that an agent could write to. */
function asLaterSessionId(keeper: Keeper, id: string | undefined): string | undefined {
  return id !== undefined && id !== firstSessionId(keeper) && definitionOf(keeper).isSessionId(id) ? id : undefined;
}

/** Takes up the choice of session that an earlier keeper of this sandbox saved. */
export async function loadCurrentSession(keeper: Keeper): Promise<void> {
  keeper.switchedSessionId = asLaterSessionId(keeper, await readText(switchedSessionFile(keeper)));
}

/** Makes `id` the current session. Undefined goes back to the first. */
export async function switchSession(keeper: Keeper, id: string | undefined): Promise<void> {
  const laterId = asLaterSessionId(keeper, id);
  keeper.switchedSessionId = laterId;
  if (laterId) await writeFile(switchedSessionFile(keeper), laterId);
  else await rm(switchedSessionFile(keeper), { force: true });
}

/**
 * Whether a run has opened the session that it was meant to: an agent may silently begin a new one for an id that it
 * doesn't know. In a sandbox that has no session yet, this one becomes the first.
 */
export function acceptOpenedSession(keeper: Keeper, id: string): boolean {
  if (!definitionOf(keeper).isSessionId(id) || id !== (currentSessionId(keeper) ?? id)) return false;
  keeper.spec = withStartedSession(keeper.spec, id);
  return true;
}

/** The files of all the sessions, under the names that they have in a checkpoint. */
export async function sessionFiles(keeper: Keeper): Promise<SideFile[]> {
  const firstId = firstSessionId(keeper);
  if (!firstId) return [];
  const agent = definitionOf(keeper);
  const first = placeOf(keeper, firstId);
  const files = await agent.files(first);
  for (const id of await agent.laterSessions(first)) {
    for (const { name, path } of await agent.files(placeOf(keeper, id)))
      files.push({ name: `${folderOfLaterSession(id)}/${name}`, path });
  }
  return files;
}

/** Where a checkpoint's file of any of the sessions belongs, or null if the agent doesn't know the name. */
export function locateSessionFile(keeper: Keeper, name: string): Promise<string | null> {
  const later = parseLaterSessionName(keeper.spec.agent, name);
  return definitionOf(keeper).locate(placeOf(keeper, later?.id ?? firstSessionId(keeper)), later?.name ?? name);
}
