// The forges' tokens. They are not in keys.json, which an earlier release would then refuse to read.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { FORGE_KEY } from '../../shared/model/agents';
import type { ForgeToken } from '../../shared/model/credential';
import { errorFrom, LidhopError, reportOf } from '../../shared/model/errors';
import type { ForgeTokenView } from '../../shared/view/views';
import { withLock } from '../system/lock';
import { checkSchema, type KeyCheck } from './key-checks';
import { dropSecret, recallSecret, storeSecret } from './keychain';
import { StoredFormat } from './stored-file';

/** `key` is null when the keychain has it. */
const savedSchema = z.object({ baseUrl: z.string(), key: z.string().nullable(), check: checkSchema });
type SavedToken = z.infer<typeof savedSchema>;
const format = new StoredFormat(z.object({ tokens: z.array(savedSchema) }));

export const forgeTokensFile = (home: string): string => join(home, 'forge-tokens.json');
const entryOf = (baseUrl: string): string => `${FORGE_KEY}-${baseUrl}`;
const readTokens = async (home: string): Promise<SavedToken[]> =>
  (await format.read(forgeTokensFile(home)))?.tokens ?? [];

const findSaved = async (home: string, baseUrl: string): Promise<SavedToken | undefined> =>
  (await readTokens(home)).find((saved) => saved.baseUrl === baseUrl);

function change(home: string, baseUrl: string, next: (saved?: SavedToken) => SavedToken | undefined): Promise<void> {
  return withLock(forgeTokensFile(home), 'The keys are being changed.', async () => {
    const all = await readTokens(home);
    const changed = next(all.find((saved) => saved.baseUrl === baseUrl));
    const others = all.filter((saved) => saved.baseUrl !== baseUrl);
    await format.write(forgeTokensFile(home), { tokens: changed ? [...others, changed] : others });
  });
}

const viewOf = ({ baseUrl, key, check }: SavedToken): ForgeTokenView => ({
  agent: FORGE_KEY,
  storage: key === null ? 'keychain' : 'file',
  baseUrl,
  headers: [],
  status: check.status,
  problem: check.problem && reportOf(errorFrom(check.problem)),
});

export const noForgeToken = (baseUrl: string): LidhopError =>
  new LidhopError(
    'no_key',
    `No token is saved for ${baseUrl}.`,
    `Save one with \`lidhop key set git --base-url ${baseUrl}\`.`,
  );

/** `warning` says why the token went into a file, if it did. */
export async function storeForgeToken(
  home: string,
  { baseUrl, key }: ForgeToken,
  check: KeyCheck,
): Promise<ForgeTokenView & { warning: string | null }> {
  const { stored, warning } = await storeSecret(home, entryOf(baseUrl), key, forgeTokensFile(home));
  const saved = { baseUrl, key: stored, check };
  await change(home, baseUrl, () => saved);
  return { ...viewOf(saved), warning };
}

/** Writes only what is new, since any change to the file makes the guard read the keychain again. */
export async function saveForgeTokenCheck(home: string, baseUrl: string, check: KeyCheck): Promise<void> {
  if (isDeepStrictEqual((await findSaved(home, baseUrl))?.check, check)) return;
  await change(home, baseUrl, (saved) => saved && { ...saved, check });
}

export const listForgeTokens = async (home: string): Promise<ForgeTokenView[]> => (await readTokens(home)).map(viewOf);

export async function readForgeToken(home: string, baseUrl: string): Promise<ForgeToken | undefined> {
  const saved = await findSaved(home, baseUrl);
  const key = saved && (await recallSecret(home, entryOf(baseUrl), saved.key, forgeTokensFile(home)));
  return key ? { key, baseUrl } : undefined;
}

export async function deleteForgeToken(home: string, baseUrl: string): Promise<void> {
  const saved = await findSaved(home, baseUrl);
  if (!saved) throw noForgeToken(baseUrl);
  await dropSecret(home, entryOf(baseUrl), saved.key);
  await change(home, baseUrl, () => undefined);
}
