import { dirname } from 'node:path';
import lockfile from 'proper-lockfile';
import { hasCode, LidhopError } from '../../shared/model/errors';
import { logIgnored } from './debug-log';
import { makePrivateFolder } from './files';

const STALE_MS = 5000;
const RETRY_MS = 50;

export const heartbeatLockFolder = (path: string): string => `${path}.lock`;

/** A lock that needs no native code, and so works on any host. It goes stale when its holder is killed or suspended. */
export async function withHeartbeatLock<T>(
  path: string,
  busyMessage: string,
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
      // Sleep stops the heartbeat, and the lock may then be lost. Each step under a lock rechecks what it changes, so
      // finishing is safer than stopping halfway.
      onCompromised: logIgnored(`keep the lock on ${path}`),
    })
    .catch((error: unknown) => {
      throw hasCode(error, 'ELOCKED') ? new LidhopError('busy', busyMessage) : error;
    });
  try {
    return await work();
  } finally {
    await unlock().catch(logIgnored(`release the lock on ${path}`));
  }
}
