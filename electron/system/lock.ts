import { constants } from 'node:fs';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, LidhopError } from '../../shared/errors';
import { makePrivateFolder } from './files';
import { heartbeatLockFolder, withHeartbeatLock } from './heartbeat-lock';

const USUAL_WAIT_MS = 7000;
const RETRY_MS = 25;
const LOCK_EXCLUSIVE_NOW = 2 | 4;
/** libuv's flag for opening a file that no other process may open. */
const WINDOWS_EXCLUSIVE = 0x1000_0000;

type Flock = (descriptor: number, operation: number) => number;
let flock: Flock | undefined;

/** Opens the file with the system's own lock on it. Undefined while another holder has that. */
async function openLocked(path: string): Promise<FileHandle | undefined> {
  const flags = constants.O_RDWR | constants.O_CREAT;
  if (process.platform === 'win32') {
    return open(path, flags | WINDOWS_EXCLUSIVE).catch((error: unknown) => {
      if (!hasCode(error, 'EBUSY')) throw error;
      return undefined;
    });
  }
  const koffi = await import('koffi');
  const library = process.platform === 'darwin' ? '/usr/lib/libSystem.B.dylib' : null;
  flock ??= koffi.load(library).func('int flock(int, int)') as Flock;
  const file = await open(path, flags, 0o600);
  if (flock(file.fd, LOCK_EXCLUSIVE_NOW) === 0) return file;
  const errno = koffi.errno();
  await file.close();
  if (errno !== koffi.os.errno.EWOULDBLOCK) throw new Error(`${path} could not be locked (error ${errno}).`);
  return undefined;
}

/** Runs `work` alone across processes. The system frees the lock when its holder dies, and not while it is suspended. */
export async function withLock<T>(
  path: string,
  busy: string,
  work: () => Promise<T>,
  waitMs = USUAL_WAIT_MS,
): Promise<T> {
  await makePrivateFolder(dirname(path));
  const giveUpAt = performance.now() + waitMs;
  let file: FileHandle | undefined;
  while (!(file = await openLocked(`${path}.flock`))) {
    if (performance.now() >= giveUpAt) throw new LidhopError('busy', busy);
    await sleep(RETRY_MS);
  }
  const held = file;
  try {
    // An earlier release may still be running, and knows only the heartbeat lock, so that one is taken too. The file is
    // empty unless a holder of both was killed, whose heartbeat lock then need not be waited for.
    if ((await held.stat()).size > 0) await rm(heartbeatLockFolder(path), { recursive: true, force: true });
    return await withHeartbeatLock(path, busy, () => held.truncate(1).then(work), waitMs);
  } finally {
    await held.truncate(0).finally(() => held.close());
  }
}
