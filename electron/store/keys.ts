import { join } from 'node:path';
import * as z from 'zod';
import { agentSchema } from '../../shared/model/agent-schemas';
import { type AgentName, AGENTS, FORGE_KEY } from '../../shared/model/agents';
import { type AgentKeys, type ModelKey, modelKeySchema } from '../../shared/model/credential';
import { errorFrom, reportOf } from '../../shared/model/errors';
import { pushAccessOf, type Spec } from '../../shared/model/spec';
import { noKey } from '../../shared/rules/key-problem';
import type { KeyView } from '../../shared/view/views';
import { withoutAddedPath } from '../models/key-input';
import { lstatIfExists } from '../system/files';
import { parseRow } from '../system/json-rows';
import { withLock } from '../system/lock';
import { forgeTokensFile, readForgeToken } from './forge-tokens';
import { type KeyCheck, readKeyChecks, saveKeyCheck } from './key-checks';
import { dropSecret, recallSecret, storeSecret } from './keychain';
import { StoredFormat } from './stored-file';

/** `key` is null when the keychain has it. */
const savedSchema = z.object({
  key: z.string().nullable(),
  baseUrl: z.string().nullable(),
  /** `values` is the headers as JSON, and is kept as the key is. */
  headers: z.object({ names: z.array(z.string()), values: z.string().nullable() }).optional(),
});
type SavedKey = z.infer<typeof savedSchema>;
const keysSchema = z.object({ keys: z.partialRecord(agentSchema, savedSchema) });
const format = new StoredFormat(keysSchema);
type SavedKeys = z.infer<typeof keysSchema>['keys'];

const headersEntry = (agent: AgentName): string => `${agent}-headers`;

export const keysFile = (home: string): string => join(home, 'keys.json');
const readKeys = async (home: string): Promise<SavedKeys> => (await format.read(keysFile(home)))?.keys ?? {};

function changeKeys(home: string, agent: AgentName, saved: SavedKeys[AgentName]): Promise<void> {
  return withLock(keysFile(home), 'The keys are being changed.', async () =>
    format.write(keysFile(home), { keys: { ...(await readKeys(home)), [agent]: saved } }),
  );
}

/** A key file from an earlier release has the base URL as it was typed. */
const baseUrlOf = (agent: AgentName, { baseUrl }: SavedKey): string | null =>
  baseUrl && withoutAddedPath(agent, baseUrl);

function viewOf(agent: AgentName, saved: SavedKey, check: KeyCheck | undefined): KeyView {
  return {
    agent,
    storage: saved.key === null ? 'keychain' : 'file',
    baseUrl: baseUrlOf(agent, saved),
    headers: saved.headers?.names ?? [],
    status: check?.status ?? 'unchecked',
    problem: check?.problem ? reportOf(errorFrom(check.problem)) : null,
  };
}

/** `warning` says why the key went into a file, if it did. */
export async function storeKey(
  home: string,
  agent: AgentName,
  { key, baseUrl, headers }: ModelKey,
  check: KeyCheck,
): Promise<KeyView & { warning: string | null }> {
  const earlier = (await readKeys(home))[agent];
  const { stored, warning } = await storeSecret(home, agent, key, keysFile(home));
  const saved: SavedKey = { key: stored, baseUrl };
  if (headers) {
    const { stored: values } = await storeSecret(home, headersEntry(agent), JSON.stringify(headers), keysFile(home));
    saved.headers = { names: Object.keys(headers), values };
  }
  await saveKeyCheck(home, agent, check);
  await changeKeys(home, agent, saved);
  if (earlier?.headers && !headers) await dropSecret(home, headersEntry(agent), earlier.headers.values);
  return { ...viewOf(agent, saved, check), warning };
}

export async function keysChangedAt(home: string): Promise<number> {
  const files = await Promise.all([keysFile(home), forgeTokensFile(home)].map(lstatIfExists));
  return Math.max(...files.map((file) => file?.mtimeMs ?? 0));
}

export async function listKeys(home: string): Promise<KeyView[]> {
  const [keys, checks] = await Promise.all([readKeys(home), readKeyChecks(home)]);
  return AGENTS.flatMap((agent) => (keys[agent] ? viewOf(agent, keys[agent], checks[agent]) : []));
}

export async function removeKey(home: string, agent: AgentName): Promise<void> {
  const saved = (await readKeys(home))[agent];
  if (!saved) throw noKey(agent);
  await dropSecret(home, agent, saved.key);
  if (saved.headers) await dropSecret(home, headersEntry(agent), saved.headers.values);
  await changeKeys(home, agent, undefined);
  await saveKeyCheck(home, agent, undefined);
}

export async function requireKey(home: string, agent: AgentName): Promise<ModelKey> {
  const saved = (await readKeys(home))[agent];
  const key = saved && (await recallSecret(home, agent, saved.key));
  if (!saved || !key) throw noKey(agent);
  const baseUrl = baseUrlOf(agent, saved);
  if (!saved.headers) return { key, baseUrl };
  const values = await recallSecret(home, headersEntry(agent), saved.headers.values);
  const headers = modelKeySchema.shape.headers.safeParse(parseRow(values ?? '')).data;
  if (!headers) throw noKey(agent);
  return { key, baseUrl, headers };
}

/** The keys for a sandbox's sessions, as the warden's calls take them. `key` is for the first session's agent. */
export interface SessionKeys {
  key: ModelKey;
  otherKeys: AgentKeys;
}

export async function keysOfSessions(
  [first, ...others]: readonly [{ agent: AgentName }, ...{ agent: AgentName }[]],
  keyOf: (agent: AgentName) => Promise<ModelKey>,
  forgeToken?: ModelKey,
): Promise<SessionKeys> {
  const keys: SessionKeys = { key: await keyOf(first.agent), otherKeys: forgeToken ? { [FORGE_KEY]: forgeToken } : {} };
  for (const { agent } of others) if (agent !== first.agent) keys.otherKeys[agent] ??= await keyOf(agent);
  return keys;
}

/** The token that a sandbox pushes with. If it has been removed, the agent works on, and is told so when it pushes. */
export async function forgeTokenFor(
  home: string,
  spec: Pick<Spec, 'push' | 'isolation'>,
): Promise<ModelKey | undefined> {
  const access = pushAccessOf(spec);
  return access && readForgeToken(home, access.baseUrl);
}

export const requireKeys = async (home: string, spec: Spec): Promise<SessionKeys> =>
  keysOfSessions(
    [spec, ...(spec.otherSessions ?? [])],
    (agent) => requireKey(home, agent),
    await forgeTokenFor(home, spec),
  );
