import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { ObjectFormat } from '../../shared/model/manifest';
import type { RepoPlace } from '../../shared/model/sandbox-record';
import { openStore, type Store } from '../checkpoint/store';
import { withLock } from '../system/lock';

// What Lidhop has for each repo on this computer: a store for its checkpoints, and a lock.

/** A repo's folder, as part of a file name. */
export const repoKey = (root: string): string => createHash('sha256').update(root).digest('hex').slice(0, 16);

export const storeName = (root: string, format: ObjectFormat): string => `${repoKey(root)}.${format}.git`;

export const storesFolder = (home: string): string => join(home, 'stores');

export const storeOf = (home: string, { store, format }: Pick<RepoPlace, 'store' | 'format'>): Promise<Store> =>
  openStore(join(storesFolder(home), store), format);

export function withRepoLock<T>(home: string, root: string, work: () => Promise<T>, waitMs?: number): Promise<T> {
  return withLock(join(home, 'locks', repoKey(root)), 'Another Lidhop command is moving this repo.', work, waitMs);
}
