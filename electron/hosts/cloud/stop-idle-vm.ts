import { hasCode, LidhopError, reportOf } from '../../../shared/model/errors';
import { asLost, type WardenState } from '../../../shared/model/warden-state';
import { isAway } from '../../../shared/rules/sandbox-record';
import { MEGABYTE, MINUTE } from '../../../shared/text/quantities';
import { cacheState } from '../../store/cached-state';
import { readRecord } from '../../store/records';
import { ignore } from '../../system/async';
import { collect, limitBytes } from '../../system/byte-reader';
import { writePrivateFile } from '../../system/files';
import type { Bytes } from '../../system/run';
import type { HostCaller } from '../driver';
import { discardVm } from './create-vm';
import type { SandboxVm } from './sandbox-vm';
import { isBilled, lastPicture } from './vm-state';

// A VM can't stop itself, so whoever sees that its sandbox has no more use for it does that.

/** More than a warden keeps. */
const LONGEST_LOG = 10 * MEGABYTE;

const isAtRest = ({ state }: WardenState): boolean => state !== 'running' && state !== 'standby';

export const mayRest = (state: WardenState): boolean =>
  isAtRest(state) || (state.state === 'running' && state.agentState !== 'working' && !state.interactive);

/** An agent can wipe its own warden's folder. The VM is then still billed. */
export async function stateOrLost(machine: SandboxVm, asking: Promise<WardenState>): Promise<WardenState> {
  return asking.catch(async (error: unknown) => {
    if (!hasCode(error, 'sandbox_lost')) throw error;
    return asLost(lastPicture(machine.host.provider, await machine.note(), Date.now()));
  });
}

export class StillBilled extends LidhopError {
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

/** `last` is its warden's last word, where that is certain. */
async function stopVm(machine: SandboxVm, last: WardenState | undefined): Promise<void> {
  const { expiresAt } = await machine.note();
  await machine.stop(last).catch((error: unknown) => Promise.reject(new StillBilled(machine.id, expiresAt, error)));
}

/** So that neither the work nor the log needs the VM started again to be seen. Both stay in it, whatever fails here. */
async function keepCopies(machine: SandboxVm, call: HostCaller, state: WardenState): Promise<void> {
  const { context, host, id, files } = machine;
  const record = await readRecord(context.home, id);
  if (record && isAway(record)) await context.pullWork({ record, host, call }, state).catch(ignore);
  const output = async (bytes: Bytes): Promise<void> =>
    writePrivateFile(files.log, await collect(limitBytes(bytes, LONGEST_LOG, () => new Error('too long'))));
  await call('logs', { id, after: 0, follow: false }, { output }).catch(ignore);
}

/** Stops the VM if its sandbox has finished, stopped or paused, and no process on this computer is using it. */
export async function restIfUnused(machine: SandboxVm): Promise<void> {
  const { context, id, files } = machine;
  await machine.letGo();
  const note = await files.read();
  if (note?.isDiscarded) {
    const unlessStopped = (error: unknown): unknown =>
      isBilled(note) && Promise.reject(new StillBilled(id, note.expiresAt, error));
    return void (await discardVm(machine).catch(unlessStopped));
  }
  if (!note || !isBilled(note) || (await files.isHeld())) return;
  const call = await machine.look();
  const state = call && (await stateOrLost(machine, call('stopIfFinished', { id })));
  if (!call || !state || !isAtRest(state)) return;
  await keepCopies(machine, call, await machine.learn(state));
  await files.withVmLock(async () => {
    if ((await files.isHeld()) || (await machine.note()).restedAt !== null) return;
    const last = await stateOrLost(machine, call('status', { id }));
    if (!isAtRest(last)) return;
    await stopVm(machine, last);
    if (await readRecord(context.home, id)) await cacheState(context.home, await machine.whileStopped());
  }, 5 * MINUTE);
}

/** For a warden that doesn't answer. The provider keeps the files, as it does at its own deadline. */
export function stopUnasked(machine: SandboxVm): Promise<void> {
  return machine.files.withVmLock(() => stopVm(machine, undefined), 5 * MINUTE);
}
