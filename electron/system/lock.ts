import { spawn } from 'node:child_process';
import { constants } from 'node:fs';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, LidhopError } from '../../shared/model/errors';
import { makePrivateFolder } from './files';
import { heartbeatLockFolder, withHeartbeatLock } from './heartbeat-lock';
import { exitCodeOf } from './run';

const USUAL_WAIT_MS = 7000;
const RETRY_MS = 50;
/** Open flags that take the lock along with the file: O_EXLOCK on macOS, and libuv's UV_FS_O_EXLOCK on Windows. */
const LOCKING_FLAGS: Partial<Record<string, number>> = { darwin: 0x20 | constants.O_NONBLOCK, win32: 0x1000_0000 };

/**
 * Linux has no open flag that locks. The lock that `flock` takes belongs to the open file, and so outlasts that
 * program.
 */
async function lockOnLinux({ fd }: FileHandle): Promise<boolean> {
  const code = await exitCodeOf(spawn('flock', ['-n', '3'], { stdio: ['ignore', 'ignore', 'ignore', fd] }));
  if (code > 1) throw new Error(`flock failed with the exit code ${code}.`);
  return code === 0;
}

/** Opens the file with the system's own lock on it. Undefined while another holder has that. */
async function openLocked(path: string): Promise<FileHandle | undefined> {
  const lockingFlags = LOCKING_FLAGS[process.platform];
  const file = await open(path, constants.O_RDWR | constants.O_CREAT | (lockingFlags ?? 0), 0o600).catch(
    (error: unknown) => {
      if (!hasCode(error, 'EAGAIN', 'EBUSY')) throw error;
      return undefined;
    },
  );
  if (!file || lockingFlags) return file;
  let isLocked = false;
  try {
    isLocked = await lockOnLinux(file);
    return isLocked ? file : undefined;
  } finally {
    if (!isLocked) await file.close();
  }
}

/**
 * Runs `work` while no other process holds the lock at `path`. The system frees the lock when its holder dies, and not
 * while it is suspended.
 */
export async function withLock<T>(
  path: string,
  busyMessage: string,
  work: () => Promise<T>,
  waitMs = USUAL_WAIT_MS,
): Promise<T> {
  await makePrivateFolder(dirname(path));
  const giveUpAt = performance.now() + waitMs;
  let file = await openLocked(`${path}.flock`);
  while (!file) {
    if (performance.now() >= giveUpAt) throw new LidhopError('busy', busyMessage);
    await sleep(RETRY_MS);
    file = await openLocked(`${path}.flock`);
  }
  const held = file;
  try {
    // An earlier release may still be running, and knows only the heartbeat lock, so that one is taken too. The file is
    // empty unless a holder of both was killed, whose heartbeat lock then need not be waited for.
    if ((await held.stat()).size > 0) await rm(heartbeatLockFolder(path), { recursive: true, force: true });
    return await withHeartbeatLock(path, busyMessage, () => held.truncate(1).then(work), waitMs);
  } finally {
    await held.truncate(0).finally(() => held.close());
  }
}
