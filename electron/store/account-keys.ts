import { join } from 'node:path';
import * as z from 'zod';
import { withLock } from '../system/lock';
import { dropSecret, recallSecret, type StoredSecret, storeSecret } from './keychain';
import { StoredFormat } from './stored-file';

// The keys of cloud accounts, by host. Unlike a model key, an account key is sent only to its provider, never to a VM.

const accountSchema = z.object({ host: z.string(), key: z.string().nullable(), savedAt: z.number() });
type Account = z.infer<typeof accountSchema>;
const fileSchema = z.object({ accounts: z.array(accountSchema) });
const format = new StoredFormat(fileSchema);

export const accountKeysFile = (home: string): string => join(home, 'accounts.json');
const entryOf = (host: string): string => `host-${host}`;
const readAccounts = async (home: string): Promise<Account[]> =>
  (await format.read(accountKeysFile(home)))?.accounts ?? [];

function change(home: string, host: string, key: StoredSecret | undefined): Promise<void> {
  return withLock(accountKeysFile(home), 'The keys are being changed.', async () => {
    const others = (await readAccounts(home)).filter((account) => account.host !== host);
    await format.write(accountKeysFile(home), {
      accounts: key === undefined ? others : [...others, { host, key, savedAt: Date.now() }],
    });
  });
}

/** Returns a warning if the key had to go into a file. */
export async function saveAccountKey(home: string, host: string, key: string): Promise<string | null> {
  const { stored, warning } = await storeSecret(home, entryOf(host), key, accountKeysFile(home));
  await change(home, host, stored);
  return warning;
}

export async function removeAccountKey(home: string, host: string): Promise<void> {
  const saved = (await readAccounts(home)).find((account) => account.host === host);
  if (!saved) return;
  await dropSecret(home, entryOf(host), saved.key);
  await change(home, host, undefined);
}

export async function readAccountKey(home: string, host: string): Promise<string | undefined> {
  const saved = (await readAccounts(home)).find((account) => account.host === host);
  return saved && recallSecret(home, entryOf(host), saved.key, accountKeysFile(home));
}
