import { createHash } from 'node:crypto';
import { SHORT_TASK_LIFE_MS, SLACK_MS } from '../../../shared/model/cloud-providers';
import { agentsOf, type Spec } from '../../../shared/model/spec';
import { HOUR, MINUTE } from '../../../shared/text/quantities';
import { thisComputer } from '../../store/computer';
import { logIgnored } from '../../system/debug-log';
import { markStepReached } from '../../system/steps';
import type { SandboxVm } from './sandbox-vm';
import { forgetHeldKeys, holdFirstKey, provisionAgent } from './vm-agents';
import { asStarted, newVmRecord } from './vm-state';

/** A creation whose answer was lost can still finish, so the VM's record outlives the first listing that lacks it. */
const LATE_ARRIVAL_MS = HOUR;

/** What stands for this computer in the names of its VMs. */
export const makerOf = async (home: string): Promise<string> =>
  createHash('sha256')
    .update((await thisComputer(home)).id)
    .digest('hex')
    .slice(0, 8);

/**
 * The record is written first, so that whatever a crash leaves at the provider is known to hold nothing, and is
 * removed.
 */
function build(vm: SandboxVm, spec: Spec): Promise<void> {
  const { context, provider, files, host } = vm;
  const { id, agent, size, image } = spec;
  return vm.whileHeld(async () => {
    const label = { id, agent, maker: await makerOf(context.home) };
    const record = newVmRecord({ ...label, size }, host.name, context.clock.now());
    await files.change(() => ({ ...record, spec, mayHoldWork: false, reaches: [null] }));
    for (const one of agentsOf(spec)) await holdFirstKey(vm, one, spec);
    markStepReached('cloud', 'secret set');
    const listed = await provider.create({ ...label, size, image, lifeMs: SHORT_TASK_LIFE_MS + SLACK_MS });
    markStepReached('cloud', 'VM created');
    await files.change((current) => current && asStarted(current, context.clock.now()));
    const { call } = await files.withVmLock(() => vm.connect({ ...listed, status: 'running' }, true), MINUTE);
    for (const one of agentsOf(spec)) await provisionAgent(call, one);
    await call('create', { spec });
  });
}

export function createVm(vm: SandboxVm, spec: Spec): Promise<void> {
  return build(vm, spec).catch(async (error: unknown) => {
    await discardVm(vm).catch(logIgnored(`remove the unfinished VM of ${vm.id}`));
    throw error;
  });
}

/**
 * Removes the VM and the provider's secrets for it. If that is cut short, the next listing finishes it. `mayExist` is
 * false when a listing has just lacked the VM.
 */
export async function discardVm(vm: SandboxVm, mayExist = true): Promise<void> {
  const { provider, files } = vm;
  const listed = mayExist ? await vm.findListed() : undefined;
  const record = listed ? await vm.recordListed(listed) : await files.read();
  if (!record) return;
  // A VM with work that is merely missing from one listing may be back in the next, and must not be removed then.
  if (!record.isDiscarded && (mayExist || !record.mayHoldWork)) await files.patch({ isDiscarded: true });
  vm.reset();
  if (listed) await provider.remove(listed);
  await forgetHeldKeys(vm, record);
  await vm.releaseHold();
  if (record.handle !== null || record.notedAt < vm.context.clock.now() - LATE_ARRIVAL_MS) await files.forget();
  else if (record.heldKey !== null || record.otherAgents) await files.patch({ heldKey: null, otherAgents: undefined });
}
