import { hasCode, LidhopError, reportOf } from '../../../shared/model/errors';
import { asLost, type WardenState } from '../../../shared/model/warden-state';
import { isWatched } from '../../../shared/rules/presence';
import { isAway } from '../../../shared/rules/sandbox-record';
import { MEGABYTE, MINUTE } from '../../../shared/text/quantities';
import { cacheState } from '../../store/cached-state';
import { readRecord } from '../../store/records';
import { collect, limitBytes } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import { writePrivateFile } from '../../system/files';
import type { Bytes } from '../../system/run';
import type { HostCaller } from '../driver';
import { discardVm } from './create-vm';
import type { SandboxVm } from './sandbox-vm';
import { isBilled, lastKnownState } from './vm-state';

// A VM can't stop itself, so the process on the laptop that sees its sandbox idle does that.

/** More than a warden keeps of its log. */
const LONGEST_LOG = 10 * MEGABYTE;

const isIdle = ({ state }: WardenState): boolean => state !== 'running' && state !== 'standby';

/** The sandbox is idle, or will be once its warden is asked to stop an agent that has finished. */
export const mayBeIdle = (state: WardenState): boolean =>
  isIdle(state) || (state.state === 'running' && state.agentState !== 'working' && !isWatched(state));

/** An agent can wipe its own warden's folder. The sandbox is then lost, but its VM is still billed. */
export async function stateOrLost(vm: SandboxVm, asking: Promise<WardenState>): Promise<WardenState> {
  return asking.catch(async (error: unknown) => {
    if (!hasCode(error, 'sandbox_lost')) throw error;
    return asLost(lastKnownState(vm.host.provider, await vm.record(), vm.context.clock.now()));
  });
}

export class StillBilledError extends LidhopError {
  constructor(id: string, expiresAt: number | null, cause: unknown) {
    const { code, message } = reportOf(cause);
    const until = expiresAt === null ? '' : ` until ${new Date(expiresAt).toLocaleString()}`;
    super(
      code,
      `The VM of ${id} could not be stopped, and may be billed${until}. ${message}`,
      '`lidhop ls` tries again.',
    );
  }
}

/** `last` is the warden's final state, if that is certain. */
async function stopVm(vm: SandboxVm, last: WardenState | undefined): Promise<void> {
  const { expiresAt } = await vm.record();
  await vm.stop(last).catch((error: unknown) => Promise.reject(new StillBilledError(vm.id, expiresAt, error)));
}

/**
 * Copies the work and the log to the laptop, so that seeing them needs no restart. Both stay in the VM, whatever fails
 * here.
 */
async function copyWorkAndLog(vm: SandboxVm, call: HostCaller, state: WardenState): Promise<void> {
  const { context, host, id, files } = vm;
  const sandbox = await readRecord(context.home, id);
  if (sandbox && isAway(sandbox))
    await context
      .pullWork({ record: sandbox, host, call }, state)
      .catch(logIgnored(`copy the work of ${id} before stopping its VM`));
  const output = async (bytes: Bytes): Promise<void> =>
    writePrivateFile(files.log, await collect(limitBytes(bytes, LONGEST_LOG, () => new Error('too long'))));
  await call('logs', { id, after: 0, follow: false }, { output }).catch(
    logIgnored(`copy the log of ${id} before stopping its VM`),
  );
}

/** Stops the VM if its sandbox has finished, stopped or paused, and no process on this computer is using it. */
export async function stopVmIfIdle(vm: SandboxVm): Promise<void> {
  const { context, id, files } = vm;
  await vm.releaseHold();
  const record = await files.read();
  if (record?.isDiscarded) {
    await discardVm(vm).catch((error: unknown) => {
      if (isBilled(record)) throw new StillBilledError(id, record.expiresAt, error);
      logIgnored(`remove the stopped VM of ${id}`)(error);
    });
    return;
  }
  if (!record || !isBilled(record) || (await files.isHeld())) return;
  const call = await vm.gateIfRunning();
  const state = call && (await stateOrLost(vm, call('stopIfFinished', { id })));
  if (!call || !state || !isIdle(state)) return;
  await copyWorkAndLog(vm, call, await vm.recordState(state));
  await files.withVmLock(async () => {
    if ((await files.isHeld()) || (await vm.record()).restedAt !== null) return;
    const last = await stateOrLost(vm, call('status', { id }));
    if (!isIdle(last)) return;
    await stopVm(vm, last);
    if (await readRecord(context.home, id)) await cacheState(context.home, await vm.stateWhileStopped());
  }, 5 * MINUTE);
}

/** Stops a VM whose warden doesn't answer. The provider keeps the files, as it does at the VM's expiry. */
export function forceStopVm(vm: SandboxVm): Promise<void> {
  return vm.files.withVmLock(() => stopVm(vm, undefined), 5 * MINUTE);
}
