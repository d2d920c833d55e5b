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
  private bufferedBytes = 0;
  private neededBytes = HEADER;

  push(chunk: Buffer): Frame[] {
    this.chunks.push(chunk);
    this.bufferedBytes += chunk.length;
    if (this.bufferedBytes < this.neededBytes) return [];

    const frames: Frame[] = [];
    let bytes = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    this.neededBytes = HEADER;
    while (bytes.length >= HEADER) {
      const length = bytes.readUInt32BE(5);
      if (length > LONGEST_PAYLOAD) throw new LidhopError('protocol', 'The other end sent an oversized message.');
      this.neededBytes = HEADER + length;
      if (bytes.length < this.neededBytes) break;
      frames.push({
        kind: bytes.readUInt8(0),
        call: bytes.readUInt32BE(1),
        payload: bytes.subarray(HEADER, this.neededBytes),
      });
      bytes = bytes.subarray(this.neededBytes);
      this.neededBytes = HEADER;
    }
    this.chunks = bytes.length > 0 ? [bytes] : [];
    this.bufferedBytes = bytes.length;
    return frames;
  }
}
