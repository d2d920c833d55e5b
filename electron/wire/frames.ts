import { LidhopError } from '../../shared/model/errors';

/** On the wire: a kind byte, a 4-byte call number, a 4-byte length, and that many bytes. */
export const FRAME = {
  hello: 1,
  call: 2,
  data: 3,
  end: 4,
  credit: 5,
  result: 6,
  error: 7,
  cancel: 8,
  ping: 9,
  pong: 10,
};

export interface Frame {
  kind: number;
  call: number;
  payload: Buffer;
}

const HEADER = 9;
const LONGEST_PAYLOAD = 16 * 1024 * 1024;

export function encodeFrame({ kind, call, payload }: Frame): Buffer {
  const header = Buffer.allocUnsafe(HEADER);
  header.writeUInt8(kind, 0);
  header.writeUInt32BE(call, 1);
  header.writeUInt32BE(payload.length, 5);
  return Buffer.concat([header, payload]);
}

export class FrameDecoder {
  private chunks: Buffer[] = [];
  private held = 0;
  private needed = HEADER;

  push(chunk: Buffer): Frame[] {
    this.chunks.push(chunk);
    this.held += chunk.length;
    if (this.held < this.needed) return [];

    const frames: Frame[] = [];
    let bytes = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    for (this.needed = HEADER; bytes.length >= HEADER; this.needed = HEADER) {
      const length = bytes.readUInt32BE(5);
      if (length > LONGEST_PAYLOAD) throw new LidhopError('protocol', 'The other end sent an oversized message.');
      this.needed = HEADER + length;
      if (bytes.length < this.needed) break;
      frames.push({
        kind: bytes.readUInt8(0),
        call: bytes.readUInt32BE(1),
        payload: bytes.subarray(HEADER, this.needed),
      });
      bytes = bytes.subarray(this.needed);
    }
    this.chunks = bytes.length > 0 ? [bytes] : [];
    this.held = bytes.length;
    return frames;
  }
}
