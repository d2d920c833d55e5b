import type { Socket } from 'node:net';
import * as z from 'zod';
import { errorFrom, LidhopError, reportOf } from '../../shared/model/errors';
import { PROTOCOL_VERSION } from '../../shared/protocol/calls';
import { type Deferred, deferred } from '../system/async';
import { type Clock, systemClock, type Timer } from '../system/clock';
import type { Pipe } from '../system/command-pipe';
import { logDebug, logIgnored } from '../system/debug-log';
import type { Bytes } from '../system/run';
import { isUrgent, refusalOf } from './call-limits';
import { Channel } from './channel';
import { encodeFrame, FRAME, type Frame, FrameDecoder } from './frames';

export const socketPipe = (socket: Socket): Pipe => ({
  readable: socket,
  writable: socket,
  close: () => socket.destroySoon(),
});

export interface CallOptions {
  /** The handler's input ends when this does. Its output can go on. */
  input?: Bytes;
  /** Must read to the end, or the call never finishes. */
  output?: (bytes: AsyncIterable<Buffer>) => Promise<void>;
  /** Called after `output` has read everything, if the handler has ended its output and has not answered yet. */
  onHalfClose?: () => void;
  signal?: AbortSignal;
  /** Makes a large input slower, so that other calls don't queue behind it. */
  mostInFlight?: number;
  /** Lets a call that only reads start a cloud's stopped VM, and its bill. */
  mayWake?: boolean;
}

/** A call as its handler sees it. */
export interface Exchange {
  input: AsyncIterable<Buffer>;
  write: (bytes: Buffer | string) => Promise<void>;
  /** Half-closes the call: the caller's reading ends after what has been written. Input and the result still pass. */
  endOutput: () => void;
  /** Aborts when the caller cancels or is gone. */
  signal: AbortSignal;
}

export type Dispatch = (method: string, params: unknown, exchange: Exchange) => Promise<unknown>;

export interface PeerOptions {
  dispatch?: Dispatch;
  /** What calls fail with once the pipe is gone. */
  lost: () => LidhopError;
  /** Closes the pipe after this long without a byte from the other end. A dead link gives no other sign. */
  silenceMs?: number;
  /** Times the pings. */
  clock?: Clock;
}

/** Far more than flow control lets pile up. Past this, the other end is making calls and never reading the answers. */
const MOST_UNSENT = { bytes: 64 * 1024 * 1024, frames: 20_000 };
const PINGS_PER_SILENCE = 5;
const EMPTY = Buffer.alloc(0);
// Each side numbers its own calls. The top bit marks frames that go from the answering side to the caller.
const ANSWER = 0x8000_0000;

const callSchema = z.object({ method: z.string(), params: z.unknown() });
const reportSchema = z.object({ code: z.string(), message: z.string().max(20_000), hint: z.string().max(2000) });
const json = (value: unknown): Buffer => Buffer.from(JSON.stringify(value ?? null));
const parse = (payload: Buffer): unknown => JSON.parse(payload.toString());

/** Many calls at once, in both directions, over one pipe. */
export class Peer {
  private readonly outgoing = new Map<number, { channel: Channel; answer: Deferred<unknown> }>();
  /** The other end counts a cancelled call as open until it has answered, so this end does too. */
  private readonly cancelled = new Set<number>();
  private readonly incoming = new Map<number, Channel>();
  private readonly ending = deferred<LidhopError>();
  private failure?: LidhopError;
  private nextCall = 1;
  private hasHello = false;
  private missedPings = 0;
  private chunksReceived = 0;
  private unsentFrames = 0;
  private drained?: Deferred<void>;
  private readonly clock: Clock;
  private readonly pinger?: Timer;
  readonly closed = this.ending.promise;

