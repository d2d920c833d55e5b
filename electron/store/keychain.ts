import { createHash } from 'node:crypto';
import { stat } from 'node:fs/promises';
import type { AsyncEntry } from '@napi-rs/keyring';
import { LidhopError, messageOf } from '../../shared/model/errors';
import { withTimeout } from '../system/async';
import { logIgnored } from '../system/debug-log';

/** Long enough to type a password into an unlock dialog. */
const KEYCHAIN_MS = 60_000;

async function useKeychain<T>(home: string, name: string, use: (entry: AsyncEntry) => Promise<T>): Promise<T> {
  if (process.env.LIDHOP_KEYCHAIN === 'off') throw new Error('LIDHOP_KEYCHAIN is off');
  if (process.platform === 'linux' && !process.env.DBUS_SESSION_BUS_ADDRESS)
    throw new Error('there is no desktop session');
  const { AsyncEntry } = await import('@napi-rs/keyring');
  const account = `${name}-${createHash('sha256').update(home).digest('hex').slice(0, 8)}`;
  // The library's other store on Linux, the kernel's, forgets everything at reboot.
  const entry = new AsyncEntry('Lidhop', account, { linux: { store: 'secret-service' } });
  return withTimeout(use(entry), KEYCHAIN_MS, () => new Error('it did not answer'));
}

function keychainFailed(error: unknown): never {
  throw new LidhopError('keychain_failed', `The key is in the keychain, which can’t be used now: ${messageOf(error)}.`);
}

/** What the key file holds for a secret: the secret itself, or null when the keychain has it. */
export type StoredSecret = string | null;

/** Puts a secret in the keychain. If that fails, the caller writes `stored` to `file` and shows `warning`. */
export async function storeSecret(
  home: string,
  name: string,
  secret: string,
  file: string,
  what = 'key',
): Promise<{ stored: StoredSecret; warning: string | null }> {
  const failure = await useKeychain(home, name, (entry) => entry.setPassword(secret)).then(() => null, messageOf);
  if (failure === null) return { stored: null, warning: null };
  return {
    stored: secret,
    warning: `No keychain is available (${failure}), so the ${what} is in ${file}, which only you can read.`,
  };
}

const recalled = new Map<string, { fileStamp: string; secret: Promise<string | undefined> }>();

/** The keychain can prompt, so it is asked again only once `file`, which lists the secret, has been written again. */
export async function recallSecret(
  home: string,
  name: string,
  stored: StoredSecret,
  file: string,
): Promise<string | undefined> {
  if (stored !== null) return stored;
  const { ino, mtimeMs } = await stat(file);
  const fileStamp = `${ino} ${mtimeMs}`;
  const id = `${file} ${name}`;
  const known = recalled.get(id);
  if (known?.fileStamp === fileStamp) return known.secret;
  const secret = useKeychain(home, name, (entry) => entry.getPassword()).then(
    (password) => password ?? undefined,
    (error: unknown) => {
      recalled.delete(id);
      return keychainFailed(error);
    },
  );
  recalled.set(id, { fileStamp, secret });
  return secret;
}

export async function dropSecret(home: string, name: string, stored: StoredSecret): Promise<void> {
  await useKeychain(home, name, (entry) => entry.deletePassword()).catch(
    stored === null ? keychainFailed : logIgnored('remove a key from the keychain'),
  );
}
