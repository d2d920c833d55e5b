import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { permissionsSchema } from '../../shared/model/agent-schemas';
import type { AgentName } from '../../shared/model/agents';
import { DAY } from '../../shared/text/quantities';
import { listFolder, lstatIfExists } from '../system/files';
import { StoredFormat } from './stored-file';

// How each session that may move was started on this computer. The arguments may hold secrets, and never leave it.

const launchSchema = z.object({
  permissions: permissionsSchema,
  /** The words after the program's name. Absent if no process had the session open. */
  launchArguments: z.array(z.string()).optional(),
});
export type Launch = z.infer<typeof launchSchema>;

const KEPT_MS = 90 * DAY;

const format = new StoredFormat(launchSchema);
const folderOf = (home: string): string => join(home, 'launches');
const fileOf = (home: string, agent: AgentName, id: string): string => join(folderOf(home), `${agent}-${id}.json`);

export const readLaunch = (home: string, agent: AgentName, id: string): Promise<Launch | undefined> =>
  format.read(fileOf(home, agent, id));

export const saveLaunch = (home: string, agent: AgentName, id: string, launch: Launch): Promise<void> =>
  format.write(fileOf(home, agent, id), launch);

export async function expireLaunches(home: string, now: number): Promise<void> {
  for (const name of await listFolder(folderOf(home))) {
    const path = join(folderOf(home), name);
    if (((await lstatIfExists(path))?.mtimeMs ?? now) < now - KEPT_MS) await rm(path, { force: true });
  }
}
