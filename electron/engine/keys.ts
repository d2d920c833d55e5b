import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { AsyncEntry } from '@napi-rs/keyring';
import * as z from 'zod';
import { LidhopError, messageOf } from '../../shared/errors';
import { AGENT_TITLES, type AgentName, AGENTS, agentSchema, type ModelKey } from '../../shared/spec';
import type { KeyView } from '../../shared/views';
import { ignore, withTimeout } from '../system/async';
import { lstatIfExists } from '../system/files';
import { withLock } from '../system/lock';
import { readStored, writeStored } from './store/stored-file';

/** `key` is null when the keychain has it. */
const savedSchema = z.object({ key: z.string().nullable(), baseUrl: z.string().nullable() });
const keysSchema = z.object({ keys: z.partialRecord(agentSchema, savedSchema) });
type SavedKeys = z.infer<typeof keysSchema>['keys'];

/** Long enough to type a password into an unlock dialog. */
const KEYCHAIN_MS = 60_000;
const LONGEST_KEY = 4096;

export const keysFile = (home: string): string => join(home, 'keys.json');
const readKeys = async (home: string): Promise<SavedKeys> => (await readStored(keysFile(home), keysSchema))?.keys ?? {};

function changeKeys(home: string, agent: AgentName, saved: SavedKeys[AgentName]): Promise<void> {
  return withLock(keysFile(home), 'The keys are being changed.', async () =>
    writeStored(keysFile(home), { keys: { ...(await readKeys(home)), [agent]: saved } }),
  );
}

async function useKeychain<T>(home: string, agent: AgentName, use: (entry: AsyncEntry) => Promise<T>): Promise<T> {
  if (process.env.LIDHOP_KEYCHAIN === 'off') throw new Error('LIDHOP_KEYCHAIN is off');
  if (process.platform === 'linux' && !process.env.DBUS_SESSION_BUS_ADDRESS)
    throw new Error('there is no desktop session');
  const { AsyncEntry } = await import('@napi-rs/keyring');
  const account = `${agent}-${createHash('sha256').update(home).digest('hex').slice(0, 8)}`;
  // The library's other store on Linux, the kernel's, forgets everything at reboot.
  const entry = new AsyncEntry('Lidhop', account, { linux: { store: 'secret-service' } });
  return withTimeout(use(entry), KEYCHAIN_MS, () => new Error('it did not answer'));
}

/** Takes a key as it is pasted: with spaces, quotes, line breaks or the `export NAME=` that it was copied with. */
export function cleanKey(agent: AgentName, pasted: string): string {
  const key = pasted
    .replace(/^\s*(?:export\s+)?[A-Z_]*API_KEY\s*=|^\s*Bearer\s/, '')
    .replace(/[\s\u200b-\u200d"'‘’“”]/g, '');
  if (key === '') throw new LidhopError('bad_key', 'No key was given.');
  if (/^(?:sk-ant-o[ar]t|\{)/.test(key))
    throw new LidhopError('bad_key', 'That is a subscription login, which Lidhop never copies.');
  if (key.length > LONGEST_KEY || !/^[!-~]+$/.test(key))
    throw new LidhopError('bad_key', 'That does not look like an API key.');
  if (agent === 'claude' && key.startsWith('sk-proj-'))
    throw new LidhopError('bad_key', 'That is an OpenAI key.', 'Save it with `lidhop key set codex`.');
  return key;
}

export function cleanBaseUrl(text: string): string {
  const url = z.url().safeParse(text.trim()).success ? new URL(text.trim()) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw new LidhopError(
      'usage',
      'The base URL must be a plain http or https URL, with no login or query.',
      'For example: https://gateway.example.com/v1',
    );
  }
  return (url.origin + url.pathname).replace(/\/+$/, '');
}

/** `warning` says why the key went into a file, if it did. */
export async function setKey(
  home: string,
  agent: AgentName,
  pasted: string,
  baseUrl: string | null,
): Promise<KeyView & { warning: string | null }> {
  const key = cleanKey(agent, pasted);
  const failure = await useKeychain(home, agent, (entry) => entry.setPassword(key)).then(() => null, messageOf);
  await changeKeys(home, agent, { key: failure === null ? null : key, baseUrl });
  const warning =
    failure && `No keychain is available (${failure}), so the key is in ${keysFile(home)}, which only you can read.`;
  return { agent, storage: failure === null ? 'keychain' : 'file', baseUrl, warning };
}

export const keysChangedAt = async (home: string): Promise<number> =>
  (await lstatIfExists(keysFile(home)))?.mtimeMs ?? 0;

export async function listKeys(home: string): Promise<KeyView[]> {
  const keys = await readKeys(home);
  return AGENTS.flatMap((agent): KeyView[] => {
    const saved = keys[agent];
    return saved ? [{ agent, storage: saved.key === null ? 'keychain' : 'file', baseUrl: saved.baseUrl }] : [];
  });
}

function noKey(agent: AgentName): LidhopError {
  const message = `No API key is saved for ${AGENT_TITLES[agent]}. A sandbox runs on an API key, never on a subscription login.`;
  return new LidhopError('no_key', message, `Save one with \`lidhop key set ${agent}\`.`);
}

export async function removeKey(home: string, agent: AgentName): Promise<void> {
  const saved = (await readKeys(home))[agent];
  if (!saved) throw noKey(agent);
  await useKeychain(home, agent, (entry) => entry.deletePassword()).catch(saved.key === null ? keychainFailed : ignore);
  await changeKeys(home, agent, undefined);
}

function keychainFailed(error: unknown): never {
  throw new LidhopError('keychain_failed', `The key is in the keychain, which can’t be used now: ${messageOf(error)}.`);
}

export async function requireKey(home: string, agent: AgentName): Promise<ModelKey> {
  const saved = (await readKeys(home))[agent];
  const key =
    saved && (saved.key ?? (await useKeychain(home, agent, (entry) => entry.getPassword()).catch(keychainFailed)));
  if (!saved || !key) throw noKey(agent);
  return { key, baseUrl: saved.baseUrl };
}
