// The keychain is a double here, which counts each reading, since each may be a prompt.
import { expect, test, vi } from 'vitest';
import { earlyKeyReader } from '../../electron/guard/early-keys';
import { readAccountKey, saveAccountKey } from '../../electron/store/account-keys';
import { requireKey, storeKey } from '../../electron/store/keys';
import { folderWith } from './support/folder.mjs';

const keychain = vi.hoisted(() => ({ secrets: new Map(), readings: 0, isLocked: false }));
vi.mock('@napi-rs/keyring', () => ({
  AsyncEntry: class {
    constructor(_service, account) {
      this.setPassword = async (secret) => void keychain.secrets.set(account, secret);
      this.getPassword = async () => {
        keychain.readings++;
        if (keychain.isLocked) throw new Error('it is locked');
        return keychain.secrets.get(account);
      };
    }
  },
}));
vi.stubEnv('DBUS_SESSION_BUS_ADDRESS', 'disabled:');

const CONSENTS = [{ at: 1 }];

async function scene() {
  Object.assign(keychain, { readings: 0, isLocked: false });
  const home = folderWith();
  const notices = [];
  const save = (key) => storeKey(home, 'claude', { key, baseUrl: null }, { status: 'working', problem: null });
  await save('sk-ant-dummy-first');
  return { home, notices, save, readEarly: earlyKeyReader(home, (notice) => notices.push(notice)) };
}

test('a key is read as automatic handoff is turned on and as it is saved, so that a standby asks the keychain nothing', async () => {
  const { home, save, readEarly } = await scene();
  for (const [number, key] of ['sk-ant-dummy-first', 'sk-ant-dummy-second'].entries()) {
    Object.assign(keychain, { isLocked: false });
    await save(key);
    readEarly(CONSENTS, [key]);
    await vi.waitFor(() => expect(keychain.readings).toBe(number + 1), { timeout: 60_000 });
    keychain.isLocked = true;
    expect([(await requireKey(home, 'claude')).key, keychain.readings]).toEqual([key, number + 1]);
  }
});

test('a keychain that refuses is reported at once, and is asked again later', async () => {
  const { home, notices, readEarly } = await scene();
  keychain.isLocked = true;
  readEarly([], []);
  readEarly(CONSENTS, []);
  readEarly(CONSENTS, []);
  await vi.waitFor(() => expect(notices).toHaveLength(1), { timeout: 60_000 });
  expect([notices[0].body, keychain.readings]).toEqual([expect.stringContaining('Always Allow'), 1]);
  keychain.isLocked = false;
  expect((await requireKey(home, 'claude')).key).toBe('sk-ant-dummy-first');
});

test('a cloud account’s key is read again only once it has been replaced', async () => {
  const { home } = await scene();
  for (const key of ['e2b_first', 'e2b_second']) {
    await saveAccountKey(home, 'cloud', key);
    expect([await readAccountKey(home, 'cloud'), await readAccountKey(home, 'cloud')]).toEqual([key, key]);
  }
  expect(keychain.readings).toBe(2);
});
