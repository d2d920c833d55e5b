// The packs that a host keeps for later sandboxes. They are stored as they come, outside every sandbox, and never opened
// here. A sandbox is given a copy of those that its laptop names.
import { createHash } from 'node:crypto';
import { constants, createReadStream } from 'node:fs';
import { open, rename, rm, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { type CachedPack, cachedPackSchema, type ListedPack } from '../../shared/model/cached-pack';
import { LidhopError } from '../../shared/model/errors';
import { DAY } from '../../shared/text/quantities';
import { type Clock, sleep } from '../system/clock';
import { exists, listFolder, lstatIfExists, readText, unlessMissing, writeJson } from '../system/files';
import { parseRow } from '../system/json-rows';
import type { Bytes } from '../system/run';

const KEPT_MS = 14 * DAY;
const ARRIVAL_POLL_MS = 10;

const cacheFolder = (hostFolder: string): string => join(hostFolder, 'packs');

/** The description's time is that of the pack's last use. */
const filesOf = (hostFolder: string, name: string): Record<'description' | 'whole' | 'partial', string> => ({
  description: join(cacheFolder(hostFolder), `${name}.v1.json`),
  whole: join(cacheFolder(hostFolder), `${name}.pack`),
  partial: join(cacheFolder(hostFolder), `${name}.partial`),
});

const packNames = async (hostFolder: string): Promise<string[]> => [
  ...new Set((await listFolder(cacheFolder(hostFolder))).map((file) => file.replace(/\..*/s, ''))),
];

const usedAt = async (hostFolder: string, name: string): Promise<number> =>
  (await lstatIfExists(filesOf(hostFolder, name).description))?.mtimeMs ?? 0;

const readDescription = async (hostFolder: string, name: string): Promise<CachedPack | undefined> =>
  cachedPackSchema.safeParse(parseRow((await readText(filesOf(hostFolder, name).description)) ?? '')).data;

const gone = (): LidhopError => new LidhopError('bad_checkpoint', 'The host no longer has a pack that it had cached.');

async function measurePartial(file: string): Promise<Pick<ListedPack, 'bytes' | 'hashSoFar'>> {
  const hash = createHash('sha256');
  let bytes = 0;
  for await (const chunk of createReadStream(file) as AsyncIterable<Buffer>) {
    hash.update(chunk);
    bytes += chunk.length;
  }
  return { bytes, hashSoFar: hash.digest('hex') };
}

export async function listCachedPacks(hostFolder: string, kind: CachedPack['kind']): Promise<ListedPack[]> {
  const listed: { pack: ListedPack; at: number }[] = [];
  for (const name of await packNames(hostFolder)) {
    const pack = await readDescription(hostFolder, name);
    if (pack?.kind !== kind) continue;
    const { whole, partial } = filesOf(hostFolder, name);
    const info = await lstatIfExists(whole);
    const size = info ? { bytes: info.size } : await unlessMissing(measurePartial(partial));
    if (size) listed.push({ pack: { ...pack, ...size }, at: await usedAt(hostFolder, name) });
  }
  return listed.sort((a, b) => b.at - a.at).map(({ pack }) => pack);
}

export async function removeCachedPack(hostFolder: string, name: string): Promise<void> {
  for (const file of Object.values(filesOf(hostFolder, name))) await rm(file, { force: true });
}

export async function removeUnusedPacks(hostFolder: string, now: number): Promise<void> {
  for (const name of await packNames(hostFolder))
    if (now - (await usedAt(hostFolder, name)) > KEPT_MS) await removeCachedPack(hostFolder, name);
}

/**
 * What has arrived stays if the upload is cut off. An upload on a dead link may still be open when the next one goes on,
 * but both write the same bytes to the same places.
 */
export async function cachePack(
  hostFolder: string,
  pack: CachedPack,
  offset: number,
  input: Bytes,
  onOpen: () => Promise<void>,
): Promise<void> {
  const { description, whole, partial } = filesOf(hostFolder, pack.name);
  if (await exists(whole)) return onOpen();
  if (((await lstatIfExists(partial))?.size ?? 0) < offset) throw gone();
  await writeJson(description, pack);
  const file = await open(partial, constants.O_WRONLY | constants.O_CREAT, 0o600);
  try {
    await onOpen();
    let position = offset;
    for await (const chunk of input) {
      for (let written = 0; written < chunk.length;)
        written += (await file.write(chunk, written, chunk.length - written, position + written)).bytesWritten;
      position += chunk.length;
    }
  } finally {
    await file.close();
  }
  // A pack that a power cut has damaged fails git's check in the sandbox, and is then removed.
  await unlessMissing(rename(partial, whole));
}

async function* bytesOf(hostFolder: string, name: string, clock: Clock, signal: AbortSignal): AsyncGenerator<Buffer> {
  const { whole, partial } = filesOf(hostFolder, name);
  for (let start = 0; ; await sleep(clock, ARRIVAL_POLL_MS, signal)) {
    const arriving = await unlessMissing(open(partial));
    const file = arriving ?? (await unlessMissing(open(whole)));
    if (!file) throw gone();
    for await (const chunk of file.createReadStream({ start }) as AsyncIterable<Buffer>) {
      start += chunk.length;
      yield chunk;
    }
    if (!arriving) return;
  }
}

/** Counts as a use. The bytes of a pack that is still arriving are given as they come. */
export async function readCachedPack(
  hostFolder: string,
  name: string,
  clock: Clock,
  signal: AbortSignal,
): Promise<{ kind: CachedPack['kind']; bytes: Bytes }> {
  const pack = await readDescription(hostFolder, name);
  if (!pack) throw gone();
  await utimes(filesOf(hostFolder, name).description, new Date(), new Date());
  return { kind: pack.kind, bytes: bytesOf(hostFolder, name, clock, signal) };
}
