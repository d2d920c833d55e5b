import { hasCode, LidhopError } from '../../../shared/model/errors';
import { LAPTOP_CALLS } from '../../../shared/protocol/calls';
import { installScript } from '../../../shared/rules/provisioning';
import { MINUTE, SECOND } from '../../../shared/text/quantities';
import { ignore, withTimeout } from '../../system/async';
import { collect, limitBytes } from '../../system/byte-reader';
import { callerFor } from '../../wire/calls';
import { Peer } from '../../wire/peer';
import { openGate } from '../bootstrap';
import type { HostCaller, HostConnections } from '../connections';
import type { Backend } from '../machine';

/** Long enough for a stopped VM to start. */
const CONNECT_MS = 2 * MINUTE;
const SCRIPT_MS = 10 * MINUTE;
const SILENCE_MS = 20 * SECOND;
const SUCCEEDED = 'lidhop:succeeded';

export interface VmLink {
  peer: Peer;
  call: HostCaller;
  /** The expiry that its warden was last told. */
  toldExpiry?: number;
}

/** Returns why it failed, or null. */
export async function runInVm(links: HostConnections, backend: Backend, script: string): Promise<string | null> {
  const { surroundings, close } = links.newConnection();
  try {
    const command = await backend.runScript(`{ ${script}; } </dev/null >&2 && echo ${SUCCEEDED}`, surroundings);
    const tooMuch = (): Error => new LidhopError('protocol', 'The VM printed too much.');
    const slow = (): Error => new LidhopError('host_unreachable', 'The VM did not answer in time.');
    const printed = await withTimeout(collect(limitBytes(command.readable, 1_000_000, tooMuch)), SCRIPT_MS, slow);
    if (printed.includes(SUCCEEDED)) return null;
    const why = await command.ended;
    if (why instanceof LidhopError) throw why;
    return why.trim().slice(-600);
  } finally {
    close();
  }
}

async function open(links: HostConnections, backend: Backend, id: string): Promise<VmLink> {
  const { surroundings, close } = links.newConnection();
  const lost = (): LidhopError =>
    new LidhopError('host_unreachable', `The VM of ${id} stopped answering.`, 'Try again. Work there is safe.');
  try {
    const pipe = await withTimeout(openGate(backend, await links.keeper(), surroundings, ignore), CONNECT_MS, lost);
    const peer = new Peer(pipe, { lost, silenceMs: SILENCE_MS });
    void peer.closed.then(close);
    return { peer, call: callerFor(LAPTOP_CALLS, peer) };
  } catch (error) {
    close();
    throw error;
  }
}

/** The keeper installs all else that a fresh VM lacks, but needs Node to do so. */
export function openVmLink(links: HostConnections, backend: Backend, id: string, isFresh: boolean): Promise<VmLink> {
  return open(links, backend, id).catch(async (error: unknown) => {
    if (!isFresh || !hasCode(error, 'host_missing_tool')) throw error;
    const failure = await runInVm(links, backend, installScript(['nodejs']));
    if (failure === null) return open(links, backend, id);
    const hint = 'Try again, or add the host with an --image that has Node 18.15 or later.';
    throw new LidhopError('install_failed', `The VM has no Node, and installing it failed: ${failure}`, hint);
  });
}
