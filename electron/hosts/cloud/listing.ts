import { hasCode, messageOf } from '../../../shared/model/errors';
import type { CloudHost } from '../../../shared/model/host';
import { asLost, type WardenState } from '../../../shared/model/warden-state';
import { SECOND } from '../../../shared/text/quantities';
import { readRecord } from '../../store/records';
import { allVmRecords, type VmRecord } from '../../store/vm-records';
import { withTimeout } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import type { DriverContext } from '../driver';
import { discardVm, makerOf } from './create-vm';
import type { ListedVm, Provider } from './provider';
import type { SandboxVm } from './sandbox-vm';
import { mayBeIdle, stateOrLost } from './stop-idle-vm';
import { lastKnownState } from './vm-state';

/** How long a listing waits for another process that is starting or stopping a VM. */
const OTHER_PROCESS_MS = 2 * SECOND;
const SLOW_VM_MS = 15 * SECOND;

/** What a listing needs of the cloud driver. */
export interface CloudAccount {
  context: DriverContext;
  host: CloudHost;
  provider: Provider;
  /** Messages for the user about what was done, or failed, without their asking. */
  notices: string[];
  vm(id: string): SandboxVm;
  scheduleStop(vm: SandboxVm, delayMs: number): void;
}

/** This computer began to make the VM and never sent it a session, and the process that was making it has died. */
const isUnfinished = async (vm: SandboxVm, record: VmRecord): Promise<boolean> =>
  record.spec !== null && !record.mayHoldWork && record.state === null && !(await vm.files.isHeld());

async function removeLeftover(account: CloudAccount, vm: SandboxVm): Promise<undefined> {
  const what = `the VM of ${vm.id} on ${account.host.name}, which a command that was cut short had left`;
  const outcome = await discardVm(vm).then(
    () => `Removed ${what}. It held no work.`,
    (error: unknown) => `Could not remove ${what}. ${messageOf(error)}`,
  );
  account.notices.push(outcome);
}

async function askVm(
  account: CloudAccount,
  vm: SandboxVm,
  listed: ListedVm,
  isOurs: boolean,
): Promise<WardenState | undefined> {
  const call = await vm.gateIfRunning(listed, OTHER_PROCESS_MS);
  if (!call) return vm.stateWhileStopped();
  const { sandboxes, unreadable } = await call('list', {});
  const reported = sandboxes.find(({ spec }) => spec.id === listed.id);
  const record = await vm.record();
  if (!reported && !record.state) {
    if (isOurs && unreadable.length === 0 && !(await vm.files.isHeld())) return removeLeftover(account, vm);
    return {
      ...lastKnownState(account.host.provider, record, vm.context.clock.now()),
      detail: 'Its VM is billed, and has no sandbox yet.',
    };
  }
  const state = await vm.recordState(reported ?? (await stateOrLost(vm, call('status', { id: listed.id }))));
  // Another computer may be using a VM that it made, and nothing here would show that.
  if (isOurs && mayBeIdle(state)) account.scheduleStop(vm, 0);
  return state;
}

async function stateOf(account: CloudAccount, listed: ListedVm, maker: string): Promise<WardenState | undefined> {
  const vm = account.vm(listed.id);
  const record = await vm.recordListed(listed);
  if (await isUnfinished(vm, record)) return removeLeftover(account, vm);
  if (record.isDiscarded) {
    account.scheduleStop(vm, 0);
    return undefined;
  }
  // The VM is still being made, and the command that is making it reports on it.
  if (record.spec && !record.state) return undefined;
  if (listed.status === 'failed')
    return { ...asLost(await vm.stateWhileStopped()), detail: `${account.host.name} says that its VM has failed.` };
  const slow = (): Error => new Error('It is too slow.');
  return withTimeout(askVm(account, vm, listed, listed.maker === maker), SLOW_VM_MS, slow, account.context.clock).catch(
    async (error: unknown) => {
      const last = lastKnownState(account.host.provider, (await vm.files.read()) ?? record, vm.context.clock.now());
      const detail = `Its VM can’t be asked, so this is its last known state. ${messageOf(error)}`;
      return hasCode(error, 'busy') ? last : { ...last, detail };
    },
  );
}

/**
 * Lists the account's sandboxes without starting any VM. Also removes the VMs that a crash on this computer left
 * behind.
 */
export async function listVms(account: CloudAccount): Promise<WardenState[]> {
  const { context, host, provider } = account;
  // The records are read first, so that a VM which another command makes meanwhile is not taken for gone.
  const records = (await allVmRecords(context.home, host.provider)).filter((record) => record.host === host.name);
  const [listing, maker] = await Promise.all([
    provider.list(records.flatMap(({ handle }) => handle ?? [])),
    makerOf(context.home),
  ]);
  context.connector.setAnswering(host, true);

  for (const record of records.filter(({ id }) => !listing.some((listed) => listed.id === id))) {
    const vm = account.vm(record.id);
    // A lost VM's record stays for as long as its sandbox's does: the user may only be signed in to another account.
    const isUnwanted = record.isDiscarded || !(await readRecord(context.home, record.id));
    if ((isUnwanted && !(await vm.files.isHeld())) || (await isUnfinished(vm, record)))
      await discardVm(vm, false).catch(logIgnored(`clear away the VM of ${vm.id}`));
  }
  // Two computers can choose one name at the same moment. Each then sees only its own.
  const distinct = listing.filter(
    (listed) =>
      listed ===
      (listing.find(({ id, maker: by }) => id === listed.id && by === maker) ??
        listing.find(({ id }) => id === listed.id)),
  );
  const states = await Promise.all(distinct.map((listed) => stateOf(account, listed, maker)));
  return states.filter((state) => state !== undefined);
}

/** The debug lines of this computer's running VMs. A stopped VM is not started for them. */
export async function debugLogOfVms(account: CloudAccount, lines: number): Promise<string[]> {
  const { context, host, provider } = account;
  const [listing, maker] = await Promise.all([provider.list([]), makerOf(context.home)]);
  const linesOf = async (listed: ListedVm): Promise<string[]> => {
    const vm = account.vm(listed.id);
    if ((await vm.files.read())?.host !== host.name) return [];
    const call = await vm.gateIfRunning(listed, OTHER_PROCESS_MS);
    return call ? (await call('debugLog', { lines })).map((line) => `${vm.id}: ${line}`) : [];
  };
  const running = listing.filter((listed) => listed.maker === maker && listed.status === 'running');
  const logs = await Promise.all(
    running.map((listed) => linesOf(listed).catch(logIgnored(`read the debug log of ${listed.id}`))),
  );
  return logs.flatMap((log) => log ?? []);
}
