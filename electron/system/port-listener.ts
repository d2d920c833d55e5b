import { readFile, readlink } from 'node:fs/promises';
import { mapLimited, noop } from './async';
import { listFolder } from './files';
import { listPids } from './processes';
import { outputOf } from './run';

const LISTENING = '0A';

async function listenerOnLinux(port: number): Promise<number | undefined> {
  const address = `0100007F:${port.toString(16).toUpperCase().padStart(4, '0')}`;
  const sockets = (await readFile('/proc/net/tcp', 'utf8')).split('\n').map((line) => line.trim().split(/ +/));
  const inode = sockets.find((fields) => fields[1] === address && fields[3] === LISTENING)?.[9];
  if (!inode) return undefined;
  // Other users' processes can't be read, and any process or file may be gone by now. Neither is the listener.
  const holdsSocket = async (pid: number): Promise<boolean> => {
    const descriptors = (await listFolder(`/proc/${pid}/fd`).catch(noop)) ?? [];
    const targets = await Promise.all(descriptors.map((fd) => readlink(`/proc/${pid}/fd/${fd}`).catch(noop)));
    return targets.includes(`socket:[${inode}]`);
  };
  const pids = await listPids();
  return pids[(await mapLimited(pids, holdsSocket)).indexOf(true)];
}

/** The id of this user's process that listens on a port of 127.0.0.1. */
export async function listenerOn(port: number): Promise<number | undefined> {
  if (process.platform === 'linux') return listenerOnLinux(port);
  const pids = await outputOf('lsof', ['-nP', '-t', `-iTCP@127.0.0.1:${port}`, '-sTCP:LISTEN']);
  return parseInt(pids ?? '', 10) || undefined;
}
