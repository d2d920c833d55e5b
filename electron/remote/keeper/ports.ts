// The servers that run in the sandbox, for the laptop to list and reach.
import { once } from 'node:events';
import { connect } from 'node:net';
import { AGENTS } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { type ListeningPort, MOST_LISTED_PORTS } from '../../../shared/model/ports';
import { isWardenOutside } from '../../../shared/model/spec';
import { mapLimited } from '../../system/async';
import { listeningSockets } from '../../system/listening';
import { listPids, openFilesOf, readProcFile } from '../../system/processes';
import { incomingBytes, writeAndEnd } from '../../system/sockets';
import { type Exchange, sendAll } from '../../wire/peer';
import type { Keeper } from './keeper';

const LOOPBACK_FOR: Partial<Record<string, string>> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** Without isolation, every process of the machine is in sight, and only the sandbox's have its home folder. */
async function isSandboxProcess({ spec, layout }: Keeper, pid: number): Promise<boolean> {
  if (pid === process.pid) return false;
  if (isWardenOutside(spec.isolation)) return true;
  return (await readProcFile(pid, 'environ'))?.split('\0').includes(`HOME=${layout.home}`) ?? false;
}

/** Leaves out Lidhop's own ports, and the agents'. */
export async function listPorts(keeper: Keeper): Promise<ListeningPort[]> {
  const portBySocket = new Map((await listeningSockets()).map(({ name, port }) => [name, port]));
  const programByPort = new Map<number, string>();
  await mapLimited(await listPids(), async (pid) => {
    if (!(await isSandboxProcess(keeper, pid))) return;
    const ports = (await openFilesOf(pid)).flatMap((name) => portBySocket.get(name) ?? []);
    // Node names its main thread, so the command line says more than the process's name does.
    const [path = ''] = (ports.length > 0 && (await readProcFile(pid, 'cmdline'))?.split(/[\0 ]/)) || [];
    const program = path.slice(path.lastIndexOf('/') + 1).slice(0, 100);
    if (!AGENTS.some((agent) => program.startsWith(agent))) for (const port of ports) programByPort.set(port, program);
  });
  return Array.from(programByPort, ([port, program]) => ({ port, program }))
    .sort((a, b) => a.port - b.port)
    .slice(0, MOST_LISTED_PORTS);
}

/** Joins the call's streams to a server, at whichever address it listens on. */
export async function connectToPort(port: number, exchange: Exchange): Promise<void> {
  const [sockets, own] = await Promise.all([listeningSockets(), openFilesOf(process.pid)]);
  const address = sockets.find((socket) => socket.port === port && !own.includes(socket.name))?.address;
  if (!address) throw new LidhopError('port_closed', `Nothing in the sandbox listens on port ${port}.`);
  const host = LOOPBACK_FOR[address] ?? address;
  const socket = connect({ host, port, allowHalfOpen: true, noDelay: true, signal: exchange.signal });
  try {
    await once(socket, 'connect');
    await Promise.all([
      writeAndEnd(socket, exchange.input),
      sendAll(incomingBytes(socket), exchange).then(exchange.endOutput),
    ]);
  } finally {
    socket.destroy();
  }
}
