import { join } from 'node:path';
import * as z from 'zod';
import { StoredFormat } from './stored-file';

const toldSchema = z.object({ told: z.record(z.string(), z.number()) });
const format = new StoredFormat(toldSchema);

/** Whether the user has yet to hear of what happened to a sandbox at this time. It counts as told from now on. */
export async function isFirstShowing(
  home: string,
  id: string,
  what: 'restart' | 'failed takeover',
  at: number,
): Promise<boolean> {
  const file = join(home, 'sandboxes', id, 'told.json');
  const { told = {} } = (await format.read(file)) ?? {};
  if (told[what] === at) return false;
  await format.write(file, { told: { ...told, [what]: at } });
  return true;
}
