import { accountKeysFile, readAccountKey } from './account-keys';
import { forgeTokensFile, listForgeTokens, readForgeToken } from './forge-tokens';
import { readHosts } from './hosts';
import { keysFile, listKeys, requireKey } from './keys';
import { notifyTargetsFile, readNotifyTargets } from './notify-targets';
import { platformKeysFile } from './platform-keys';

/** The files that list a secret. Each is rewritten when one of its secrets is saved. */
export const secretFiles = (home: string): string[] =>
  [keysFile, platformKeysFile, forgeTokensFile, accountKeysFile, notifyTargetsFile].map((fileIn) => fileIn(home));

/** Reads one after another, so that the keychain asks one question at a time. This process then remembers them. */
export async function readAllSecrets(home: string): Promise<void> {
  for (const key of await listKeys(home)) await requireKey(home, key.agent, key);
  for (const { name } of (await readHosts(home)).hosts) await readAccountKey(home, name);
  for (const { baseUrl } of await listForgeTokens(home)) await readForgeToken(home, baseUrl);
  await readNotifyTargets(home);
}
