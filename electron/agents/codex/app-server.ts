import { once } from 'node:events';
import { type Deferred, deferred } from '../../system/async';
import { realPathOrSame } from '../../system/files';
import { parseRow, type Row, textAt } from '../../system/json-rows';
import { connectToSocket } from '../../system/sockets';

/** A client of Codex's app server, which speaks JSON-RPC over a WebSocket. */
export class AppServerClient {
  readonly closed = deferred();
  private readonly waiting = new Map<unknown, Deferred<unknown>>();
  private lastId = 0;
  private isClosed = false;

  private constructor(private readonly socket: { send(text: string): void }) {}

  /** `onMessage` gets the server's notifications and requests. */
  static async connect(path: string, onMessage: (message: Row) => void): Promise<AppServerClient> {
    const connection = await connectToSocket(await realPathOrSame(path));
    const { default: WebSocket } = await import('ws');
    const socket = new WebSocket('ws://localhost/', { createConnection: () => connection, perMessageDeflate: false });
    const client = new AppServerClient(socket);
    socket.on('error', () => client.hangUp()).on('close', () => client.hangUp());
    socket.on('message', (data: Buffer) => {
      const message = parseRow(data) ?? {};
      if (message.method === undefined) client.settle(message);
      else onMessage(message);
    });
    await once(socket, 'open');
    await client.call('initialize', {
      clientInfo: { name: 'lidhop', version: '1' },
      capabilities: { experimentalApi: true },
    });
    client.send({ method: 'initialized' });
    return client;
  }

  send(message: Row): void {
    this.socket.send(JSON.stringify(message));
  }

  /** Fails with the server's own words. */
  call(method: string, params: Row): Promise<unknown> {
    const id = ++this.lastId;
    const answer = deferred<unknown>();
    this.waiting.set(id, answer);
    if (this.isClosed) this.hangUp();
    else this.send({ id, method, params });
    return answer.promise.finally(() => this.waiting.delete(id));
  }

  private hangUp(): void {
    this.isClosed = true;
    this.closed.resolve();
    for (const answer of this.waiting.values()) answer.reject(new Error('Codex hung up.'));
  }

  private settle(message: Row): void {
    const answer = this.waiting.get(message.id);
    if (message.error) answer?.reject(new Error(textAt(message, 'error', 'message') ?? 'Codex refused.'));
    else answer?.resolve(message.result);
  }
}
