import { join } from 'node:path';
import * as z from 'zod';
import { agentSchema } from '../../shared/model/agent-schemas';
import type { AgentName } from '../../shared/model/agents';
import { type PlatformName, platformNameSchema } from '../../shared/model/payment';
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
/** An earlier release refuses a name that it doesn't know among `checks`, so the platforms' are apart. */
const format = new StoredFormat(
  z.object({
    checks: z.partialRecord(agentSchema, checkSchema),
    platformChecks: z.partialRecord(platformNameSchema, checkSchema).optional(),
  }),
);

const fileOf = (home: string): string => join(home, 'key-checks.json');

type KeyName = AgentName | PlatformName;

export async function readKeyChecks(home: string): Promise<Partial<Record<KeyName, KeyCheck>>> {
  const saved = await format.read(fileOf(home));
  return { ...saved?.checks, ...saved?.platformChecks };
}

export async function saveKeyCheck(home: string, name: KeyName, check: KeyCheck | undefined): Promise<void> {
  if (JSON.stringify((await readKeyChecks(home))[name]) === JSON.stringify(check)) return;
  await withLock(fileOf(home), 'A key’s check is being saved.', async () => {
    const saved = (await format.read(fileOf(home))) ?? { checks: {} };
    const field = platformNameSchema.safeParse(name).success ? 'platformChecks' : 'checks';
    await format.write(fileOf(home), { ...saved, [field]: { ...saved[field], [name]: check } });
  });
}
