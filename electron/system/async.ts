import { setTimeout as sleep } from 'node:timers/promises';

export const ignore = (): undefined => undefined;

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
export async function withTimeout<T>(work: Promise<T>, milliseconds: number, onTimeout: () => Error): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const expiry = new Promise<never>((_, reject) => (timer = setTimeout(() => reject(onTimeout()), milliseconds)));
  try {
    return await Promise.race([work, expiry]);
  } finally {
    clearTimeout(timer);
  }
}

/** Whether `work` succeeded in time. */
export function finishesWithin(work: Promise<unknown>, milliseconds: number): Promise<boolean> {
  return withTimeout(work, milliseconds, () => new Error('too slow')).then(
    () => true,
    () => false,
  );
}

/** Whether `test` came true in time. */
export async function pollUntil(
  test: () => Promise<boolean> | boolean,
  milliseconds: number,
  everyMs = 25,
): Promise<boolean> {
  const end = performance.now() + milliseconds;
  while (!(await test())) {
    if (performance.now() > end) return false;
    await sleep(everyMs);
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
  // It may be rejected before anyone waits for it.
  parts.promise.catch(ignore);
  return parts as Deferred<T>;
}

/** Runs jobs one at a time, in the order given. */
export class Serial {
  private last: Promise<unknown> = Promise.resolve();

  run<T>(job: () => Promise<T>): Promise<T> {
    const result = this.last.then(job);
    this.last = result.catch(ignore);
    return result;
  }
}

/** Lets a loop rest until there is something to do. A ring while it is busy ends its next rest at once. */
export class Bell {
  private rung: Deferred<void> = deferred();

  ring(): void {
    this.rung.resolve();
  }

  async rest(milliseconds: number): Promise<void> {
    const timer = setTimeout(() => this.ring(), milliseconds);
    await this.rung.promise;
    clearTimeout(timer);
    this.rung = deferred();
  }
}
