// The rules that only a real sandbox showed not to work. The next preview names them, so that the user can agree to that.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { type SetupGap, setupGapSchema } from '../../shared/model/agent-setup';
import { repoKey } from './repos';
import { StoredFormat } from './stored-file';

const format = new StoredFormat(z.object({ rules: z.array(setupGapSchema) }));

const fileOf = (home: string, mainRepo: string, host: string): string =>
  join(home, 'broken-rules', `${repoKey(mainRepo)}-${host}.json`);

export const readBrokenRules = async (home: string, mainRepo: string, host: string): Promise<SetupGap[]> =>
  (await format.read(fileOf(home, mainRepo, host)))?.rules ?? [];

export async function saveBrokenRules(home: string, mainRepo: string, host: string, rules: SetupGap[]): Promise<void> {
  if (!isDeepStrictEqual(rules, await readBrokenRules(home, mainRepo, host)))
    await format.write(fileOf(home, mainRepo, host), { rules });
}
