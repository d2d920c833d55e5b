// What a use case does before and after it changes a sandbox.
import type { WardenState } from '../../../shared/model/warden-state';
import type { SandboxView } from '../../../shared/view/views';
import type { SandboxHandle } from '../../hosts';
import { cacheState } from '../../store/cached-state';
import type { Engine } from '../engine';
import { viewFor } from './view';
import { pullQuietly } from './watch';

/** For a command that is about to change the sandbox, and must not act on a stopped VM's last known state. */
export const freshState = ({ call, record }: SandboxHandle): Promise<WardenState> =>
  call('status', { id: record.id }, { mayWake: true });

export async function viewAfter(
  engine: Engine,
  sandbox: SandboxHandle,
  change: Promise<WardenState>,
): Promise<SandboxView> {
  const state = await cacheState(engine.home, await change);
  await pullQuietly(engine, sandbox, state);
  return viewFor(engine, sandbox.record, { state, seenAt: engine.clock.now() });
}
