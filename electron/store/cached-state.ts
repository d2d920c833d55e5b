import * as z from 'zod';
import { type WardenState, wardenStateSchema } from '../../shared/model/warden-state';
import { logIgnored } from '../system/debug-log';
import { addSpending } from './ledger';
import { readRecord } from './records';
import { sandboxFile } from './sandbox-folder';
import { StoredFormat } from './stored-file';

// The state that a sandbox's warden last reported. This is a cache, which any process may refresh without a lock.

const cachedStateSchema = z.object({ state: wardenStateSchema, seenAt: z.number() });
export type CachedState = z.infer<typeof cachedStateSchema>;

const format = new StoredFormat(cachedStateSchema);
const fileOf = (home: string, id: string): string => sandboxFile(home, id, 'seen.json');

export const readCachedState = (home: string, id: string): Promise<CachedState | undefined> =>
  format.read(fileOf(home, id));

/** Also adds what the sandbox has spent to the ledger. */
export async function cacheState(home: string, state: WardenState): Promise<WardenState> {
  await format.write(fileOf(home, state.spec.id), { state, seenAt: Date.now() });
  const record = await readRecord(home, state.spec.id);
  // What can't be added now is added with the next state.
  if (record) await addSpending(home, record.host, state).catch(logIgnored('add a sandbox’s cost to the ledger'));
  return state;
}
