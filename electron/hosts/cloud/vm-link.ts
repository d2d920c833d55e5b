import { hasCode, LidhopError } from '../../../shared/model/errors';
import type { Host } from '../../../shared/model/host';
import { LAPTOP_CALLS } from '../../../shared/protocol/calls';
import { installScript } from '../../../shared/rules/provisioning';
import { MINUTE, SECOND } from '../../../shared/text/quantities';
import { noop, withTimeout } from '../../system/async';
import { collect, limitBytes } from '../../system/byte-reader';
import { callerFor } from '../../wire/calls';
import { Peer } from '../../wire/peer';
import type { DriverContext, HostCaller } from '../driver';
import type { MachineShell } from '../shell';

/** Long enough for a stopped VM to start. */
const CONNECT_MS = 2 * MINUTE;
const SCRIPT_MS = 10 * MINUTE;
const SILENCE_MS = 20 * SECOND;
const SUCCEEDED = 'lidhop:succeeded';

export interface VmLink {
  peer: Peer;
  call: HostCaller;
  /** The expiry that the VM's warden was last told. */
  toldExpiry?: number;
}

/** Runs a shell script in a VM. Returns the end of its output if it failed, or else null. */
export async function runInVm(
  { connector, clock }: DriverContext,
  shell: MachineShell,
  script: string,
): Promise<string | null> {
  const { connection, close } = connector.newConnection();
  try {
    const command = await shell.runScript(`{ ${script}; } </dev/null >&2 && echo ${SUCCEEDED}`, connection);
    const tooMuch = (): Error => new LidhopError('protocol', 'The VM printed too much.');
    const slow = (): Error => new LidhopError('host_unreachable', 'The VM did not answer in time.');
    const printed = await withTimeout(
      collect(limitBytes(command.readable, 1_000_000, tooMuch)),
      SCRIPT_MS,
      slow,
      clock,
    );
    if (printed.includes(SUCCEEDED)) return null;
    const ending = await command.ended;
    if (ending instanceof LidhopError) throw ending;
    return ending.trim().slice(-600);
  } finally {
    close();
  }
}

async function open({ connector, clock }: DriverContext, host: Host, shell: MachineShell, id: string): Promise<VmLink> {
  const { connection, close } = connector.newConnection();
  const lost = (): LidhopError =>
    new LidhopError('host_unreachable', `The VM of ${id} stopped answering.`, 'Try again. Work there is safe.');
  try {
    const pipe = await withTimeout(
      connector.openGate({ host, shell, connection, onUpload: noop }),
      CONNECT_MS,
      lost,
      clock,
    );
    const peer = new Peer(pipe, { lost, silenceMs: SILENCE_MS, clock });
    void peer.closed.then(close);
    return { peer, call: callerFor(LAPTOP_CALLS, peer) };
  } catch (error) {
    close();
    throw error;
  }
}

/** Lidhop's program installs all else that a fresh VM lacks, but needs Node to run, so Node is installed from here. */
export function openVmLink(
  context: DriverContext,
  host: Host,
  shell: MachineShell,
  id: string,
  isFresh: boolean,
): Promise<VmLink> {
  return open(context, host, shell, id).catch(async (error: unknown) => {
    if (!isFresh || !hasCode(error, 'host_missing_tool')) throw error;
    const failure = await runInVm(context, shell, installScript(['nodejs']));
    if (failure === null) return open(context, host, shell, id);
    const hint = 'Try again, or add the host with an --image that has Node 18.15 or later.';
    throw new LidhopError('install_failed', `The VM has no Node, and installing it failed: ${failure}`, hint);
  });
}
