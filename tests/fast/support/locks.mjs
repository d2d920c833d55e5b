// Stands in for system/lock.ts, whose waiters poll in real time while fake time would run on without them.
// Use it with `vi.mock('../../electron/system/lock', () => import('./support/locks.mjs'))`.
import { LidhopError } from '../../../shared/model/errors';

const lastInLine = new Map();

export async function withLock(path, busy, work, waitMs) {
  if (waitMs === 0 && lastInLine.has(path)) throw new LidhopError('busy', busy);
  const result = Promise.allSettled([lastInLine.get(path)]).then(() => work());
  lastInLine.set(path, result);
  try {
    return await result;
  } finally {
    if (lastInLine.get(path) === result) lastInLine.delete(path);
  }
}
