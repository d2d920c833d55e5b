import { join } from 'node:path';
import * as z from 'zod';
import { agentSchema } from '../../shared/model/agent-schemas';
import { type AgentName, AGENTS, FORGE_KEY } from '../../shared/model/agents';
import { type AgentKeys, type ModelKey, modelKeySchema, PLAN_LOGIN } from '../../shared/model/credential';
import { errorFrom, reportOf } from '../../shared/model/errors';
import { isOnPlan, type Payment, type Platform, PLATFORM_AGENT, type PlatformName } from '../../shared/model/payment';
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
import {
  deletePlatformKey,
  platformKeysFile,
  readPlatformKeys,
  requirePlatformKey,
  type SavedPlatformKey,
  storePlatformKey,
} from './platform-keys';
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

const statusOf = (check: KeyCheck | undefined): Pick<KeyView, 'status' | 'problem'> => ({
  status: check?.status ?? 'unchecked',
  problem: check?.problem ? reportOf(errorFrom(check.problem)) : null,
});

function viewOf(agent: AgentName, saved: SavedKey, check: KeyCheck | undefined): KeyView {
  const storage = saved.key === null ? 'keychain' : 'file';
  return { agent, storage, baseUrl: baseUrlOf(agent, saved), headers: saved.headers?.names ?? [], ...statusOf(check) };
}

function platformViewOf(
  { platform, secret, baseUrl, headerNames }: SavedPlatformKey,
  check: KeyCheck | undefined,
): KeyView {
  const storage = secret === null ? 'keychain' : 'file';
  return { agent: PLATFORM_AGENT, platform, storage, baseUrl, headers: headerNames, ...statusOf(check) };
}

/** `warning` says why the key went into a file, if it did. */
export async function storeKey(
  home: string,
  agent: AgentName,
  modelKey: ModelKey,
  check: KeyCheck,
): Promise<KeyView & { warning: string | null }> {
  const { key, baseUrl, headers, platform } = modelKey;
  if (platform) {
    await saveKeyCheck(home, platform.name, check);
    const { saved, warning } = await storePlatformKey(home, platform, modelKey);
    return { ...platformViewOf(saved, check), warning };
  }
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
  const files = await Promise.all([keysFile(home), platformKeysFile(home), forgeTokensFile(home)].map(lstatIfExists));
  return Math.max(...files.map((file) => file?.mtimeMs ?? 0));
}

export async function listKeys(home: string): Promise<KeyView[]> {
  const [keys, platformKeys, checks] = await Promise.all([readKeys(home), readPlatformKeys(home), readKeyChecks(home)]);
  return [
    ...AGENTS.flatMap((agent) => (keys[agent] ? viewOf(agent, keys[agent], checks[agent]) : [])),
    ...platformKeys.map((saved) => platformViewOf(saved, checks[saved.platform.name])),
  ];
}

/** Undefined unless the agent has just one saved credential, and that is a platform's. */
export async function onlyPlatformOf(home: string, agent: AgentName): Promise<PlatformName | undefined> {
  const [only, ...others] = (await listKeys(home)).filter((key) => key.agent === agent);
  return others.length === 0 ? only?.platform?.name : undefined;
}

export async function removeKey(home: string, agent: AgentName, platform?: PlatformName): Promise<void> {
  if (platform) return deletePlatformKey(home, platform).then(() => saveKeyCheck(home, platform, undefined));
  const saved = (await readKeys(home))[agent];
  if (!saved) throw noKey(agent);
  await dropSecret(home, agent, saved.key);
  if (saved.headers) await dropSecret(home, headersEntry(agent), saved.headers.values);
  await changeKeys(home, agent, undefined);
  await saveKeyCheck(home, agent, undefined);
}

export async function requireKey(home: string, agent: AgentName, payment: Payment = {}): Promise<ModelKey> {
  if (isOnPlan(payment)) return PLAN_LOGIN;
  if (payment.platform && agent === PLATFORM_AGENT) return requirePlatformKey(home, payment.platform.name);
  const saved = (await readKeys(home))[agent];
  const key = saved && (await recallSecret(home, agent, saved.key, keysFile(home)));
  if (!saved || !key) throw noKey(agent);
  const baseUrl = baseUrlOf(agent, saved);
  if (!saved.headers) return { key, baseUrl };
  const values = await recallSecret(home, headersEntry(agent), saved.headers.values, keysFile(home));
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

/** What a sandbox's spec says of the platform that these keys are for. */
export function platformOfKeys({ key, otherKeys }: SessionKeys): Platform | undefined {
  const platform = key.platform ?? otherKeys[PLATFORM_AGENT]?.platform;
  return platform && { name: platform.name, region: platform.region };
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
    (agent) => requireKey(home, agent, spec),
    await forgeTokenFor(home, spec),
  );
