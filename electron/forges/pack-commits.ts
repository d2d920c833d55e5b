// Reads the commits in a pack that a sandbox sent. The pack is hostile, so all that is read is bounded, and each
// commit's id is computed from its contents. Whatever can't be read is left out, which can only get a push refused.
import { createHash } from 'node:crypto';
import { type FileHandle, open } from 'node:fs/promises';
import { promisify } from 'node:util';
import { inflate } from 'node:zlib';
import type { ObjectFormat } from '../../shared/model/manifest';
import { MEGABYTE } from '../../shared/text/quantities';
import { logIgnored } from '../system/debug-log';

export const PACK_HEADER_BYTES = 12;
const TYPES = { commit: 1, offsetDelta: 6, refDelta: 7 };
const OID_BYTES = { sha1: 20, sha256: 32 };
const LONGEST_ENTRY_HEADER = 64;
const LONGEST_COMMIT = MEGABYTE;
const MOST_COMMITS = 100_000;
const MOST_COMMIT_BYTES = 64 * MEGABYTE;

export const objectCountOf = (pack: Buffer): number | undefined =>
  pack.length >= PACK_HEADER_BYTES && pack.toString('latin1', 0, 4) === 'PACK' ? pack.readUInt32BE(8) : undefined;

/** Reads the numbers of a pack's formats. It throws at the end of the bytes. */
class Cursor {
  position = 0;

  constructor(private readonly bytes: Buffer) {}

  byte(): number {
    return this.bytes.readUInt8(this.position++);
  }

  take(length: number): Buffer {
    return this.bytes.subarray(this.position, (this.position += length));
  }

  /** Seven bits a byte, the lowest first. */
  size(): number {
    for (let size = 0, scale = 1; ; scale *= 128) {
      const byte = this.byte();
      size += (byte & 127) * scale;
      if (byte < 128) return size;
    }
  }

  /** Seven bits a byte, the highest first, and one more for each byte that follows. */
  distance(): number {
    for (let distance = 0; ; distance = (distance + 1) * 128) {
      const byte = this.byte();
      distance += byte & 127;
      if (byte < 128) return distance;
    }
  }

  /** Has a byte for each bit that is set in `mask`, the lowest first. */
  sparse(mask: number): number {
    let value = 0;
    for (let place = 0; mask >> place; place++) if ((mask >> place) & 1) value += this.byte() * 256 ** place;
    return value;
  }
}

function applyDelta(base: Buffer, delta: Buffer): Buffer {
  const cursor = new Cursor(delta);
  const baseSize = cursor.size();
  const size = cursor.size();
  if (baseSize !== base.length || !(size <= LONGEST_COMMIT)) throw new Error('A delta does not fit its base.');
  const result = Buffer.alloc(size);
  for (let filled = 0; cursor.position < delta.length;) {
    const instruction = cursor.byte();
    if (instruction < 128) filled += cursor.take(instruction).copy(result, filled);
    else {
      const start = cursor.sparse(instruction & 15);
      filled += base.subarray(start, start + (cursor.sparse((instruction >> 4) & 7) || 0x10000)).copy(result, filled);
    }
  }
  return result;
}

async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

async function inflateAt(file: FileHandle, position: number, size: number): Promise<{ data: Buffer; end: number }> {
  // Deflating never adds as much as this to the size.
  const input = await readAt(file, position, 2 * size + 256);
  const options = { info: true, maxOutputLength: size + 1 };
  const { buffer, engine } = (await promisify(inflate)(input, options)) as unknown as {
    buffer: Buffer;
    engine: { bytesWritten: number };
  };
  return { data: buffer, end: position + engine.bytesWritten };
}

/** git writes a pack's commits before its other objects, so reading ends at the first of those. */
async function* commitsIn(file: FileHandle, format: ObjectFormat): AsyncGenerator<[oid: string, commit: Buffer]> {
  const count = Math.min(objectCountOf(await readAt(file, 0, PACK_HEADER_BYTES)) ?? 0, MOST_COMMITS);
  /** By position, and by id. */
  const known = new Map<number | string, Buffer>();
  let position = PACK_HEADER_BYTES;
  for (let read = 0, bytes = 0; read < count && bytes < MOST_COMMIT_BYTES; read++) {
    const header = new Cursor(await readAt(file, position, LONGEST_ENTRY_HEADER));
    const first = header.byte();
    const type = (first >> 4) & 7;
    const size = (first & 15) + (first < 128 ? 0 : header.size() * 16);
    let base: Buffer | undefined;
    if (type === TYPES.offsetDelta) base = known.get(position - header.distance());
    if (type === TYPES.refDelta) base = known.get(header.take(OID_BYTES[format]).toString('hex'));
    if ((type !== TYPES.commit && !base) || size > LONGEST_COMMIT) return;

    const { data, end } = await inflateAt(file, position + header.position, size);
    // The copy lets go of zlib's much larger buffer.
    const commit = base ? applyDelta(base, data) : Buffer.from(data);
    const oid = createHash(format).update(`commit ${commit.length}\0`).update(commit).digest('hex');
    known.set(position, commit).set(oid, commit);
    bytes += Math.max(commit.length, size);
    position = end;
    yield [oid, commit];
  }
}

/** The parents of each commit in the pack. As for git, they are only the lines right after the tree's. */
export async function readParents(packFile: string, format: ObjectFormat): Promise<Map<string, string[]>> {
  const oid = `[0-9a-f]{${2 * OID_BYTES[format]}}`;
  const parentLines = new RegExp(`^tree ${oid}\n((?:parent ${oid}\n)*)`);
  const parents = new Map<string, string[]>();
  const file = await open(packFile);
  try {
    for await (const [id, commit] of commitsIn(file, format))
      parents.set(id, parentLines.exec(commit.toString('latin1'))?.[1]?.match(new RegExp(oid, 'g')) ?? []);
  } catch (error) {
    logIgnored('read every commit of a push')(error);
  } finally {
    await file.close();
  }
  return parents;
}
