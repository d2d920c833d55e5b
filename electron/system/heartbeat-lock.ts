import { dirname } from 'node:path';
import lockfile from 'proper-lockfile';
import { hasCode, LidhopError } from '../../shared/model/errors';
import { ignore } from './async';
import { makePrivateFolder } from './files';

const STALE_MS = 5000;
const RETRY_MS = 50;

export const heartbeatLockFolder = (path: string): string => `${path}.lock`;

/** A lock that needs no native code, and so works on any host. It goes stale when its holder is killed or suspended. */
export async function withHeartbeatLock<T>(
  path: string,
  busy: string,
  work: () => Promise<T>,
  waitMs: number,
): Promise<T> {
  await makePrivateFolder(dirname(path));
  const unlock = await lockfile
    .lock(path, {
      lockfilePath: heartbeatLockFolder(path),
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
