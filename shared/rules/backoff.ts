import { MINUTE, SECOND } from '../text/quantities';

/** How long to wait after this many failures in a row. The wait doubles, and has jitter so that callers don't retry in step. */
export function backoffMs(failures: number, firstMs = SECOND, longestMs = MINUTE, random = Math.random()): number {
  return Math.round(Math.min(firstMs * 2 ** (failures - 1), longestMs) * (1 - random / 4));
}
