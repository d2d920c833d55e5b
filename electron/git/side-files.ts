import { createWriteStream } from 'node:fs';
import { mkdir, open, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { MODE, subtree, type Tree } from '../../shared/tree';
import { unlessMissing } from '../system/files';
import type { Bytes } from '../system/run';
import type { Checkpoint } from './checkpoint';
import { readBlobs, type Store, writeBlob } from './store';

/** A file outside the repo that travels with it. */
export interface SideFile {
  /** The same at both ends, wherever each keeps it. */
  name: string;
  path: string;
}

/**
 * Side files are stored in pieces. A transcript only grows, so each checkpoint changes its last piece alone, and
 * nobody ever holds more of it in memory than that.
 */
const PIECE = 256 * 1024;

export async function storeSideFiles(
  store: Store,
  sideFiles: readonly SideFile[],
  known: Tree = new Map(),
): Promise<{ files: Tree; sizes: Record<string, number> }> {
  const knownOids = new Set(Array.from(known.values(), (entry) => entry.oid));
  const files: Tree = new Map();
  const sizes: Record<string, number> = {};
  const buffer = Buffer.allocUnsafe(PIECE);
  for (const { name, path } of sideFiles) {
    const handle = await unlessMissing(open(path));
    if (!handle) continue;
    try {
      const { size, mode: permissions } = await handle.stat();
      const mode = permissions & 0o100 ? MODE.executable : MODE.file;
      let read = 0;
      for (let piece = 0; piece === 0 || (read < size && read === piece * PIECE); piece++) {
        const { bytesRead } = await handle.read(buffer, 0, Math.min(PIECE, size - read), read);
        const oid = await writeBlob(store, buffer.subarray(0, bytesRead), knownOids);
        files.set(`${name}/${String(piece).padStart(6, '0')}`, { mode, oid });
        read += bytesRead;
      }
      sizes[name] = read;
    } finally {
      await handle.close();
    }
  }
  return { files, sizes };
}

export function piecesOf(checkpoint: Checkpoint | undefined, name: string): string[] {
  return checkpoint ? Array.from(subtree(checkpoint.files, name).values(), (entry) => entry.oid) : [];
}

export function sameSideFile(a: Checkpoint | undefined, b: Checkpoint | undefined, name: string): boolean {
  return piecesOf(a, name).join() === piecesOf(b, name).join();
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
  const [before, after] = [piecesOf(earlier, name), piecesOf(later, name)];
  const last = before.length - 1;
  if (after.length < before.length || before.some((oid, piece) => piece < last && oid !== after[piece])) return false;
  if (before[last] === after[last]) return true;
  const tails: Buffer[] = [];
  for await (const blob of readBlobs(store, [before[last] ?? '', after[last] ?? ''])) {
    let tail = Buffer.alloc(0);
    for await (const chunk of blob) if (tail.length < PIECE) tail = Buffer.concat([tail, chunk]);
    tails.push(tail);
  }
  const [was = Buffer.alloc(0), is] = tails;
  return is?.subarray(0, was.length).equals(was) ?? false;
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

export function writeSideFile(store: Store, checkpoint: Checkpoint, { name, path }: SideFile): Promise<void> {
  const isExecutable = checkpoint.files.get(`${name}/000000`)?.mode === MODE.executable;
  return replaceFile(path, readSideFile(store, checkpoint, name), isExecutable ? 0o700 : 0o600);
}
