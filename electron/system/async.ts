import { setImmediate } from 'node:timers/promises';
import { type Clock, sleep, systemClock, type Timer } from './clock';
import { logIgnored } from './debug-log';

/** A callback that does nothing. For a failure that is ignored on purpose, use `logIgnored`, which leaves a trace. */
export const noop = (): undefined => undefined;

/** Like `Promise.all(items.map(work))`, without opening half a million files at once. */
export async function mapLimited<T, R>(items: readonly T[], work: (item: T) => Promise<R>, limit = 32): Promise<R[]> {
  const results = new Array<R>(items.length);
  const queue = items.entries();
  const worker = async (): Promise<void> => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all(Array.from({ length: limit }, worker));
  return results;
}

/** Rejects with `onTimeout()` if `work` hasn't settled in time. The work itself is not cancelled. */
export async function withTimeout<T>(
  work: Promise<T>,
  milliseconds: number,
  onTimeout: () => Error,
  clock: Clock = systemClock,
): Promise<T> {
  let timer: Timer | undefined;
  const expiry = new Promise<never>((_, reject) => {
    timer = clock.after(milliseconds, () => reject(onTimeout()));
  });
  try {
    return await Promise.race([work, expiry]);
  } finally {
    timer?.cancel();
  }
}

/** Whether `work` succeeded in time. */
export function finishesWithin(
  work: Promise<unknown>,
  milliseconds: number,
  clock: Clock = systemClock,
): Promise<boolean> {
  const tooSlow = new Error('too slow');
  return withTimeout(work, milliseconds, () => tooSlow, clock).then(
    () => true,
    (error: unknown) => {
      if (error !== tooSlow) logIgnored('finish work that was being waited for')(error);
      return false;
    },
  );
}

/** Whether `test` came true in time. */
export async function pollUntil(
  test: () => Promise<boolean> | boolean,
  milliseconds: number,
  everyMs = 25,
  clock: Clock = systemClock,
): Promise<boolean> {
  const end = clock.monotonic() + milliseconds;
  while (!(await test())) {
    if (clock.monotonic() > end) return false;
    await sleep(clock, everyMs);
  }
  return true;
}

export interface Deferred<T> {
  promise: Promise<T>;
  resolve: (value: T) => void;
  reject: (error: unknown) => void;
}

export function deferred<T = void>(): Deferred<T> {
  const parts: Partial<Deferred<T>> = {};
  parts.promise = new Promise<T>((resolve, reject) => Object.assign(parts, { resolve, reject }));
  // The promise may be rejected before anyone waits for it.
  parts.promise.catch(noop);
  return parts as Deferred<T>;
}

/** Runs jobs one at a time, in the order given. */
export class SerialQueue {
  private last: Promise<unknown> = Promise.resolve();

  run<T>(job: () => Promise<T>): Promise<T> {
    const result = this.last.then(job);
    this.last = result.catch(noop);
    return result;
  }
}

/**
 * Lets a loop wait until there is something to do. If `wake` is called while the loop is busy, its next wait ends at
 * once.
 */
export class Wakeup {
  private woken: Deferred<void> = deferred();

  constructor(private readonly clock: Clock = systemClock) {}

  wake(): void {
    this.woken.resolve();
  }

  async wait(milliseconds: number): Promise<void> {
    const timer = this.clock.after(milliseconds, () => this.wake());
    await this.woken.promise;
    timer.cancel();
    this.woken = deferred();
  }
}

const ITEMS_PER_TURN = 1000;

/**
 * For a quick synchronous call on each of many files, which is several times cheaper than the thread pool. Timers and
 * connections get their turn every few milliseconds.
 */
export async function forEachInTurns<T>(items: Iterable<T>, work: (item: T) => void): Promise<void> {
  let count = 0;
  for (const item of items) {
    work(item);
    count++;
    if (count % ITEMS_PER_TURN === 0) await setImmediate();
  }
}
