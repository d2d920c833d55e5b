import { spawn } from 'node:child_process';
import { open } from 'node:fs/promises';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import type { WardenState } from '../../../shared/model/warden-state';
import { ignore, pollUntil, withTimeout } from '../../system/async';
import { readText } from '../../system/files';
import { withHeartbeatLock } from '../../system/heartbeat-lock';
import { connectToSocket } from '../../system/sockets';
import { Peer, socketPipe } from '../../wire/peer';
import { ownProgram, type SandboxPaths, sandboxPaths } from '../paths';
import { readSavedState } from '../saved-state';

const START_MS = 30_000;
const START_POLL_MS = 5;

export async function hasWarden(paths: SandboxPaths): Promise<boolean> {
  const socket = await connectToSocket(paths.socket).catch(ignore);
  socket?.destroy();
  return socket !== undefined;
}

/** Detached, so that it outlives this connection. */
async function startWarden(paths: SandboxPaths, id: string): Promise<void> {
  if (await hasWarden(paths)) return;
  const crashLog = await open(paths.crashLog, 'w', 0o600);
  const args = ['--max-semi-space-size=2', ownProgram(), 'warden', paths.hostFolder, id];
  const child = spawn(process.execPath, args, { cwd: '/', detached: true, stdio: ['ignore', 'ignore', crashLog.fd] });
  child.on('error', ignore).unref();
  await crashLog.close();
  await pollUntil(async () => child.exitCode !== null || (await hasWarden(paths)), START_MS, START_POLL_MS);
  if (await hasWarden(paths)) return;
  throw new LidhopError(
    'sandbox_failed',
    `The warden did not start: ${(await readText(paths.crashLog))?.trim() ?? ''}`,
    'Run `lidhop doctor`.',
  );
}

async function connect(paths: SandboxPaths, id: string): Promise<Peer> {
  const lost = (): LidhopError =>
    new LidhopError('host_unreachable', 'The sandbox’s warden stopped answering.', 'Run the command again.');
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

/** Connects to a sandbox's warden, starting one if there is none. */
export async function reachWarden(hostFolder: string, id: string): Promise<Peer> {
  const paths = sandboxPaths(hostFolder, id);
  try {
    return await connect(paths, id);
  } catch (error) {
    if (!hasCode(error, 'ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'host_unreachable')) throw error;
  }
  await readSavedState(paths);
  return withHeartbeatLock(
    paths.socket,
    'The sandbox’s warden is still starting.',
    () => startWarden(paths, id).then(() => connect(paths, id)),
    START_MS,
  );
}

/** The saved state of a sandbox whose warden is running, and was started by another release. */
async function stateUnderOtherRelease(hostFolder: string, id: string): Promise<WardenState | undefined> {
  const paths = sandboxPaths(hostFolder, id);
  const state = (await hasWarden(paths)) ? await readSavedState(paths) : undefined;
  return state?.program === ownProgram() ? undefined : state;
}

async function callInTurn(hostFolder: string, id: string, methods: readonly string[]): Promise<void> {
  const warden = await reachWarden(hostFolder, id);
  try {
    for (const method of methods) await warden.call(method, { id });
  } finally {
    warden.close();
  }
}

/** Ends a warden that another release started, unless it has a session or may take one over. */
export async function retireIfOtherRelease(hostFolder: string, id: string): Promise<void> {
  const ownership = (await stateUnderOtherRelease(hostFolder, id))?.ownership;
  if (ownership?.owner === 'laptop' && !ownership.armed) await callInTurn(hostFolder, id, ['retire']);
}

/** Before a return: stops a sandbox whose warden's checkpoints miss worktrees, so that this release takes the last one. */
export async function stopIfCheckpointsAreOutdated(hostFolder: string, id: string): Promise<void> {
  const state = await stateUnderOtherRelease(hostFolder, id);
  if (state?.ownership.owner === 'sandbox' && !state.leftovers) await callInTurn(hostFolder, id, ['stop', 'retire']);
}
