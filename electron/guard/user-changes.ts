import { join } from 'node:path';
import type { SandboxRecord } from '../../shared/model/sandbox-record';
import { secretFiles } from '../store/all-secrets';
import { isKept } from '../store/fence';
import { lstatIfExists } from '../system/files';

/** A value that changes when the user does something that may fix a repo's problem: saves a key, runs `keep`, and so on. */
export function userChangesStamp(home: string, records: readonly SandboxRecord[]): Promise<unknown[]> {
  const files = [...secretFiles(home), join(home, 'settings.json'), join(home, 'hosts.json')];
  const fileTimes = files.map(async (file) => (await lstatIfExists(file))?.mtimeMs);
  return Promise.all([...fileTimes, ...records.map(({ id }) => isKept(home, id))]);
}
