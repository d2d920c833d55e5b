import * as z from 'zod';
import { sandboxFile } from './sandbox-folder';
import { StoredFormat } from './stored-file';

const fileSchema = z.object({ told: z.record(z.string(), z.number()) });
const format = new StoredFormat(fileSchema);

/** Whether the user has yet to be shown this event of a sandbox's. From this call on, the event counts as shown. */
export async function isFirstShowing(
  home: string,
  id: string,
  what: 'restart' | 'failed takeover',
  at: number,
): Promise<boolean> {
  const file = sandboxFile(home, id, 'told.json');
  const { told = {} } = (await format.read(file)) ?? {};
  if (told[what] === at) return false;
  await format.write(file, { told: { ...told, [what]: at } });
  return true;
}
