import { createHash } from 'node:crypto';
import { join } from 'node:path';
import * as z from 'zod';
import { StoredFormat } from './stored-file';

// Which SSH client last logged in to a server. This is a cache: without it, a connection only takes longer.

const fileSchema = z.object({ client: z.enum(['library', 'system']) });
export type SshClientName = z.infer<typeof fileSchema>['client'];
const format = new StoredFormat(fileSchema);

/** One file for each login, so that no lock is needed. Its name doesn't show the server's address. */
function fileOf(home: string, login: string): string {
  return join(home, 'ssh', `client-${createHash('sha256').update(login).digest('hex').slice(0, 16)}.json`);
}

export async function readSshClient(home: string, login: string): Promise<SshClientName | undefined> {
  return (await format.read(fileOf(home, login)))?.client;
}

export const saveSshClient = (home: string, login: string, client: SshClientName): Promise<void> =>
  format.write(fileOf(home, login), { client });
