import { createHash } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { type ObjectFormat, objectFormatSchema, oidSchema } from '../../shared/model/manifest';
import { sandboxIdSchema } from '../../shared/model/spec';
import { type WardenState, wardenStateSchema } from '../../shared/model/warden-state';
import { openStore, type Store } from '../checkpoint/store';
import { ignore } from '../system/async';
import { listFolder } from '../system/files';
import { withLock } from '../system/lock';
import { liftFence } from './fence';
import { noteSpending } from './ledger';
import { StoredFormat } from './stored-file';

/** The repo as this computer has it. */
const placeSchema = z.object({
  root: z.string(),
  /** Its folder's inode, by which it is known again after a move. */
  inode: z.string().nullable(),
  /** The name of the store that holds its checkpoints. */
  store: z.string(),
  format: objectFormatSchema,
});
export type RepoPlace = z.infer<typeof placeSchema>;

const recordSchema = z.object({
  id: sandboxIdSchema,
  host: z.string(),
  /** Null for another computer's sandbox, until it is brought back here. */
  repo: placeSchema.nullable(),
  /**
   * standby: the guard's, which may take over by itself.
   * preparing: a standby is being filled. going: "go" may have been sent. away: the sandbox owns the session.
   * fetched: the laptop owns it again, but the work is not in the working tree. home: it is.
   */
  phase: z.enum(['standby', 'preparing', 'going', 'away', 'fetched', 'home']),
  /** The checkpoint that was handed off. */
  base: oidSchema.nullable(),
  /** The work goes to a fresh clone, which never had the uncommitted part of the base. */
  isClone: z.boolean().optional(),
  /** For a standby, when the user agreed to the terms that it was made under. */
  consentAt: z.number().optional(),
  variables: z.array(z.string()),
  /** The checkpoint that came back, and the id that its conversation has here. */
  result: z
    .object({
      checkpoint: oidSchema,
      at: z.number(),
      sessionId: z.string().nullable(),
      /** The conversations that were begun in the sandbox, as by /clear, and which of them was open last. */
      laterSessionIds: z.array(z.string()).optional(),
      currentSessionId: z.string().optional(),
    })
    .nullable(),
});
const recordFormat = new StoredFormat(recordSchema);
export type SandboxRecord = z.infer<typeof recordSchema>;

const seenSchema = z.object({ state: wardenStateSchema, seenAt: z.number() });
const seenFormat = new StoredFormat(seenSchema);
export type CachedState = z.infer<typeof seenSchema>;

const pulledSchema = z.object({
  checkpoint: oidSchema,
  at: z.number(),
  /** The packs in the store that hold its chain, which begins at `base`. */
  base: oidSchema.optional(),
  packs: z.array(z.string()).optional(),
});
const pulledFormat = new StoredFormat(pulledSchema);
export type Pulled = z.infer<typeof pulledSchema>;

// A record changes only under its repo's lock. The other two files are caches that anyone may refresh.
const fileOf = (home: string, id: string, name: string): string => join(home, 'sandboxes', id, name);

export const readRecord = (home: string, id: string): Promise<SandboxRecord | undefined> =>
  recordFormat.read(fileOf(home, id, 'record.json'));

export async function saveRecord<T extends SandboxRecord>(home: string, record: T): Promise<T> {
  await recordFormat.write(fileOf(home, record.id, 'record.json'), record);
  if (record.phase === 'fetched' || record.phase === 'home') await liftFence(home, record.id);
  return record;
}

export async function allRecords(home: string): Promise<SandboxRecord[]> {
  const records = await Promise.all((await listFolder(join(home, 'sandboxes'))).map((id) => readRecord(home, id)));
  return records.filter((record) => record !== undefined);
}

export const forgetRecord = (home: string, id: string): Promise<void> =>
  rm(join(home, 'sandboxes', id), { recursive: true, force: true });

export const readCachedState = (home: string, id: string): Promise<CachedState | undefined> =>
  seenFormat.read(fileOf(home, id, 'seen.json'));

export async function cacheState(home: string, state: WardenState): Promise<WardenState> {
  await seenFormat.write(fileOf(home, state.spec.id, 'seen.json'), { state, seenAt: Date.now() });
  const record = await readRecord(home, state.spec.id);
  // The next look adds whatever this one could not.
  if (record) await noteSpending(home, record.host, state).catch(ignore);
  return state;
}

export const readPulled = (home: string, id: string): Promise<Pulled | undefined> =>
  pulledFormat.read(fileOf(home, id, 'pulled.json'));

export const savePulled = (home: string, id: string, pulled: Pulled): Promise<void> =>
  pulledFormat.write(fileOf(home, id, 'pulled.json'), pulled);

export const forgetPulled = (home: string, id: string): Promise<void> =>
  rm(fileOf(home, id, 'pulled.json'), { force: true });

export const isAway = ({ phase }: SandboxRecord): boolean =>
  phase === 'preparing' || phase === 'going' || phase === 'away';

export const repoKey = (root: string): string => createHash('sha256').update(root).digest('hex').slice(0, 16);

export const storeName = (root: string, format: ObjectFormat): string => `${repoKey(root)}.${format}.git`;

export const storesFolder = (home: string): string => join(home, 'stores');

export const storeOf = (home: string, { store, format }: Pick<RepoPlace, 'store' | 'format'>): Promise<Store> =>
  openStore(join(storesFolder(home), store), format);

export function withRepoLock<T>(home: string, root: string, work: () => Promise<T>, waitMs?: number): Promise<T> {
  return withLock(join(home, 'locks', repoKey(root)), 'Another Lidhop command is moving this repo.', work, waitMs);
}
