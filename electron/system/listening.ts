import ipaddr from 'ipaddr.js';
import { mapLimited } from './async';
import { listPids, openFilesOf, readProcFile } from './processes';
import { outputOf } from './run';

const ESTABLISHED_STATE = '01';
const LISTEN_STATE = '0A';

export interface ListeningSocket {
  address: string;
  port: number;
  /** Its name among a process's open files. */
  name: string;
}

/** The kernel writes an address as little-endian words of 32 bits. */
function parseEndpoint(text: string): Omit<ListeningSocket, 'name'> {
  const [address = '', port = ''] = text.split(':');
  const bytes = [...Buffer.from(address, 'hex').swap32()];
  return { address: ipaddr.fromByteArray(bytes).toString(), port: parseInt(port, 16) };
}

async function tcpSockets(state: string): Promise<ListeningSocket[]> {
  const tables = await Promise.all(['net/tcp', 'net/tcp6'].map((name) => readProcFile(process.pid, name)));
  const rows = tables.flatMap((table) => table?.split('\n') ?? []).map((line) => line.trim().split(/\s+/));
  return rows
    .filter((row) => row[3] === state)
    .map((row) => ({ ...parseEndpoint(row[1] ?? ''), name: `socket:[${row[9] ?? ''}]` }));
}

/** The listening TCP sockets. Linux only. */
export const listeningSockets = (): Promise<ListeningSocket[]> => tcpSockets(LISTEN_STATE);

async function processWith(socket: ListeningSocket | undefined): Promise<number | undefined> {
  if (!socket) return undefined;
  const pids = await listPids();
  return pids[(await mapLimited(pids, openFilesOf)).findIndex((names) => names.includes(socket.name))];
}

/** The id of this user's process that has a connection from this local port. Linux only. */
export async function connectorFrom(port: number): Promise<number | undefined> {
  return processWith((await tcpSockets(ESTABLISHED_STATE)).find((each) => each.port === port));
}

/** Whether any of the processes listens on a TCP port. */
export async function isAnyListening(pids: readonly number[]): Promise<boolean> {
  if (process.platform !== 'linux')
    return Boolean(await outputOf('lsof', ['-nP', '-t', '-a', '-iTCP', '-sTCP:LISTEN', '-p', pids.join()]));
  const sockets = new Set((await listeningSockets()).map(({ name }) => name));
  for (const pid of pids) if ((await openFilesOf(pid)).some((name) => sockets.has(name))) return true;
  return false;
}

/** The id of this user's process that listens on a port of 127.0.0.1. */
export async function listenerOn(port: number): Promise<number | undefined> {
  if (process.platform !== 'linux') {
    const pids = await outputOf('lsof', ['-nP', '-t', `-iTCP@127.0.0.1:${port}`, '-sTCP:LISTEN']);
    return parseInt(pids ?? '', 10) || undefined;
  }
  return processWith((await listeningSockets()).find((each) => each.address === '127.0.0.1' && each.port === port));
}
