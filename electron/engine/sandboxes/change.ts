// What a use case does before and after it changes a sandbox.
import type { WardenState } from '../../../shared/model/warden-state';
import type { SandboxView } from '../../../shared/view/views';
import { freshState as stateOver } from '../../client/link';
import type { SandboxHandle } from '../../hosts';
import { cacheState } from '../../store/cached-state';
import type { Engine } from '../engine';
import { viewFor } from './view';
import { pullQuietly } from './watch';

export const freshState = ({ call, record }: SandboxHandle): Promise<WardenState> => stateOver({ call, id: record.id });

export async function viewAfter(
  engine: Engine,
  sandbox: SandboxHandle,
  change: Promise<WardenState>,
): Promise<SandboxView> {
  const state = await cacheState(engine.home, await change);
  await pullQuietly(engine, sandbox, state);
  return viewFor(engine, sandbox.record, { state, seenAt: engine.clock.now() });
}
