import { once } from 'node:events';
import { join } from 'node:path';
import WebSocket from 'ws';
import { type Deferred, deferred, ignore, withTimeout } from '../../system/async';
import { realPathOrSame } from '../../system/files';
import { connectToSocket } from '../../system/sockets';
import { at, parseRow, textAt, textsAt } from '../rows';

export type DaemonCall = (method: string, params: object) => Promise<unknown>;

const ANSWER_MS = 15_000;

/** Talks to the daemon that runs the turns of Codex's terminal UI. Undefined if there is none. */
export async function withDaemon<T>(home: string, work: (call: DaemonCall) => Promise<T>): Promise<T | undefined> {
  const path = await realPathOrSame(join(home, 'app-server-control', 'app-server-control.sock'));
  const connection = await connectToSocket(path).catch(ignore);
  if (!connection) return undefined;

  const socket = new WebSocket('ws://localhost/', {
    createConnection: () => connection,
    perMessageDeflate: false,
    handshakeTimeout: ANSWER_MS,
  });
  const waiting = new Map<unknown, Deferred<unknown>>();
  const failAll = (): void => waiting.forEach((answer) => answer.reject(new Error('Codex’s daemon hung up.')));
  socket.on('error', failAll).on('close', failAll);
  socket.on('message', (data: Buffer) => {
    const message = parseRow(data);
    const answer = message?.method === undefined ? waiting.get(message?.id) : undefined;
    if (message?.error)
      answer?.reject(new Error(`Codex’s daemon said: ${textAt(message, 'error', 'message') ?? 'no'}`));
    else answer?.resolve(message?.result);
  });
  const call: DaemonCall = (method, params) => {
    const [id, answer] = [waiting.size + 1, deferred<unknown>()];
    waiting.set(id, answer);
    socket.send(JSON.stringify({ id, method, params }));
    return withTimeout(answer.promise, ANSWER_MS, () => new Error(`Codex’s daemon did not answer ${method}.`));
  };

  try {
    await once(socket, 'open');
    await call('initialize', { clientInfo: { name: 'lidhop', version: '1' } });
    socket.send(JSON.stringify({ method: 'initialized' }));
    return await work(call);
  } finally {
    socket.terminate();
  }
}

/** The daemon's loaded threads, each with its status. */
export async function loadedThreads(home: string): Promise<Map<string, unknown>> {
  const threads = await withDaemon(home, async (call) => {
    const ids = textsAt(await call('thread/loaded/list', {}), 'data');
    const statusOf = async (threadId: string): Promise<unknown> =>
      at(await call('thread/read', { threadId }).catch(ignore), 'thread', 'status');
    return Promise.all(ids.map(async (id) => [id, await statusOf(id)] as const));
  }).catch(ignore);
  return new Map(threads);
}
