// Replaces the two kinds of real waiting that `settle` can't see, and that fake time would therefore run ahead of.
import { vi } from 'vitest';

// The real lock's waiters poll on a real timer. These wait in line.
vi.mock('../../../electron/system/lock', async () => {
  const { LidhopError } = await import('../../../shared/model/errors');
  const lastInLine = new Map();
  async function withLock(path, busy, work, waitMs) {
    if (waitMs === 0 && lastInLine.has(path)) throw new LidhopError('busy', busy);
    const result = Promise.allSettled([lastInLine.get(path)]).then(() => work());
    lastInLine.set(path, result);
    try {
      return await result;
    } finally {
      if (lastInLine.get(path) === result) lastInLine.delete(path);
    }
  }
  return { withLock };
});

// Node doesn't list compression in its thread pool among the active resources.
vi.mock('node:zlib', async (importOriginal) => {
  const zlib = await importOriginal();
  const deflate = (...args) => args.at(-1)(null, zlib.deflateSync(...args.slice(0, -1)));
  return { ...zlib, deflate };
});
