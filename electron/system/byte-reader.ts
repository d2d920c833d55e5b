import type { Bytes } from './run';

/** Reads delimited and counted pieces from a stream without holding more than one of them. */
export class ByteReader {
  private readonly source: AsyncIterator<Buffer> | Iterator<Buffer>;
  private buffered: Buffer = Buffer.alloc(0);

  constructor(bytes: Bytes) {
    this.source = Symbol.asyncIterator in bytes ? bytes[Symbol.asyncIterator]() : bytes[Symbol.iterator]();
  }

  private async fill(): Promise<boolean> {
    while (this.buffered.length === 0) {
      const next = await this.source.next();
      if (next.done) return false;
      this.buffered = next.value;
    }
    return true;
  }

  private consume(length: number): Buffer {
    const piece = this.buffered.subarray(0, length);
    this.buffered = this.buffered.subarray(length);
    return piece;
  }

  /** The bytes before the next `delimiter`, or undefined at the end. Whatever is past `longest` is dropped. */
  async until(delimiter: number, longest = Infinity): Promise<Buffer | undefined> {
    const pieces: Buffer[] = [];
    let length = 0;
    while (await this.fill()) {
      const end = this.buffered.indexOf(delimiter);
      const piece = this.consume(end < 0 ? this.buffered.length : end);
      if (length < longest) pieces.push(piece.subarray(0, longest - length));
      length += piece.length;
      if (end >= 0) {
        this.consume(1);
        return Buffer.concat(pieces);
      }
    }
    return length > 0 ? Buffer.concat(pieces) : undefined;
  }

  async *take(length: number): AsyncGenerator<Buffer> {
    for (let left = length; left > 0;) {
      if (!(await this.fill())) throw new Error('The data ended early.');
      const piece = this.consume(Math.min(left, this.buffered.length));
      left -= piece.length;
      yield piece;
    }
  }

  async *remaining(): AsyncGenerator<Buffer> {
    while (await this.fill()) yield this.consume(this.buffered.length);
  }

  async close(): Promise<void> {
    await this.source.return?.();
  }
}

export const NEWLINE = 0x0a;

export async function* split(bytes: Bytes, delimiter: number, longest?: number): AsyncGenerator<Buffer> {
  const reader = new ByteReader(bytes);
  try {
    for (;;) {
      const piece = await reader.until(delimiter, longest);
      if (!piece) return;
      yield piece;
    }
  } finally {
    await reader.close();
  }
}

export async function collect(bytes: Bytes): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of bytes) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** Passes bytes on, and before each chunk calls `onTotal` with the count so far, that chunk included. */
export async function* countBytes(bytes: Bytes, onTotal: (total: number) => void): AsyncGenerator<Buffer> {
  let total = 0;
  for await (const chunk of bytes) {
    total += chunk.length;
    onTotal(total);
    yield chunk;
  }
}

export function limitBytes(bytes: Bytes, most: number, tooMany: () => Error): AsyncGenerator<Buffer> {
  return countBytes(bytes, (total) => {
    if (total > most) throw tooMany();
  });
}
