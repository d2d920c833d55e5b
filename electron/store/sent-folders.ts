// The extra folders that this computer has sent to a sandbox. A return changes no others, whatever the sandbox claims.
import * as z from 'zod';
import { sandboxFile } from './sandbox-folder';
import { StoredFormat } from './stored-file';

const format = new StoredFormat(z.object({ paths: z.array(z.string()) }));
const fileOf = (home: string, id: string): string => sandboxFile(home, id, 'sent-folders.json');

export const readSentFolders = async (home: string, id: string): Promise<string[]> =>
  (await format.read(fileOf(home, id)))?.paths ?? [];

/** Replaces the list, for a new handoff. */
export async function setSentFolders(home: string, id: string, paths: readonly string[] = []): Promise<void> {
  if ((await readSentFolders(home, id)).join('\0') !== paths.join('\0'))
    await format.write(fileOf(home, id), { paths: [...paths] });
}

/** A standby may take over from any checkpoint that it was sent, so its list only grows. */
export async function addSentFolders(home: string, id: string, paths: readonly string[] = []): Promise<void> {
  await setSentFolders(home, id, [...new Set([...(await readSentFolders(home, id)), ...paths])]);
}
