import { rm } from 'node:fs/promises';
import { run } from './run';

/** Also removes the read-only folders that Go's module cache, for one, leaves. */
export async function removeFolder(folder: string): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(() => run('chmod', ['-R', 'u+rwX', folder]).then(remove));
}
