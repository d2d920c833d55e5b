import { hasCode, messageOf } from '../../../shared/model/errors';
import { asLost, type WardenState } from '../../../shared/model/warden-state';
import { SECOND } from '../../../shared/text/quantities';
import { readRecord } from '../../store/records';
import { allVmRecords, type VmRecord } from '../../store/vm-records';
import { ignore, withTimeout } from '../../system/async';
import { discardVm, makerOf } from './create-vm';
import type { Cloud } from './driver';
import type { Vm } from './provider';
import type { SandboxVm } from './sandbox-vm';
import { mayRest, stateOrLost } from './stop-idle-vm';
import { lastPicture } from './vm-state';

const OTHER_PROCESS_MS = 2 * SECOND;
const SLOW_VM_MS = 15 * SECOND;

/** This computer began to make it and never sent it a session, and whatever was making it has died. */
const isUnfinished = async (machine: SandboxVm, note: VmRecord): Promise<boolean> =>
  note.spec !== null && !note.mayHoldWork && note.state === null && !(await machine.files.isHeld());

async function removeLeftover(cloud: Cloud, machine: SandboxVm): Promise<undefined> {
  const what = `the VM of ${machine.id} on ${cloud.host.name}, which a command that was cut short had left`;
  const outcome = await discardVm(machine).then(
    () => `Removed ${what}. It held no work.`,
    (error: unknown) => `Could not remove ${what}. ${messageOf(error)}`,
  );
  cloud.notices.push(outcome);
}

async function lookInto(cloud: Cloud, machine: SandboxVm, vm: Vm, isOurs: boolean): Promise<WardenState | undefined> {
  const call = await machine.look(vm, OTHER_PROCESS_MS);
  if (!call) return machine.whileStopped();
  const { sandboxes, unreadable } = await call('list', {});
  const found = sandboxes.find(({ spec }) => spec.id === vm.id);
  const note = await machine.note();
  if (!found && !note.state) {
    if (isOurs && unreadable.length === 0 && !(await machine.files.isHeld())) return removeLeftover(cloud, machine);
    return {
      ...lastPicture(cloud.host.provider, note, Date.now()),
      detail: 'Its VM is billed, and has no sandbox yet.',
    };
  }
  const state = await machine.learn(found ?? (await stateOrLost(machine, call('status', { id: vm.id }))));
  // Another computer may be using its own, and nothing here would show that.
  if (isOurs && mayRest(state)) cloud.restIn(machine, 0);
  return state;
}

async function stateOf(cloud: Cloud, vm: Vm, maker: string): Promise<WardenState | undefined> {
  const machine = cloud.machine(vm.id);
  const note = await machine.noteOf(vm);
  if (await isUnfinished(machine, note)) return removeLeftover(cloud, machine);
  if (note.isDiscarded) return void cloud.restIn(machine, 0);
  // The command that is making it tells of it.
  if (note.spec && !note.state) return undefined;
  if (vm.status === 'failed')
    return { ...asLost(await machine.whileStopped()), detail: `${cloud.host.name} says that its VM has failed.` };
  const slow = (): Error => new Error('It is too slow.');
  return withTimeout(lookInto(cloud, machine, vm, vm.maker === maker), SLOW_VM_MS, slow).catch(
    async (error: unknown) => {
      const last = lastPicture(cloud.host.provider, (await machine.files.read()) ?? note, Date.now());
      const detail = `Its VM can’t be asked, so this is its last known state. ${messageOf(error)}`;
      return hasCode(error, 'busy') ? last : { ...last, detail };
    },
  );
}

/** Every sandbox in the account, with no VM started for it. What a crash left of this computer's is cleared away. */
export async function listVms(cloud: Cloud): Promise<WardenState[]> {
  const { context, host, provider } = cloud;
  // Read first: one that another command makes meanwhile must not be taken for gone.
  const notes = (await allVmRecords(context.home, host.provider)).filter((note) => note.host === host.name);
  const [vms, maker] = await Promise.all([
    provider.list(notes.flatMap(({ handle }) => handle ?? [])),
    makerOf(context.home),
  ]);
  context.connector.setAnswering(host, true);

  for (const note of notes.filter(({ id }) => !vms.some((vm) => vm.id === id))) {
    const machine = cloud.machine(note.id);
    // A lost sandbox keeps its note for as long as it has a record: the sign-in may only have been another account's.
    const isUnwanted = note.isDiscarded || !(await readRecord(context.home, note.id));
    if ((isUnwanted && !(await machine.files.isHeld())) || (await isUnfinished(machine, note)))
      await discardVm(machine, false).catch(ignore);
  }
  // Two computers can choose one name at the same moment. Each then sees only its own.
  const distinct = vms.filter(
    (vm) =>
      vm === (vms.find(({ id, maker: by }) => id === vm.id && by === maker) ?? vms.find(({ id }) => id === vm.id)),
  );
  const states = await Promise.all(distinct.map((vm) => stateOf(cloud, vm, maker)));
  return states.filter((state) => state !== undefined);
}
