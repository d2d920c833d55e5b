// The names of the variables that a large repo uses. Searching it again would slow each handoff.
import { join } from 'node:path';
import * as z from 'zod';
import { DAY } from '../../shared/text/quantities';
import { repoKey } from './repos';
import { StoredFormat } from './stored-file';

const format = new StoredFormat(z.object({ at: z.number(), names: z.array(z.string()) }));

const fileOf = (home: string, root: string): string => join(home, 'used-variables', `${repoKey(root)}.json`);

/** Undefined unless they were saved within a day. */
export async function readUsedVariables(home: string, root: string, now: number): Promise<string[] | undefined> {
  const saved = await format.read(fileOf(home, root));
  return saved && Math.abs(now - saved.at) < DAY ? saved.names : undefined;
}

export const saveUsedVariables = (home: string, root: string, names: string[], at: number): Promise<void> =>
  format.write(fileOf(home, root), { at, names });
