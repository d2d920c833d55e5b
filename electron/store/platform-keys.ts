// The credentials of cloud platforms. They are not in keys.json, where an earlier release would take one for an API key.
import { join } from 'node:path';
import * as z from 'zod';
import { type ModelKey, modelKeySchema } from '../../shared/model/credential';
import { LidhopError } from '../../shared/model/errors';
import { PLATFORM_AGENT, PLATFORM_TITLES, type PlatformName, platformSchema } from '../../shared/model/payment';
import { parseRow } from '../system/json-rows';
import { withLock } from '../system/lock';
import { dropSecret, recallSecret, storeSecret } from './keychain';
import { StoredFormat } from './stored-file';

const savedSchema = z.object({
  platform: platformSchema,
  baseUrl: z.string().nullable(),
  headerNames: z.array(z.string()),
  /** The whole credential as JSON. Null when the keychain has it. */
  secret: z.string().nullable(),
});
export type SavedPlatformKey = z.infer<typeof savedSchema>;
const format = new StoredFormat(z.object({ keys: z.array(savedSchema) }));

export const platformKeysFile = (home: string): string => join(home, 'platform-keys.json');
const entryOf = (name: PlatformName): string => `platform-${name}`;

export const readPlatformKeys = async (home: string): Promise<SavedPlatformKey[]> =>
  (await format.read(platformKeysFile(home)))?.keys ?? [];

function replace(home: string, name: PlatformName, ...saved: SavedPlatformKey[]): Promise<void> {
  return withLock(platformKeysFile(home), 'The keys are being changed.', async () => {
    const others = (await readPlatformKeys(home)).filter(({ platform }) => platform.name !== name);
    await format.write(platformKeysFile(home), { keys: [...others, ...saved] });
  });
}

const noPlatformKey = (name: PlatformName): LidhopError =>
  new LidhopError(
    'no_key',
    `No credential is saved for ${PLATFORM_TITLES[name]}. A session that ran there goes on there.`,
    `Save one with \`lidhop key set ${PLATFORM_AGENT} --provider ${name}\`.`,
  );

async function requireSaved(home: string, name: PlatformName): Promise<SavedPlatformKey> {
  const saved = (await readPlatformKeys(home)).find(({ platform }) => platform.name === name);
  if (!saved) throw noPlatformKey(name);
  return saved;
}

export async function storePlatformKey(
  home: string,
  { name, region }: SavedPlatformKey['platform'],
  key: ModelKey,
): Promise<{ saved: SavedPlatformKey; warning: string | null }> {
  const { stored, warning } = await storeSecret(home, entryOf(name), JSON.stringify(key), platformKeysFile(home));
  const saved = {
    platform: { name, region },
    baseUrl: key.baseUrl,
    headerNames: Object.keys(key.headers ?? {}),
    secret: stored,
  };
  await replace(home, name, saved);
  return { saved, warning };
}

export async function requirePlatformKey(home: string, name: PlatformName): Promise<ModelKey> {
  const json = await recallSecret(home, entryOf(name), (await requireSaved(home, name)).secret, platformKeysFile(home));
  const key = modelKeySchema.safeParse(parseRow(json ?? '')).data;
  if (!key) throw noPlatformKey(name);
  return key;
}

export async function deletePlatformKey(home: string, name: PlatformName): Promise<void> {
  await dropSecret(home, entryOf(name), (await requireSaved(home, name)).secret);
  await replace(home, name);
}
