import { join } from 'node:path';
import * as z from 'zod';
import { agentSchema } from '../../shared/model/agent-schemas';
import type { AgentName } from '../../shared/model/agents';
import { withLock } from '../system/lock';
import { StoredFormat } from './stored-file';

// The results of key checks are not in keys.json, since any change to that file makes the guard read the keychain again.

/** What the last real call with a key showed. */
export const checkSchema = z.object({
  status: z.enum(['working', 'unchecked', 'refused']),
  /** Why the key is unchecked or refused. */
  problem: z.object({ code: z.string(), message: z.string(), hint: z.string() }).nullable(),
});
export type KeyCheck = z.infer<typeof checkSchema>;
const fileSchema = z.object({ checks: z.partialRecord(agentSchema, checkSchema) });
const format = new StoredFormat(fileSchema);

const fileOf = (home: string): string => join(home, 'key-checks.json');

export const readKeyChecks = async (home: string): Promise<Partial<Record<AgentName, KeyCheck>>> =>
  (await format.read(fileOf(home)))?.checks ?? {};

export async function saveKeyCheck(home: string, agent: AgentName, check: KeyCheck | undefined): Promise<void> {
  if (JSON.stringify((await readKeyChecks(home))[agent]) === JSON.stringify(check)) return;
  await withLock(fileOf(home), 'A key’s check is being saved.', async () =>
    format.write(fileOf(home), { checks: { ...(await readKeyChecks(home)), [agent]: check } }),
  );
}
