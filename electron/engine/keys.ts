import { join } from 'node:path';
import * as z from 'zod';
import { LidhopError } from '../../shared/errors';
import { AGENT_TITLES, type AgentName, AGENTS, agentSchema, type ModelKey } from '../../shared/spec';
import type { KeyView } from '../../shared/views';
import { lstatIfExists } from '../system/files';
import { withLock } from '../system/lock';
import { dropSecret, keepSecret, recallSecret } from './keychain';
import { readStored, writeStored } from './store/stored-file';

/** `key` is null when the keychain has it. */
const savedSchema = z.object({ key: z.string().nullable(), baseUrl: z.string().nullable() });
const keysSchema = z.object({ keys: z.partialRecord(agentSchema, savedSchema) });
type SavedKeys = z.infer<typeof keysSchema>['keys'];

const LONGEST_KEY = 4096;

export const keysFile = (home: string): string => join(home, 'keys.json');
const readKeys = async (home: string): Promise<SavedKeys> => (await readStored(keysFile(home), keysSchema))?.keys ?? {};

function changeKeys(home: string, agent: AgentName, saved: SavedKeys[AgentName]): Promise<void> {
  return withLock(keysFile(home), 'The keys are being changed.', async () =>
    writeStored(keysFile(home), { keys: { ...(await readKeys(home)), [agent]: saved } }),
  );
}

/** Takes a key as it is pasted: with spaces, quotes, line breaks or the `export NAME=` that it was copied with. */
export function cleanKey(agent: AgentName | null, pasted: string): string {
  const key = pasted
    .replace(/^\s*(?:export\s+)?[A-Z0-9_]*API_KEY\s*=|^\s*Bearer\s/, '')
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
  const { kept, warning } = await keepSecret(home, agent, key, keysFile(home));
  await changeKeys(home, agent, { key: kept, baseUrl });
  return { agent, storage: kept === null ? 'keychain' : 'file', baseUrl, warning };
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
  await dropSecret(home, agent, saved.key);
  await changeKeys(home, agent, undefined);
}

export async function requireKey(home: string, agent: AgentName): Promise<ModelKey> {
  const saved = (await readKeys(home))[agent];
  const key = saved && (await recallSecret(home, agent, saved.key));
  if (!saved || !key) throw noKey(agent);
  return { key, baseUrl: saved.baseUrl };
}
