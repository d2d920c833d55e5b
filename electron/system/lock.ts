import { dirname } from 'node:path';
import lockfile from 'proper-lockfile';
import { hasCode, LidhopError } from '../../shared/errors';
import { ignore } from './async';
import { makePrivateFolder } from './files';

const STALE_MS = 5000;
const RETRY_MS = 50;

/** Runs `work` alone across processes. By default it waits just long enough for a killed holder's lock to go stale. */
export async function withLock<T>(
  path: string,
  busy: string,
  work: () => Promise<T>,
  waitMs = STALE_MS + 2000,
): Promise<T> {
  await makePrivateFolder(dirname(path));
  const unlock = await lockfile
    .lock(path, {
      realpath: false,
      stale: STALE_MS,
      update: 1000,
      retries: { retries: waitMs / RETRY_MS, factor: 1, minTimeout: RETRY_MS },
      // Sleep stops the heartbeat. Each step under a lock rechecks what it changes, so finishing beats dying halfway.
      onCompromised: ignore,
    })
    .catch((error: unknown) => {
      throw hasCode(error, 'ELOCKED') ? new LidhopError('busy', busy) : error;
    });
  try {
    return await work();
  } finally {
    await unlock().catch(ignore);
  }
}
