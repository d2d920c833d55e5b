import { spawn } from 'node:child_process';
import { open } from 'node:fs/promises';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { HOST_NODE_FLAG } from '../../../shared/rules/host-setup';
import { pollUntil, withTimeout } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { readText } from '../../system/files';
import { withHeartbeatLock } from '../../system/heartbeat-lock';
import { connectToSocket } from '../../system/sockets';
import { Peer, socketPipe } from '../../wire/peer';
import { ownProgram, type SandboxPaths, sandboxPaths } from '../paths';
import { readSavedState } from '../saved-state';
import { outsideLogin } from './logout';

const START_MS = 30_000;
const START_POLL_MS = 5;

/** How a gate reaches the wardens of its host. */
export interface Wardens {
  isRunning(id: string): Promise<boolean>;
  /** Starts the sandbox's warden if there is none. */
  connect(id: string): Promise<Peer>;
}

async function hasWarden(paths: SandboxPaths): Promise<boolean> {
  const socket = await connectToSocket(paths.socket).catch((error: unknown) => {
    if (!hasCode(error, 'ENOENT', 'ECONNREFUSED')) logIgnored('connect to a warden')(error);
  });
  socket?.destroy();
  return socket !== undefined;
}

/** The warden is detached, so that it outlives this connection. */
async function startWarden(paths: SandboxPaths, id: string): Promise<void> {
  if (await hasWarden(paths)) return;
  const crashLog = await open(paths.crashLog, 'w', 0o600);
  const command = [process.execPath, HOST_NODE_FLAG, ownProgram(), 'warden', paths.hostFolder, id];
  const [program = '', ...args] = (await outsideLogin()).concat(command);
  const child = spawn(program, args, { cwd: '/', detached: true, stdio: ['ignore', 'ignore', crashLog.fd] });
  child.on('error', logIgnored('start a warden')).unref();
  await crashLog.close();
  await pollUntil(async () => child.exitCode !== null || (await hasWarden(paths)), START_MS, START_POLL_MS);
  if (await hasWarden(paths)) return;
  throw new LidhopError(
    'sandbox_failed',
    `Lidhop did not start for this sandbox on its host: ${(await readText(paths.crashLog))?.trim() ?? ''}`,
    'Run `lidhop doctor`.',
  );
}

async function connect(paths: SandboxPaths, id: string): Promise<Peer> {
  const lost = (): LidhopError =>
    new LidhopError('host_unreachable', 'The sandbox stopped answering.', 'Run the command again.');
  const peer = new Peer(socketPipe(await connectToSocket(paths.socket)), { lost });
  try {
    // A warden with nothing to do exits, and may be doing so now. One that has answered stays while we are connected.
    await withTimeout(peer.call('status', { id }), START_MS, lost);
    return peer;
  } catch (error) {
    peer.close();
    throw error;
  }
}

async function connectOrStart(hostFolder: string, id: string): Promise<Peer> {
  const paths = sandboxPaths(hostFolder, id);
  try {
    return await connect(paths, id);
  } catch (error) {
    if (!hasCode(error, 'ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'host_unreachable')) throw error;
  }
  // This fails clearly for a sandbox that is gone or damaged, before a warden is started for it.
  await readSavedState(paths);
  return withHeartbeatLock(
    paths.socket,
    'The sandbox is still starting.',
    () => startWarden(paths, id).then(() => connect(paths, id)),
    START_MS,
  );
}

export function wardenProcesses(hostFolder: string): Wardens {
  return {
    isRunning: (id) => hasWarden(sandboxPaths(hostFolder, id)),
    connect: (id) => connectOrStart(hostFolder, id),
  };
}
