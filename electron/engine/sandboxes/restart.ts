import type { WardenState } from '../../../shared/model/warden-state';
import type { SandboxHandle } from '../../hosts';
import { cacheState } from '../../store/cached-state';
import { isKept } from '../../store/fence';
import { requireKeys } from '../../store/keys';
import { readRecord } from '../../store/records';
import type { Engine } from '../engine';

/** Resumes an agent that a restart of its host cut off. Only the computer that handed it off gives it a key. */
export async function resumeIfCutOff(
  engine: Engine,
  { call }: SandboxHandle,
  state: WardenState,
): Promise<WardenState> {
  const { id } = state.spec;
  const record = state.cutOff && (await readRecord(engine.home, id));
  if (!record?.repo || record.phase !== 'away' || (await isKept(engine.home, id))) return state;
  return cacheState(engine.home, await call('resumeCutOff', { id, ...(await requireKeys(engine.home, state.spec)) }));
}
