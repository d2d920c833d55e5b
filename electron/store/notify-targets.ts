import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import * as z from 'zod';
import { LidhopError } from '../../shared/model/errors';
import {
  MOST_TARGETS,
  notifyServiceSchema,
  type NotifyTarget,
  notifyTargetSchema,
  type NotifyTargetView,
} from '../../shared/model/notify';
import { parseRow } from '../system/json-rows';
import { withLock } from '../system/lock';
import { dropSecret, recallSecret, storeSecret } from './keychain';
import { StoredFormat } from './stored-file';

const savedSchema = z.object({
  name: z.string(),
  service: notifyServiceSchema,
  server: z.string(),
  hasToken: z.boolean(),
  titlesOnly: z.boolean(),
  /** The URL and the token as JSON. Null when the keychain has them. */
  secret: z.string().nullable(),
});
type SavedTarget = z.infer<typeof savedSchema>;
const format = new StoredFormat(z.object({ revision: z.string(), targets: z.array(savedSchema) }));

export const notifyTargetsFile = (home: string): string => join(home, 'notify.json');
const entryOf = (name: string): string => `notify-${name}`;
const readSaved = async (home: string): Promise<SavedTarget[]> =>
  (await format.read(notifyTargetsFile(home)))?.targets ?? [];
const whileLocked = <T>(home: string, work: () => Promise<T>): Promise<T> =>
  withLock(notifyTargetsFile(home), 'The notifications are being changed.', work);
const write = (home: string, targets: SavedTarget[]): Promise<void> =>
  format.write(notifyTargetsFile(home), { revision: randomUUID(), targets });

const viewOf = ({ secret, ...saved }: SavedTarget): NotifyTargetView => ({
  ...saved,
  kind: saved.service === 'ntfy' ? 'ntfy' : 'webhook',
  storage: secret === null ? 'keychain' : 'file',
});

/** Undefined if the keychain has lost it. */
async function recall(home: string, { secret, ...saved }: SavedTarget): Promise<NotifyTarget | undefined> {
  const secrets = parseRow((await recallSecret(home, entryOf(saved.name), secret, notifyTargetsFile(home))) ?? '');
  return notifyTargetSchema.safeParse({ ...saved, ...secrets }).data;
}

export const listNotifyTargets = async (home: string): Promise<NotifyTargetView[]> =>
  (await readSaved(home)).map(viewOf);

/** Undefined while there is no target. This never reads the keychain, which can prompt. */
export async function notifyRevision(home: string): Promise<string | undefined> {
  const saved = await format.read(notifyTargetsFile(home));
  return saved?.targets.length ? saved.revision : undefined;
}

/** With their secrets. */
export async function readNotifyTargets(home: string): Promise<NotifyTarget[]> {
  const targets: NotifyTarget[] = [];
  for (const saved of await readSaved(home)) {
    const target = await recall(home, saved);
    if (!target) {
      const hint = `Run \`lidhop notify rm ${saved.name}\`, and add it again.`;
      throw new LidhopError('keychain_failed', `The keychain no longer has the URL of ${saved.name}.`, hint);
    }
    targets.push(target);
  }
  return targets;
}

function freeName(service: string, saved: readonly SavedTarget[]): string {
  for (let number = 1; ; number++) {
    const name = number === 1 ? service : `${service}-${number}`;
    if (!saved.some((other) => other.name === name)) return name;
  }
}

/** Replaces a target that has the same URL. `warning` says why the URL went into a file, if it did. */
export function storeNotifyTarget(
  home: string,
  { service, url, token, titlesOnly }: Omit<NotifyTarget, 'name'>,
): Promise<NotifyTargetView & { warning: string | null }> {
  return whileLocked(home, async () => {
    const all = await readSaved(home);
    let replaced: SavedTarget | undefined;
    for (const saved of all) if ((await recall(home, saved))?.url === url) replaced = saved;
    const others = all.filter((saved) => saved !== replaced);
    if (others.length >= MOST_TARGETS)
      throw new LidhopError('usage', `Notifications go to ${MOST_TARGETS} places at most.`, 'Remove one first.');
    const name = replaced?.name ?? freeName(service, others);
    const { stored, warning } = await storeSecret(
      home,
      entryOf(name),
      JSON.stringify({ url, token }),
      notifyTargetsFile(home),
      'URL',
    );
    const saved = { name, service, server: new URL(url).origin, hasToken: token !== null, titlesOnly, secret: stored };
    await write(home, [...others, saved]);
    return { ...viewOf(saved), warning };
  });
}

export function deleteNotifyTarget(home: string, name: string): Promise<void> {
  return whileLocked(home, async () => {
    const all = await readSaved(home);
    for (const { secret } of all.filter((saved) => saved.name === name)) await dropSecret(home, entryOf(name), secret);
    await write(
      home,
      all.filter((saved) => saved.name !== name),
    );
  });
}
