import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, rename, rm, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createInflate } from 'node:zlib';
import { mapLimited } from '../system/async';
import { collect } from '../system/byte-reader';
import { logIgnored } from '../system/debug-log';
import { listFolder, unlessMissing } from '../system/files';
import { gitSucceeds } from './git/command';
import { loosePath, OWNED_REF, packNames, packPath, type Store } from './store';

/** A pack and its index each end with the hash of the rest. */
async function hasRightChecksum({ format }: Store, path: string): Promise<boolean> {
  const hash = createHash(format);
  const end = (await stat(path)).size - hash.copy().digest().length;
  if (end <= 0) return false;
  await pipeline(createReadStream(path, { end: end - 1 }), hash);
  return (await collect(createReadStream(path, { start: end }))).equals(hash.read() as Buffer);
}

async function isLooseObjectWhole(store: Store, oid: string): Promise<boolean> {
  const hash = createHash(store.format);
  await pipeline(createReadStream(loosePath(store, oid)), createInflate(), hash);
  return (hash.read() as Buffer).toString('hex') === oid;
}

async function removeDamagedLooseObjects(store: Store): Promise<string[]> {
  const objects = join(store.cwd, 'objects');
  const oids: string[] = [];
  for (const prefix of (await listFolder(objects)).filter((name) => name.length === 2))
    for (const name of await listFolder(join(objects, prefix))) if (/^[0-9a-f]+$/.test(name)) oids.push(prefix + name);
  const areWhole = await mapLimited(
    oids,
    (oid) => isLooseObjectWhole(store, oid).catch(logIgnored('read a loose object')),
    8,
  );
  const damaged = oids.filter((_, position) => !areWhole[position]);
  await Promise.all(damaged.map((oid) => rm(loosePath(store, oid), { force: true })));
  return damaged;
}

/**
 * Moves a damaged pack aside, since it may be the only copy of something. Whatever can still be read from it goes back
 * into the store.
 */
async function salvagePack(store: Store, name: string): Promise<void> {
  const aside = join(store.cwd, 'damaged', basename(packPath(store, name, 'pack')));
  await mkdir(join(store.cwd, 'damaged'), { recursive: true });
  for (const extension of ['idx', 'rev']) await rm(packPath(store, name, extension), { force: true });
  if (!(await unlessMissing(rename(packPath(store, name, 'pack'), aside).then(() => true)))) return;
  // If only its index was damaged, this takes it back whole.
  if (await gitSucceeds('index a damaged pack', store, ['index-pack', '--stdin'], { input: createReadStream(aside) }))
    return rm(aside);
  await gitSucceeds('unpack all of a damaged pack', store, ['unpack-objects', '-r', '-q'], {
    input: createReadStream(aside),
  });
}

/** Reads every byte of the store, takes out what is damaged so that it can be fetched again, and returns its names. */
export async function repairStore(store: Store): Promise<string[]> {
  const damaged = await removeDamagedLooseObjects(store);
  for (const name of await packNames(store)) {
    const [isPackWhole, isIndexWhole] = await Promise.all(
      ['pack', 'idx'].map((extension) => unlessMissing(hasRightChecksum(store, packPath(store, name, extension)))),
    );
    // Another process may have just dropped it.
    if (isPackWhole === undefined || (isPackWhole && isIndexWhole !== false)) continue;
    await salvagePack(store, name);
    damaged.push(`pack-${name}`);
  }
  if (damaged.length > 0) await forgetOwned(store);
  return damaged;
}

/** After this, the next checkpoint that the store owns is copied whole, and relies on nothing that was there. */
export const forgetOwned = (store: Store): Promise<void> => rm(join(store.cwd, OWNED_REF), { force: true });
