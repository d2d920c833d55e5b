import { once } from 'node:events';
import { join } from 'node:path';
import { hasCode } from '../../../shared/model/errors';
import { type Deferred, deferred, withTimeout } from '../../system/async';
import { NEWLINE, split } from '../../system/byte-reader';
import { commandPipe } from '../../system/command-pipe';
import { logIgnored } from '../../system/debug-log';
import { realPathOrSame } from '../../system/files';
import { at, parseRow, textAt, textsAt } from '../../system/json-rows';
import { findProgram } from '../../system/run';
import { connectToSocket } from '../../system/sockets';
import type { Activity } from '../session-place';

export type DaemonCall = (method: string, params: object) => Promise<unknown>;

const ANSWER_MS = 15_000;

/** JSON-RPC with Codex's app server, whatever carries it. */
class RpcClient {
  private readonly waiting = new Map<unknown, Deferred<unknown>>();

  constructor(private readonly send: (message: string) => void) {}

  readonly call: DaemonCall = (method, params) => {
    const id = this.waiting.size + 1;
    const answer = deferred<unknown>();
    this.waiting.set(id, answer);
    this.send(JSON.stringify({ id, method, params }));
    return withTimeout(answer.promise, ANSWER_MS, () => new Error(`Codex’s daemon did not answer ${method}.`));
  };

  readonly receive = (data: Buffer): void => {
    const message = parseRow(data);
    const answer = message?.method === undefined ? this.waiting.get(message?.id) : undefined;
    if (message?.error)
      answer?.reject(new Error(`Codex’s daemon said: ${textAt(message, 'error', 'message') ?? 'no'}`));
    else answer?.resolve(message?.result);
  };

  readonly end = (): void => this.waiting.forEach((answer) => answer.reject(new Error('Codex’s daemon hung up.')));

  async initializeThen<T>(work: (call: DaemonCall) => Promise<T>): Promise<T> {
    await this.call('initialize', {
      clientInfo: { name: 'lidhop', version: '1' },
      capabilities: { experimentalApi: true },
    });
    this.send(JSON.stringify({ method: 'initialized' }));
    return work(this.call);
  }
}

/** Talks to the daemon that runs the turns of Codex's terminal UI. Undefined if there is none. */
export async function withDaemon<T>(home: string, work: (call: DaemonCall) => Promise<T>): Promise<T | undefined> {
  const path = await realPathOrSame(join(home, 'app-server-control', 'app-server-control.sock'));
  const connection = await connectToSocket(path).catch((error: unknown) => {
    if (!hasCode(error, 'ENOENT', 'ECONNREFUSED')) logIgnored('connect to Codex’s daemon')(error);
    return undefined;
  });
  if (!connection) return undefined;
  // Only the laptop gets here, so the program that is uploaded to a host is built without this library.
  const { default: WebSocket } = await import('ws');
  const socket = new WebSocket('ws://localhost/', {
    createConnection: () => connection,
    perMessageDeflate: false,
    handshakeTimeout: ANSWER_MS,
  });
  const client = new RpcClient((message) => socket.send(message));
  socket.on('error', client.end).on('close', client.end).on('message', client.receive);
  try {
    await once(socket, 'open');
    return await client.initializeThen(work);
  } finally {
    socket.terminate();
  }
}

/** Talks to the daemon, or else to a server that is started for just this work. Undefined if Codex is not installed. */
export async function withServer<T>(home: string, work: (call: DaemonCall) => Promise<T>): Promise<T | undefined> {
  const result = await withDaemon(home, work);
  if (result !== undefined) return result;
  const program = await findProgram('codex');
  if (!program) return undefined;
  const pipe = commandPipe(program, ['app-server'], process.env);
  const client = new RpcClient((message) => pipe.writable.write(`${message}\n`));
  const listen = async (): Promise<void> => {
    for await (const line of split(pipe.readable, NEWLINE)) client.receive(line);
  };
  void listen().catch(logIgnored('read from Codex’s app server')).then(client.end);
  return client.initializeThen(work).finally(() => pipe.close());
}

async function activityOf(call: DaemonCall, threadId: string): Promise<Activity> {
  const status = at(
    await call('thread/read', { threadId }).catch(logIgnored('read a Codex thread’s status')),
    'thread',
    'status',
  );
  // The end of a background command starts no turn, so such a command is never the agent's work.
  if (textAt(status, 'type') !== 'active') return 'idle';
  return textsAt(status, 'activeFlags').some((flag) => flag.startsWith('waiting')) ? 'waiting' : 'working';
}

const loadedIds = async (call: DaemonCall): Promise<string[]> => textsAt(await call('thread/loaded/list', {}), 'data');

export async function isInDaemon(home: string, id: string): Promise<boolean> {
  const ids = await withDaemon(home, loadedIds).catch(logIgnored('list the threads in Codex’s daemon'));
  return ids?.includes(id) ?? false;
}

/** The daemon's loaded threads, each with what it is doing. */
export async function loadedThreads(home: string): Promise<Map<string, Activity>> {
  const threads = await withDaemon(home, async (call) => {
    const ids = await loadedIds(call);
    return Promise.all(ids.map(async (id) => [id, await activityOf(call, id)] as const));
  }).catch(logIgnored('list the threads in Codex’s daemon'));
  return new Map(threads);
}
