import { LidhopError } from '../../shared/model/errors';
import { type Deferred, deferred } from '../system/async';
import { FRAME } from './frames';

/** Unread bytes that one call may have under way: enough to fill a fast link, and all that a slow reader costs. */
const WINDOW = 1024 * 1024;
/** Small, so that a large transfer delays other calls by milliseconds. */
const CHUNK = 64 * 1024;

/**
 * A payload is a view of the buffer that it arrived in. A small payload is copied out, or each unread byte of the
 * window could keep a whole buffer in memory.
 */
function detached(payload: Buffer): Buffer {
  if (payload.length * 4 >= payload.buffer.byteLength) return payload;
  const copy = Buffer.allocUnsafeSlow(payload.length);
  payload.copy(copy);
  return copy;
}

/**
 * The two byte streams of one call. Each side sends only as much as the other has read, and each stream ends by
 * itself.
 */
export class Channel {
  private readonly unread: Buffer[] = [];
  private unreadBytes = 0;
  private readSinceCredit = 0;
  private credit = WINDOW;
  private hasReceivedEnd = false;
  private isWritingEnded = false;
  private pendingWrites = 0;
  private changed: Deferred<void> = deferred();
  private readonly aborter = new AbortController();
  readonly signal = this.aborter.signal;

  constructor(
    private readonly send: (kind: number, payload: Buffer) => void,
    /**
     * While the pipe is full, gives a promise of its draining. Credit from the other end doesn't prove that it
     * drained.
     */
    private readonly pipeDrained: () => Promise<void> | undefined,
    private readonly mostInFlight = WINDOW,
  ) {}

  private notify(): void {
    this.changed.resolve();
    this.changed = deferred();
  }

  receive(kind: number, payload: Buffer): void {
    if (kind === FRAME.end) this.hasReceivedEnd = true;
    else if (kind === FRAME.credit) this.credit += payload.readUInt32BE(0);
    else if (payload.length > 0) {
      this.unreadBytes += payload.length;
      if (this.unreadBytes > WINDOW + CHUNK) throw new LidhopError('protocol', 'The other end sent more than it may.');
      this.unread.push(detached(payload));
    }
    this.notify();
  }

  /** What has arrived can still be read; then readers and writers fail with `reason`. */
  abort(reason: unknown): void {
    this.aborter.abort(reason);
    this.notify();
  }

  async *read(): AsyncGenerator<Buffer> {
    for (;;) {
      const chunk = this.unread.shift();
      if (chunk) {
        this.unreadBytes -= chunk.length;
        this.grantCredit(chunk.length);
        yield chunk;
      } else if (this.hasReceivedEnd) return;
      else {
        this.signal.throwIfAborted();
        await this.changed.promise;
      }
    }
  }

  private grantCredit(bytes: number): void {
    this.readSinceCredit += bytes;
    if (this.readSinceCredit < CHUNK / 2 || this.hasReceivedEnd) return;
    const payload = Buffer.allocUnsafe(4);
    payload.writeUInt32BE(this.readSinceCredit);
    this.readSinceCredit = 0;
    this.send(FRAME.credit, payload);
  }

  /** A write of up to 64 KiB arrives as one chunk. */
  async write(bytes: Buffer): Promise<void> {
    if (this.isWritingEnded) throw new Error('A stream was written to after its end.');
    this.pendingWrites++;
    try {
      for (let start = 0; start < bytes.length; start += CHUNK) {
        while (WINDOW - this.credit >= this.mostInFlight && !this.signal.aborted) await this.changed.promise;
        while (this.pipeDrained() && !this.signal.aborted) await this.pipeDrained();
        this.signal.throwIfAborted();
        const chunk = bytes.subarray(start, start + CHUNK);
        this.credit -= chunk.length;
        this.send(FRAME.data, chunk);
      }
    } finally {
      this.pendingWrites--;
      this.sendEndIfDue();
    }
  }

  /** Tells the other end that nothing follows the writes that have been started. Reading goes on. */
  endWriting(): void {
    if (this.isWritingEnded) return;
    this.isWritingEnded = true;
    this.sendEndIfDue();
  }

  private sendEndIfDue(): void {
    if (this.isWritingEnded && this.pendingWrites === 0 && !this.signal.aborted) this.send(FRAME.end, Buffer.alloc(0));
  }
}
