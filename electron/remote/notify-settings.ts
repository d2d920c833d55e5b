// Each computer's notification targets on a host. They are outside every sandbox, in files that only the host's user can read.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type NotifySettings, notifySettingsSchema } from '../../shared/model/notify';
import { listFolder, readText, writeJson } from '../system/files';
import { parseRow } from '../system/json-rows';

const SUFFIX = '.v1.json';

const folderOf = (hostFolder: string): string => join(hostFolder, 'notify');
const fileOf = (hostFolder: string, computerId: string): string =>
  join(folderOf(hostFolder), encodeURIComponent(computerId) + SUFFIX);

/** A damaged file reads as none, and the computer then sends its targets again. */
export async function readNotifySettings(hostFolder: string, computerId: string): Promise<NotifySettings | undefined> {
  return notifySettingsSchema.safeParse(parseRow((await readText(fileOf(hostFolder, computerId))) ?? '')).data;
}

export function saveNotifySettings(
  hostFolder: string,
  computerId: string,
  settings: NotifySettings | null,
): Promise<void> {
  const file = fileOf(hostFolder, computerId);
  return settings ? writeJson(file, { version: 1, ...settings }) : rm(file, { force: true });
}

/** By computer. */
export async function notifyRevisions(hostFolder: string): Promise<Record<string, string>> {
  const revisions: Record<string, string> = {};
  for (const name of (await listFolder(folderOf(hostFolder))).filter((one) => one.endsWith(SUFFIX))) {
    const computerId = decodeURIComponent(name.slice(0, -SUFFIX.length));
    revisions[computerId] = (await readNotifySettings(hostFolder, computerId))?.revision ?? 'damaged';
  }
  return revisions;
}
