import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { sessionIdSchema } from '../../../shared/model/agents';
import type { SideFile } from '../../../shared/model/side-file';
import { laterSessionFolder } from '../../agents/definition';
import { HEADLESS_AGENTS } from '../../agents/headless';
import { readText } from '../../system/files';
import { type Keeper, sessionPlace } from './keeper';

// The agent's folder is emptied for each handoff, so every session in it but the first was begun here.

const currentSessionFile = ({ layout }: Pick<Keeper, 'layout'>): string => join(layout.keeper, 'current-session');

export async function readCurrentSession(keeper: Pick<Keeper, 'layout'>): Promise<string | undefined> {
  return sessionIdSchema.safeParse(await readText(currentSessionFile(keeper))).data;
}

export async function setCurrentSession(keeper: Keeper, id: string | undefined): Promise<void> {
  const current = (keeper.currentSession = id === keeper.spec.sessionId ? undefined : id);
  await (current ? writeFile(currentSessionFile(keeper), current) : rm(currentSessionFile(keeper), { force: true }));
}

/** The files of the session that was handed off, and of every later one. */
export async function sessionFiles(keeper: Keeper): Promise<SideFile[]> {
  const [agent, place] = [HEADLESS_AGENTS[keeper.spec.agent], sessionPlace(keeper)];
  if (!place.id) return [];
  const files = await agent.files(place);
  for (const id of await agent.laterSessions(place)) {
    for (const { name, path } of await agent.files({ ...place, id }))
      files.push({ name: `${laterSessionFolder(id)}/${name}`, path });
  }
  return files;
}
