import { LidhopError } from '../../shared/model/errors';
import { type Deferred, deferred } from '../system/async';
import { FRAME } from './frames';

/** Unread bytes that one call may have under way: enough to fill a fast link, and all that a slow reader costs. */
const WINDOW = 1024 * 1024;
/** Small, so that a large transfer delays other calls by milliseconds. */
const CHUNK = 64 * 1024;

/** The two byte streams of one call. Each side sends only as much as the other has read. */
export class Channel {
  private readonly unread: Buffer[] = [];
  private unreadBytes = 0;
  private readSinceCredit = 0;
  private credit = WINDOW;
  private ended = false;
  private changed: Deferred<void> = deferred();
  private readonly aborter = new AbortController();
  readonly signal = this.aborter.signal;

  constructor(
    private readonly send: (kind: number, payload: Buffer) => void,
    /** While the pipe is full, resolves when it has room again. The other end's credit is no proof of that. */
    private readonly pipeDrained: () => Promise<void> | undefined,
    private readonly mostInFlight = WINDOW,
  ) {}

  private notify(): void {
    this.changed.resolve();
    this.changed = deferred();
  }

  receive(kind: number, payload: Buffer): void {
    if (kind === FRAME.end) this.ended = true;
    else if (kind === FRAME.credit) this.credit += payload.readUInt32BE(0);
    else if (payload.length > 0) {
      this.unreadBytes += payload.length;
      if (this.unreadBytes > WINDOW + CHUNK) throw new LidhopError('protocol', 'The other end sent more than it may.');
      this.unread.push(payload);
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
        this.grant(chunk.length);
        yield chunk;
      } else if (this.ended) return;
      else {
        this.signal.throwIfAborted();
        await this.changed.promise;
      }
    }
  }

  private grant(bytes: number): void {
    this.readSinceCredit += bytes;
    if (this.readSinceCredit < CHUNK / 2 || this.ended) return;
    const payload = Buffer.allocUnsafe(4);
    payload.writeUInt32BE(this.readSinceCredit);
    this.readSinceCredit = 0;
    this.send(FRAME.credit, payload);
  }

  /** A write of up to 64 KiB arrives as one chunk. */
  async write(bytes: Buffer): Promise<void> {
    for (let start = 0; start < bytes.length; start += CHUNK) {
      while (WINDOW - this.credit >= this.mostInFlight && !this.signal.aborted) await this.changed.promise;
      for (let drained; (drained = this.pipeDrained()) && !this.signal.aborted;) await drained;
      this.signal.throwIfAborted();
      const chunk = bytes.subarray(start, start + CHUNK);
      this.credit -= chunk.length;
      this.send(FRAME.data, chunk);
    }
  }
}
