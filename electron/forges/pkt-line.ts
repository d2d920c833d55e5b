// The framing of git's protocol: each packet begins with its own length, in four hexadecimal digits.
import { LidhopError } from '../../shared/model/errors';
import { type ByteReader, collect } from '../system/byte-reader';

export const FLUSH = Buffer.from('0000');
const LENGTH_BYTES = 4;
/** The first byte of a packet, where data and messages share a stream. */
export const DATA_BAND = 1;
const LONGEST_BAND_DATA = 65_515;

export function packet(content: string | Buffer): Buffer {
  const length = Buffer.byteLength(content) + LENGTH_BYTES;
  return Buffer.concat([Buffer.from(length.toString(16).padStart(LENGTH_BYTES, '0')), Buffer.from(content)]);
}

export function inDataBand(data: Buffer): Buffer {
  const packets: Buffer[] = [];
  for (let start = 0; start < data.length; start += LONGEST_BAND_DATA)
    packets.push(packet(Buffer.concat([Buffer.of(DATA_BAND), data.subarray(start, start + LONGEST_BAND_DATA)])));
  return Buffer.concat([...packets, FLUSH]);
}

/** The packets up to the next flush. */
export async function* readPackets(reader: ByteReader): AsyncGenerator<Buffer> {
  for (;;) {
    const digits = (await collect(reader.take(LENGTH_BYTES))).toString();
    if (digits === '0000') return;
    const length = /^[\da-f]+$/i.test(digits) ? parseInt(digits, 16) : 0;
    if (length < LENGTH_BYTES) throw new LidhopError('protocol', 'That is not git’s protocol.');
    yield await collect(reader.take(length - LENGTH_BYTES));
  }
}

export const lineOf = (content: Buffer): string => content.toString().replace(/\n$/, '');
