import { createHash } from 'node:crypto';
import { SHORT_TASK_LIFE_MS, SLACK_MS } from '../../../shared/model/cloud-providers';
import { type ModelKey, PROVIDER_HELD_KEY } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import type { Spec } from '../../../shared/model/spec';
import { HOUR, MINUTE } from '../../../shared/text/quantities';
import { agentVersionHere } from '../../agents/version';
import { reached } from '../../engine/steps';
import { thisComputer } from '../../store/computer';
import { requireKey } from '../../store/keys';
import { ignore } from '../../system/async';
import type { SandboxVm } from './sandbox-vm';
import { asStarted, newNote } from './vm-state';

/** A creation whose answer was lost can still finish, so its note outlives the first listing that lacks it. */
const LATE_ARRIVAL_MS = HOUR;

export const makerOf = async (home: string): Promise<string> =>
  createHash('sha256')
    .update((await thisComputer(home)).id)
    .digest('hex')
    .slice(0, 8);

const digestOf = (key: string): string => createHash('sha256').update(key).digest('hex').slice(0, 16);

/** The note comes first, so that whatever a crash leaves at the provider is known to hold nothing, and is removed. */
function build(machine: SandboxVm, spec: Spec): Promise<void> {
  const { context, provider, files, host } = machine;
  const { id, agent, size, image } = spec;
  return machine.whileHeld(async () => {
    const [key, label] = [await requireKey(context.home, agent), { id, agent, maker: await makerOf(context.home) }];
    // The provider's proxy knows only the vendors' own APIs.
    const secrets = key.baseUrl === null ? provider.secrets : undefined;
    const note = { ...newNote({ ...label, size }, host.name, Date.now()), spec, mayHoldWork: false, reaches: [null] };
    await files.change(() => ({ ...note, heldKey: secrets ? digestOf(key.key) : null }));
    await secrets?.hold(label, key.key, false);
    reached('cloud', 'secret set');
    const vm = await provider.create({ ...label, size, image, lifeMs: SHORT_TASK_LIFE_MS + SLACK_MS });
    reached('cloud', 'VM created');
    await files.change((made) => made && asStarted(made, Date.now()));
    const { call } = await files.withVmLock(() => machine.connect({ ...vm, status: 'running' }, true), MINUTE);
    await call('provision', { agent, version: await agentVersionHere(agent) });
    await call('create', { spec });
  });
}

export function makeVm(machine: SandboxVm, spec: Spec): Promise<void> {
  return build(machine, spec).catch(async (error: unknown) => {
    await discardVm(machine).catch(ignore);
    throw error;
  });
}

/** What the warden is given for a key: a stand-in, where the provider holds the real one. */
export async function keyFor(machine: SandboxVm, key: ModelKey): Promise<ModelKey> {
  const note = await machine.note();
  if (note.heldKey === null || key.baseUrl !== null) return key;
  if (note.heldKey !== digestOf(key.key)) {
    await machine.provider.secrets?.hold(note, key.key, true);
    await machine.files.patch({ heldKey: digestOf(key.key) });
  }
  return { ...key, key: PROVIDER_HELD_KEY };
}

/** Removes the VM and the provider's secret for it. If that is cut short, the next listing finishes it. */
export async function discardVm(machine: SandboxVm, mayExist = true): Promise<void> {
  const { provider, files } = machine;
  const vm = mayExist ? await machine.find() : undefined;
  const note = vm ? await machine.noteOf(vm) : await files.read();
  if (!note) return;
  // One that is only missing from a listing may be back in the next, and must not be removed then.
  if (!note.isDiscarded && (mayExist || !note.mayHoldWork)) await files.patch({ isDiscarded: true });
  machine.forget();
  if (vm) await provider.remove(vm);
  // One that this computer didn't make may have a secret too.
  if (note.heldKey !== null || !note.spec) await provider.secrets?.forget(note);
  await machine.letGo();
  if (note.handle !== null || note.notedAt < Date.now() - LATE_ARRIVAL_MS) await files.forget();
  else if (note.heldKey !== null) await files.patch({ heldKey: null });
}

export function holdsSession(id: string): LidhopError {
  return new LidhopError('work_not_home', `${id} holds a session.`);
}
