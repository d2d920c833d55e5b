import { createWriteStream, type Stats } from 'node:fs';
import { mkdir, open, rename, rm, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { SideFile } from '../../shared/model/side-file';
import { MODE, type Tree, type TreeEntry } from '../../shared/model/tree';
import { mapLimited } from '../system/async';
import { lstatIfExists, unlessMissing } from '../system/files';
import type { Bytes } from '../system/run';
import type { Checkpoint } from './checkpoint';
import { readBlobs, type Store, writeBlob } from './store';

/**
 * Side files are stored in pieces. A transcript only grows, so each checkpoint changes only its last piece, and
 * no more than one piece is ever held in memory.
 */
const PIECE = 256 * 1024;

/** Each side file's inode, size and change time when it was read. */
export type SideFileStats = ReadonlyMap<string, Pick<Stats, 'ino' | 'size' | 'ctimeMs'>>;

const pieceName = (name: string, piece: number): string => `${name}/${String(piece).padStart(6, '0')}`;

/**
 * Stores the files' pieces. `known` has the pieces of an earlier checkpoint, and `earlier` the readings that they were
 * made from. With both, an unchanged file is not read, and a transcript that has grown is read only near its end.
 */
export async function storeSideFiles(
  store: Store,
  sideFiles: readonly SideFile[],
  known: Tree = new Map(),
  earlier?: SideFileStats,
): Promise<{ files: Tree; sizes: Record<string, number>; readings: SideFileStats }> {
  const knownOids = new Set(Array.from(known.values(), (entry) => entry.oid));
  const files: Tree = new Map();
  const sizes: Record<string, number> = {};
  const readings = new Map<string, Stats>();
  const buffer = Buffer.allocUnsafe(PIECE);
  const infos = await mapLimited(sideFiles, ({ path }) => unlessMissing(stat(path)));
  for (const [position, { name, path }] of sideFiles.entries()) {
    const info = infos[position];
    const was = earlier?.get(name);
    if (!info) continue;
    const isSameFile = was?.ino === info.ino;
    const isUnchanged = isSameFile && was.size === info.size && was.ctimeMs === info.ctimeMs;
    const hasGrown = isSameFile && was.size < info.size && name.endsWith('.jsonl');
    let reusedPieces = 0;
    if (isUnchanged) reusedPieces = Math.max(1, Math.ceil(was.size / PIECE));
    else if (hasGrown) reusedPieces = Math.floor(was.size / PIECE);
    const handle = isUnchanged ? undefined : await unlessMissing(open(path));
    if (!isUnchanged && !handle) continue;
    for (let piece = 0; piece < reusedPieces; piece++)
      files.set(pieceName(name, piece), known.get(pieceName(name, piece)) as TreeEntry);
    let read = Math.min(info.size, reusedPieces * PIECE);
    try {
      const mode = info.mode & 0o100 ? MODE.executable : MODE.file;
      for (let piece = reusedPieces; handle && (piece === 0 || (read < info.size && read === piece * PIECE)); piece++) {
        const { bytesRead } = await handle.read(buffer, 0, Math.min(PIECE, info.size - read), read);
        files.set(pieceName(name, piece), {
          mode,
          oid: await writeBlob(store, buffer.subarray(0, bytesRead), knownOids),
        });
        read += bytesRead;
      }
    } finally {
      await handle?.close();
    }
    sizes[name] = read;
    if (read === info.size) readings.set(name, info);
  }
  return { files, sizes, readings };
}

/** One side file's entries in a checkpoint's `files`, in order. */
export function piecesIn(files: Tree | undefined, name: string): [string, TreeEntry][] {
  const pieces: [string, TreeEntry][] = [];
  for (;;) {
    const path = pieceName(name, pieces.length);
    const entry = files?.get(path);
    if (!entry) return pieces;
    pieces.push([path, entry]);
  }
}

export function piecesOf(checkpoint: Checkpoint | undefined, name: string): string[] {
  return piecesIn(checkpoint?.files, name).map(([, entry]) => entry.oid);
}

const modeOf = (checkpoint: Checkpoint | undefined, name: string): number =>
  checkpoint?.files.get(pieceName(name, 0))?.mode === MODE.executable ? 0o700 : 0o600;

export function sameSideFile(a: Checkpoint | undefined, b: Checkpoint | undefined, name: string): boolean {
  return piecesOf(a, name).join() === piecesOf(b, name).join() && modeOf(a, name) === modeOf(b, name);
}

export async function* readSideFile(
  store: Store,
  checkpoint: Checkpoint,
  name: string,
  from = 0,
): AsyncGenerator<Buffer> {
  let skip = from % PIECE;
  for await (const piece of readBlobs(store, piecesOf(checkpoint, name).slice(Math.floor(from / PIECE)))) {
    for await (const chunk of piece) {
      if (skip < chunk.length) yield chunk.subarray(skip);
      skip = Math.max(0, skip - chunk.length);
    }
  }
}

/** Whether `later` has everything that `earlier` had of the file, and at most more after it. */
export async function onlyGrew(store: Store, earlier: Checkpoint, later: Checkpoint, name: string): Promise<boolean> {
  const before = piecesOf(earlier, name);
  const after = piecesOf(later, name);
  const last = before.length - 1;
  if (after.length < before.length || before.some((oid, piece) => piece < last && oid !== after[piece])) return false;
  if (before[last] === after[last]) return true;
  const tails: Buffer[] = [];
  for await (const blob of readBlobs(store, [before[last] ?? '', after[last] ?? ''])) {
    let tail = Buffer.alloc(0);
    for await (const chunk of blob) if (tail.length < PIECE) tail = Buffer.concat([tail, chunk]);
    tails.push(tail);
  }
  const [oldTail = Buffer.alloc(0), newTail] = tails;
  return newTail?.subarray(0, oldTail.length).equals(oldTail) ?? false;
}

export async function replaceFile(path: string, bytes: Bytes, mode = 0o600): Promise<void> {
  const temporary = `${path}.lidhop-new`;
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await rm(temporary, { force: true });
  try {
    await pipeline(bytes, createWriteStream(temporary, { flags: 'wx', mode }));
    await rename(temporary, path);
  } finally {
    await rm(temporary, { force: true });
  }
}

/** Writes a side file to disk. If the file is as `previous` has it, and has only grown since, just its end is written. */
export async function writeSideFile(
  store: Store,
  checkpoint: Checkpoint,
  { name, path }: SideFile,
  previous?: Checkpoint,
): Promise<void> {
  const size = previous?.manifest.files[name] ?? 0;
  const start = size - (size % PIECE);
  const sharesStart =
    piecesOf(previous, name)
      .slice(0, start / PIECE)
      .join() ===
    piecesOf(checkpoint, name)
      .slice(0, start / PIECE)
      .join();
  if (
    start > 0 &&
    sharesStart &&
    size <= (checkpoint.manifest.files[name] ?? 0) &&
    (await lstatIfExists(path))?.size === size
  )
    return pipeline(readSideFile(store, checkpoint, name, start), createWriteStream(path, { flags: 'r+', start }));
  return replaceFile(path, readSideFile(store, checkpoint, name), modeOf(checkpoint, name));
}

/** Writes many side files with one git process: a plugin's packages are thousands of them. */
export async function writeWholeSideFiles(
  store: Store,
  checkpoint: Checkpoint,
  files: readonly SideFile[],
): Promise<void> {
  const blobs = readBlobs(
    store,
    files.flatMap(({ name }) => piecesOf(checkpoint, name)),
  );
  async function* nextPieces(count: number): AsyncGenerator<Buffer> {
    for (let piece = 0; piece < count; piece++) {
      const blob = await blobs.next();
      if (!blob.done) yield* blob.value;
    }
  }
  try {
    for (const { name, path } of files)
      await replaceFile(path, nextPieces(piecesOf(checkpoint, name).length), modeOf(checkpoint, name));
  } finally {
    await blobs.return(undefined);
  }
}
