import { join } from 'node:path';
import type { SandboxRecord } from '../../shared/model/sandbox-record';
import { isKept } from '../store/fence';
import { lstatIfExists } from '../system/files';

/** A value that changes when the user does something that may fix a repo's problem: saves a key, runs `keep`, and so on. */
export function userChangesStamp(home: string, records: readonly SandboxRecord[]): Promise<unknown[]> {
  const fileTimes = ['keys.json', 'settings.json', 'hosts.json'].map(
    async (name) => (await lstatIfExists(join(home, name)))?.mtimeMs,
  );
  return Promise.all([...fileTimes, ...records.map(({ id }) => isKept(home, id))]);
}
