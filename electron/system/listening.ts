import { readlink } from 'node:fs/promises';
import { hasCode } from '../../shared/model/errors';
import { mapLimited } from './async';
import { logIgnored } from './debug-log';
import { listFolder } from './files';
import { readProcFile } from './processes';
import { outputOf } from './run';

const LISTEN_STATE = '0A';

/** A process may end, or close a file, while it is read. */
function ignoreGone(error: unknown): undefined {
  if (!hasCode(error, 'ENOENT', 'ESRCH', 'EACCES', 'EPERM')) logIgnored('read a process’s open files')(error);
  return undefined;
}

/** Whether any of the processes listens on a TCP port. */
export async function isAnyListening(pids: readonly number[]): Promise<boolean> {
  if (process.platform !== 'linux')
    return Boolean(await outputOf('lsof', ['-nP', '-t', '-a', '-iTCP', '-sTCP:LISTEN', '-p', pids.join()]));
  const tables = await Promise.all(['net/tcp', 'net/tcp6'].map((name) => readProcFile(process.pid, name)));
  const rows = tables.flatMap((table) => table?.split('\n') ?? []).map((line) => line.trim().split(/\s+/));
  const sockets = new Set(rows.filter((row) => row[3] === LISTEN_STATE).map((row) => `socket:[${row[9] ?? ''}]`));
  for (const pid of pids) {
    const names = (await listFolder(`/proc/${pid}/fd`).catch(ignoreGone)) ?? [];
    const targets = await mapLimited(names, (name) => readlink(`/proc/${pid}/fd/${name}`).catch(ignoreGone));
    if (targets.some((target) => sockets.has(target ?? ''))) return true;
  }
  return false;
}
