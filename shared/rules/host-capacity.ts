import { LidhopError } from '../model/errors';
import { formatBytes, MEGABYTE } from '../text/quantities';

/** An idle agent with its keeper and warden takes about 400 MB. */
const LEAST_MEMORY = 512 * MEGABYTE;
const SPARE_DISK = 200 * MEGABYTE;
/** What arrives is held in the host's cache, as a pack in the sandbox, as the repo's history and as files. */
const DISK_PER_BYTE_SENT = 4;

export function requireCapacity(freeMemory: number, freeDisk: number, bytes: number): void {
  if (freeMemory < LEAST_MEMORY) {
    throw new LidhopError(
      'host_full',
      `The host has ${formatBytes(freeMemory)} of memory free, and an agent needs ${formatBytes(LEAST_MEMORY)}.`,
    );
  }
  const needed = bytes * DISK_PER_BYTE_SENT + SPARE_DISK;
  if (freeDisk < needed) {
    throw new LidhopError(
      'host_full',
      `The host has ${formatBytes(freeDisk)} of disk free, and this repo needs ${formatBytes(needed)}.`,
    );
  }
}