  constructor(
    private readonly pipe: Pipe,
    private readonly options: PeerOptions,
  ) {
    this.clock = options.clock ?? systemClock;
    const decoder = new FrameDecoder();
    const close = (): void => this.close();
    const closeOnError = (error: Error): void => {
      // An end that leaves with no call open, as one does that only checks who is listening, has lost nothing.
      const hasOpenCalls = this.outgoing.size + this.incoming.size > 0;
      if (this.isOpen && hasOpenCalls) logIgnored('keep a connection open')(error);
      this.close();
    };
    pipe.readable.on('data', (chunk: Buffer) => {
      this.missedPings = 0;
      this.chunksReceived++;
      try {
        for (const frame of decoder.push(chunk)) if (!this.failure) this.receive(frame);
      } catch (error) {
        logIgnored('read a frame, so the connection is closed')(error);
        this.close(error instanceof LidhopError ? error : new LidhopError('protocol', 'The other end sent nonsense.'));
      }
    });
    pipe.readable.on('end', close).on('close', close).on('error', closeOnError).resume();
    pipe.writable.on('error', closeOnError).on('drain', () => this.releaseWriters());
    this.send(FRAME.hello, 0, json({ protocol: PROTOCOL_VERSION }));
    if (options.silenceMs)
      this.pinger = this.clock.every(options.silenceMs / PINGS_PER_SILENCE, () => this.ping()).unref();
  }

  get isOpen(): boolean {
    return !this.failure;
  }

  close(reason: LidhopError = this.options.lost()): void {
    if (this.failure) return;
    this.failure = reason;
    this.pinger?.cancel();
    for (const channel of this.incoming.values()) channel.abort(reason);
    for (const { channel, answer } of this.outgoing.values()) {
      channel.abort(reason);
      answer.reject(reason);
    }
    this.releaseWriters();
    this.pipe.close();
    this.ending.resolve(reason);
  }

  async call(
    method: string,
    params: unknown,
    { input, output, onHalfClose, signal, mostInFlight }: CallOptions = {},
  ): Promise<unknown> {
    if (this.failure) throw this.failure;
    signal?.throwIfAborted();
    const refusal = refusalOf(method, this.outgoing.size + this.cancelled.size);
    if (refusal) throw refusal;
    const number = this.nextCall++;
    const channel = this.openChannel(number, method, mostInFlight);
    const answer = deferred<unknown>();
    const cancel = (reason: unknown): void => {
      if (!this.outgoing.delete(number)) return;
      this.cancelled.add(number);
      this.send(FRAME.cancel, number, EMPTY);
      channel.abort(reason);
      answer.reject(reason);
    };
    const onAbort = (): void => cancel(signal?.reason);
    signal?.addEventListener('abort', onAbort);
    this.outgoing.set(number, { channel, answer });
    this.send(FRAME.call, number, json({ method, params }));

    const upload = async (): Promise<void> => {
      if (input) for await (const chunk of input) await channel.write(chunk);
      channel.endWriting();
    };
    upload().catch(cancel);
    try {
      await (output ?? discard)(channel.read());
      if (this.outgoing.has(number)) onHalfClose?.();
      return await answer.promise;
    } catch (error) {
      cancel(error);
      throw error;
    } finally {
      signal?.removeEventListener('abort', onAbort);
    }
  }

  /** Closes the pipe unless the other end sends something soon. After sleep or a network change, a pipe is often dead. */
  expectLife(withinMs: number): void {
    const receivedBefore = this.chunksReceived;
    this.send(FRAME.ping, 0, EMPTY);
    const closeIfSilent = (): void => {
      if (this.chunksReceived === receivedBefore) this.close();
    };
    // The immediate lets bytes that arrived while this process was busy be read first.
    this.clock.after(withinMs, () => setImmediate(closeIfSilent)).unref();
  }

  // Counting pings, not time, means that waking from sleep isn't mistaken for the other end's silence.
  private ping(): void {
    if (++this.missedPings > PINGS_PER_SILENCE) this.close();
    else this.send(FRAME.ping, 0, EMPTY);
  }

  private send(kind: number, call: number, payload: Buffer): void {
    if (this.failure) return;
    const { writable } = this.pipe;
    if (writable.writableLength > MOST_UNSENT.bytes || this.unsentFrames > MOST_UNSENT.frames)
      return this.close(new LidhopError('protocol', 'The other end has stopped reading.'));
    this.unsentFrames++;
    const canTakeMore = writable.write(encodeFrame({ kind, call, payload }), () => this.unsentFrames--);
    if (!canTakeMore) this.drained ??= deferred();
  }

  private releaseWriters(): void {
    this.drained?.resolve();
    this.drained = undefined;
  }

