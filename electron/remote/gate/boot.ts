import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, messageOf } from '../../../shared/model/errors';
import { backoffMs } from '../../../shared/rules/backoff';
import { exists, listFolder } from '../../system/files';
import { sandboxesFolder, sandboxPaths } from '../paths';
import { wardenProcesses } from './wardens';

/** About ten minutes, for a container engine or a disk that comes up later than cron. */
const MOST_TRIES = 15;

async function resume(hostFolder: string, id: string): Promise<void> {
  for (let tries = 1; tries <= MOST_TRIES && (await exists(sandboxPaths(hostFolder, id).keptKey)); tries++) {
    try {
      const warden = await wardenProcesses(hostFolder).connect(id);
      await warden.call('resumeCutOff', { id, key: null }).finally(() => warden.close());
      return;
    } catch (error) {
      console.error(`${new Date().toISOString()} ${id}: ${messageOf(error)}`);
      if (hasCode(error, 'sandbox_lost', 'no_key', 'newer_format')) return;
      await sleep(backoffMs(tries));
    }
  }
}

/** Resumes each sandbox that the restart cut off, with the key that its warden kept. */
export async function runBoot(hostFolder: string): Promise<void> {
  await Promise.all((await listFolder(sandboxesFolder(hostFolder))).map((id) => resume(hostFolder, id)));
}
