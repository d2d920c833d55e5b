// All that can be done with a credential. Outside models/ and the key store, a `ModelKey` is only passed around.
import { randomBytes } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import type { ModelKey } from '../../shared/model/credential';
import { numberAt, parseRow } from '../system/json-rows';
import type { ModelProvider } from './provider';
import { MODEL_PROVIDERS } from './registry';

/** Stands for a key that a cloud's own proxy holds, and puts on the VM's requests. */
const HELD_BY_CLOUD_PROXY = 'proxy-managed';
/** A shorter header value is a word such as "true", and hiding it would garble the text. */
const SHORTEST_SECRET = 8;

/** The headers in which an agent may send a key. They are never passed on from a sandbox. */
export const KEY_HEADERS = Object.values(MODEL_PROVIDERS).map(({ keys }) => keys.header);

/** Whether the user gave the key an address of its own. */
export const hasOwnBaseUrl = ({ baseUrl }: ModelKey): boolean => baseUrl !== null;

/** Where calls with this key go. */
export const apiUrlOf = (provider: ModelProvider, { baseUrl }: ModelKey): string =>
  (baseUrl ?? provider.defaultBaseUrl).replace(/\/+$/, '');

export function authorizationHeaders(
  provider: ModelProvider,
  { key, baseUrl, headers }: ModelKey,
): Record<string, string> {
  const isGateway = baseUrl !== null && baseUrl !== provider.defaultBaseUrl;
  return { ...provider.keys.authorize(key, isGateway), ...headers };
}

/** Each text that would give the credential away. A platform's may be JSON, of which an error can quote one field. */
export function secretsIn({ key, headers = {}, platform }: ModelKey): string[] {
  const fields = Object.entries((platform && parseRow(key)) ?? {}).filter(([name]) => /secret|token|key/i.test(name));
  const parts = [...Object.values(headers), ...fields.map(([, value]) => String(value))];
  return [key, ...parts.filter((value) => value.length >= SHORTEST_SECRET)].filter(Boolean);
}

export const redactSecrets = (text: string, key: ModelKey): string =>
  secretsIn(key).reduce((redacted, secret) => redacted.replaceAll(secret, '[the key]'), text);

const isVendorsOwn = (url: string): boolean =>
  Object.values(MODEL_PROVIDERS).some(({ defaultBaseUrl }) => url.replace(/\/+$/, '') === defaultBaseUrl);

/**
 * What a cloud's proxy is given to hold. Undefined for a gateway's or a platform's key: that proxy knows only the vendors'
 * own APIs. To those it passes on no key but the one that it holds, so a key that names a vendor's URL is held too.
 */
export const secretForCloudProxy = ({ key, baseUrl, platform }: ModelKey): string | undefined =>
  platform || (baseUrl !== null && !isVendorsOwn(baseUrl)) ? undefined : key;

/** When a platform's temporary credential stops working. */
export const expiryOf = ({ key, platform }: ModelKey): number | undefined =>
  platform && numberAt(parseRow(key), 'expiresAt');

/** The credential without the secret that a cloud's proxy holds. */
export const asHeldByCloudProxy = (key: ModelKey): ModelKey => ({ ...key, key: HELD_BY_CLOUD_PROXY });

/** What the agent in a sandbox gets in place of the key. It begins as every vendor's keys do, so any agent accepts it. */
export const newPlaceholderKey = (): string => `sk-ant-lidhop-placeholder-${randomBytes(16).toString('hex')}`;

export function carriesPlaceholderKey(headers: IncomingHttpHeaders, placeholderKey: string): boolean {
  return KEY_HEADERS.some((name) => headers[name] === placeholderKey || headers[name] === `Bearer ${placeholderKey}`);
}
