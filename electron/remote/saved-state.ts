import { stat } from 'node:fs/promises';
import { setRunning } from '../../shared/model/cost';
import { LidhopError } from '../../shared/model/errors';
import { WARDEN_STATE_VERSION, type WardenState, wardenStateSchema } from '../../shared/model/warden-state';
import { isNewerThan } from '../../shared/rules/versions';
import { readText, unlessMissing } from '../system/files';
import { parseRow } from '../system/json-rows';
import type { SandboxPaths } from './paths';

export async function readSavedState(paths: SandboxPaths): Promise<WardenState> {
  const text = await readText(paths.state);
  if (text === undefined) throw new LidhopError('sandbox_lost', 'The sandbox is no longer on its host.');
  const value = parseRow(text);
  if (isNewerThan(WARDEN_STATE_VERSION, value))
    throw new LidhopError('newer_format', 'A newer Lidhop made this sandbox.');
  const parsed = wardenStateSchema.safeParse(value);
  if (!parsed.success)
    throw new LidhopError(
      'sandbox_failed',
      `${paths.state} is damaged.`,
      `The work is in ${paths.marker} on the host.`,
    );
  return parsed.data;
}

export async function isWiped(paths: SandboxPaths, state: WardenState): Promise<boolean> {
  // Without isolation the marker is a symlink, and what counts is the folder that it leads to.
  return state.base !== null && !(await unlessMissing(stat(paths.marker)));
}

/** With the meter read at `now`, so that the laptop needn't trust its own clock to agree with the host's. */
export function asOf(state: WardenState, now: number): WardenState {
  return { ...state, updatedAt: now, meter: setRunning(state.meter, state.meter.since !== null, now) };
}
