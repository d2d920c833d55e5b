import { rmSync } from 'node:fs';

const MOST_ATTEMPTS = 100;

/** Removes a folder that a process may still write to. Node's own `maxRetries` doesn't look for new files again. */
export function removeBusyFolder(folder) {
  for (let attempt = 1; ; attempt++) {
    try {
      return rmSync(folder, { recursive: true, force: true });
    } catch (error) {
      if (error.code !== 'ENOTEMPTY' || attempt === MOST_ATTEMPTS) throw error;
    }
  }
}
