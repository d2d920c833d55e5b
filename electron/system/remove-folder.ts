import { rm } from 'node:fs/promises';
import { logIgnored } from './debug-log';
import { run } from './run';

/** Removes a folder even if it holds read-only folders, such as those of Go's module cache. */
export async function removeFolder(folder: string): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 3 });
  try {
    await remove();
  } catch (error) {
    logIgnored('remove a folder at the first attempt')(error);
    await run('chmod', ['-R', 'u+rwX', folder]);
    await remove();
  }
}
