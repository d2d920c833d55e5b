import { once } from 'node:events';
import type { Socket } from 'node:net';
import { type Deferred, deferred, noop } from '../../system/async';
import { parseRow, type Row, textAt } from '../../system/json-rows';

/** JSON-RPC with Codex's app server, whatever carries it. */
export class AppServerClient {
  readonly closed = deferred();
  private readonly waiting = new Map<unknown, Deferred<unknown>>();
  private lastId = 0;
  private isClosed = false;

  /** `onMessage` gets the server's notifications and requests. */
  constructor(
    private readonly transport: { send(text: string): void; close(): void },
    private readonly onMessage: (message: Row) => void = noop,
  ) {}

  /** The server's socket speaks WebSocket. */
  static async over(
    connection: Socket,
    handshakeMs: number,
    onMessage?: (message: Row) => void,
  ): Promise<AppServerClient> {
    const { default: WebSocket } = await import('ws');
    const socket = new WebSocket('ws://localhost/', {
      createConnection: () => connection,
      perMessageDeflate: false,
      handshakeTimeout: handshakeMs,
    });
    const client = new AppServerClient(
      { send: (text) => socket.send(text), close: () => socket.terminate() },
      onMessage,
    );
    socket.on('error', client.close).on('close', client.close).on('message', client.receive);
    await once(socket, 'open');
    return client;
  }

  async initialize(): Promise<void> {
    await this.call('initialize', {
      clientInfo: { name: 'lidhop', version: '1' },
      capabilities: { experimentalApi: true },
    });
    this.send({ method: 'initialized' });
  }

  send(message: Row): void {
    this.transport.send(JSON.stringify(message));
  }

  /** Fails with the server's own words. */
  call(method: string, params: object): Promise<unknown> {
    const id = ++this.lastId;
    const answer = deferred<unknown>();
    this.waiting.set(id, answer);
    if (this.isClosed) this.close();
    else this.send({ id, method, params });
    return answer.promise.finally(() => this.waiting.delete(id));
  }

  readonly receive = (data: Buffer): void => {
    const message = parseRow(data) ?? {};
    if (message.method !== undefined) return this.onMessage(message);
    const answer = this.waiting.get(message.id);
    if (message.error) answer?.reject(new Error(`Codex said: ${textAt(message, 'error', 'message') ?? 'no'}`));
    else answer?.resolve(message.result);
  };

  readonly close = (): void => {
    const wasOpen = !this.isClosed;
    this.isClosed = true;
    if (wasOpen) this.transport.close();
    this.closed.resolve();
    for (const answer of this.waiting.values()) answer.reject(new Error('Codex hung up.'));
  };
}