  private openChannel(call: number, method: string, mostInFlight?: number): Channel {
    const send = (kind: number, payload: Buffer): void => this.send(kind, call, payload);
    // An urgent call's bytes go straight into a full pipe, or each chunk would wait for every busy stream's turn.
    const pipeDrained = (): Promise<void> | undefined => (isUrgent(method) ? undefined : this.drained?.promise);
    return new Channel(send, pipeDrained, mostInFlight);
  }

  private receive({ kind, call, payload }: Frame): void {
    if (!this.hasHello) this.receiveHello(kind, payload);
    else if (kind === FRAME.ping) {
      if (!this.pipe.writable.writableNeedDrain) this.send(FRAME.pong, 0, EMPTY);
    } else if (call >= ANSWER) this.receiveAnswer(kind, call - ANSWER, payload);
    else if (kind === FRAME.call) this.serve(call, callSchema.parse(parse(payload)));
    else if (kind === FRAME.cancel)
      this.incoming.get(call)?.abort(new LidhopError('cancelled', 'The call was cancelled.'));
    else if (isStreamFrame(kind)) this.incoming.get(call)?.receive(kind, payload);
  }

  private receiveHello(kind: number, payload: Buffer): void {
    if (kind !== FRAME.hello) throw new LidhopError('protocol', 'The other end is not Lidhop.');
    const { protocol } = z.object({ protocol: z.number() }).parse(parse(payload));
    if (protocol !== PROTOCOL_VERSION) {
      throw new LidhopError('protocol', `The other end speaks protocol ${protocol}, and this one ${PROTOCOL_VERSION}.`);
    }
    this.hasHello = true;
  }

  private receiveAnswer(kind: number, number: number, payload: Buffer): void {
    if (kind === FRAME.result || kind === FRAME.error) this.cancelled.delete(number);
    const call = this.outgoing.get(number);
    if (!call) return;
    if (isStreamFrame(kind)) call.channel.receive(kind, payload);
    else if (kind === FRAME.result) {
      call.answer.resolve(parse(payload));
      call.channel.receive(FRAME.end, EMPTY);
      call.channel.abort(new Error('The call is over.'));
      this.outgoing.delete(number);
    } else if (kind === FRAME.error) {
      const error = errorFrom(reportSchema.parse(parse(payload)));
      call.answer.reject(error);
      call.channel.abort(error);
      this.outgoing.delete(number);
    }
  }

  private serve(number: number, { method, params }: z.infer<typeof callSchema>): void {
    const { dispatch } = this.options;
    if (!dispatch || this.incoming.has(number)) {
      throw new LidhopError('protocol', 'The other end made a call that it may not.');
    }
    const reply = (kind: number, payload: Buffer): void => this.send(kind, number + ANSWER, payload);
    const refusal = refusalOf(method, this.incoming.size);
    if (refusal) {
      logDebug('Refused a call, because too many are open on its connection.');
      reply(FRAME.error, json(reportOf(refusal)));
      return;
    }
    const channel = this.openChannel(number + ANSWER, method);
    this.incoming.set(number, channel);
    const write = (bytes: Buffer | string): Promise<void> =>
      channel.write(typeof bytes === 'string' ? Buffer.from(bytes) : bytes);
    const endOutput = (): void => channel.endWriting();
    dispatch(method, params, { input: channel.read(), write, endOutput, signal: channel.signal })
      .then(
        (result) => reply(FRAME.result, json(result)),
        (error: unknown) => reply(FRAME.error, json(reportOf(error))),
      )
      .finally(() => {
        this.incoming.delete(number);
        channel.abort(new Error('The call is over.'));
      })
      .catch(logIgnored('answer a call'));
  }
}

function isStreamFrame(kind: number): boolean {
  return kind === FRAME.data || kind === FRAME.end || kind === FRAME.credit;
}

async function discard(bytes: AsyncIterable<Buffer>): Promise<void> {
  const reader = bytes[Symbol.asyncIterator]();
  while (!(await reader.next()).done);
}

export async function sendAll(bytes: Bytes, { write }: Pick<Exchange, 'write'>): Promise<void> {
  for await (const chunk of bytes) await write(chunk);
}

/** Joins an incoming call's streams to an outgoing call's. A half-close passes through in either direction. */
export function relay(exchange: Exchange): CallOptions {
  return {
    input: exchange.input,
    output: (bytes) => sendAll(bytes, exchange),
    onHalfClose: exchange.endOutput,
    signal: exchange.signal,
  };
}
