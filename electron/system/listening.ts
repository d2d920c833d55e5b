import { mapLimited } from './async';
import { listPids, openFilesOf, readProcFile } from './processes';
import { outputOf } from './run';

const LISTEN_STATE = '0A';

/** The listening TCP sockets, each with its name among a process's open files. Linux only. */
async function listeningSockets(): Promise<{ address: string; name: string }[]> {
  const tables = await Promise.all(['net/tcp', 'net/tcp6'].map((name) => readProcFile(process.pid, name)));
  const rows = tables.flatMap((table) => table?.split('\n') ?? []).map((line) => line.trim().split(/\s+/));
  return rows
    .filter((row) => row[3] === LISTEN_STATE)
    .map((row) => ({ address: row[1] ?? '', name: `socket:[${row[9] ?? ''}]` }));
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
  const wanted = `0100007F:${port.toString(16).toUpperCase().padStart(4, '0')}`;
  const socket = (await listeningSockets()).find(({ address }) => address === wanted);
  if (!socket) return undefined;
  const pids = await listPids();
  return pids[(await mapLimited(pids, openFilesOf)).findIndex((names) => names.includes(socket.name))];
}
