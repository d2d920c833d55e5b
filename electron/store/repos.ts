import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { ObjectFormat } from '../../shared/model/manifest';
import type { RepoPlace } from '../../shared/model/sandbox-record';
import { openStore, type Store } from '../checkpoint/store';
import { listFolder } from '../system/files';
import { withLock } from '../system/lock';

// What Lidhop has for each repo on this computer: a store for its checkpoints, and a lock.

/** A repo's folder, as part of a file name. */
export const repoKey = (root: string): string => createHash('sha256').update(root).digest('hex').slice(0, 16);

export const storeName = (root: string, format: ObjectFormat): string => `${repoKey(root)}.${format}.git`;

export const storesFolder = (home: string): string => join(home, 'stores');

export const storeOf = (home: string, { store, format }: Pick<RepoPlace, 'store' | 'format'>): Promise<Store> =>
  openStore(join(storesFolder(home), store), format);

const locksFolder = (home: string): string => join(home, 'locks');

export function withRepoLock<T>(home: string, root: string, work: () => Promise<T>, waitMs?: number): Promise<T> {
  return withLock(join(locksFolder(home), repoKey(root)), 'Another Lidhop command is moving this repo.', work, waitMs);
}

/** Holds the lock of every repo that has ever moved. Fails at once with `busy` if a handoff or a return has one. */
export async function whileNothingMoves(home: string, work: () => Promise<void>): Promise<void> {
  const keys = (await listFolder(locksFolder(home))).flatMap((name) => /^([\da-f]{16})\.flock$/.exec(name)?.[1] ?? []);
  const lockEach = ([key, ...rest]: string[]): Promise<void> =>
    key ? withLock(join(locksFolder(home), key), 'A session is moving.', () => lockEach(rest), 0) : work();
  await lockEach(keys);
}
