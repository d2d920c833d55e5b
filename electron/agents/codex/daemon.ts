import { join } from 'node:path';
import { hasCode } from '../../../shared/model/errors';
import { withTimeout } from '../../system/async';
import { NEWLINE, split } from '../../system/byte-reader';
import { commandPipe } from '../../system/command-pipe';
import { logDebug, logIgnored } from '../../system/debug-log';
import { realPathOrSame } from '../../system/files';
import { at, textAt, textsAt } from '../../system/json-rows';
import { findProgram } from '../../system/run';
import { connectToSocket } from '../../system/sockets';
import type { Activity } from '../session-place';
import { AppServerClient } from './app-server';

export type DaemonCall = (method: string, params: object) => Promise<unknown>;

const ANSWER_MS = 15_000;

/** Closes the client after the work. */
async function using<T>(client: AppServerClient, work: (call: DaemonCall) => Promise<T>): Promise<T> {
  const inTime = <R>(method: string, answer: Promise<R>): Promise<R> =>
    withTimeout(answer, ANSWER_MS, () => new Error(`Codex’s daemon did not answer ${method}.`));
  try {
    await inTime('initialize', client.initialize());
    return await work((method, params) => inTime(method, client.call(method, params)));
  } finally {
    client.close();
  }
}

/** Talks to the daemon that runs the turns of Codex's terminal UI. Undefined if there is none. */
export async function withDaemon<T>(home: string, work: (call: DaemonCall) => Promise<T>): Promise<T | undefined> {
  const path = await realPathOrSame(join(home, 'app-server-control', 'app-server-control.sock'));
  const connection = await connectToSocket(path).catch((error: unknown) => {
    if (!hasCode(error, 'ENOENT', 'ECONNREFUSED')) logIgnored('connect to Codex’s daemon')(error);
    return undefined;
  });
  return connection && using(await AppServerClient.over(connection, ANSWER_MS), work);
}

/** Talks to the daemon, or else to a server that is started for just this work. Undefined if Codex is not installed. */
export async function withServer<T>(home: string, work: (call: DaemonCall) => Promise<T>): Promise<T | undefined> {
  const result = await withDaemon(home, work);
  if (result !== undefined) return result;
  const program = await findProgram('codex');
  if (!program) return undefined;
  const pipe = commandPipe(program, ['app-server'], process.env);
  const client = new AppServerClient({ send: (text) => pipe.writable.write(`${text}\n`), close: () => pipe.close() });
  const listen = async (): Promise<void> => {
    for await (const line of split(pipe.readable, NEWLINE)) client.receive(line);
  };
  void listen().catch(logIgnored('read from Codex’s app server')).then(client.close);
  return using(client, work).catch(async (error: unknown) => {
    const { stderr } = await pipe.exit;
    if (stderr.trim()) logDebug(`Codex’s app server said: ${stderr.trim().slice(-600)}`);
    throw error;
  });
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
