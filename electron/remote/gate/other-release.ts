// A running sandbox keeps the warden that started it, until this release needs its own.
import type { WardenState } from '../../../shared/model/warden-state';
import { ownProgram, sandboxPaths } from '../paths';
import { readSavedState } from '../saved-state';
import type { Wardens } from './wardens';

/** The saved state of a sandbox whose warden is running, and was started by another release. */
async function stateUnderOtherRelease(
  wardens: Wardens,
  hostFolder: string,
  id: string,
): Promise<WardenState | undefined> {
  const paths = sandboxPaths(hostFolder, id);
  const state = (await wardens.isRunning(id)) ? await readSavedState(paths) : undefined;
  return state?.program === ownProgram() ? undefined : state;
}

async function callInTurn(wardens: Wardens, id: string, methods: readonly string[]): Promise<void> {
  const warden = await wardens.connect(id);
  try {
    for (const method of methods) await warden.call(method, { id });
  } finally {
    warden.close();
  }
}

/** Ends a warden that another release started, unless it has a session or may take one over. */
export async function retireIfOtherRelease(wardens: Wardens, hostFolder: string, id: string): Promise<void> {
  const ownership = (await stateUnderOtherRelease(wardens, hostFolder, id))?.ownership;
  if (ownership?.owner === 'laptop' && !ownership.armed) await callInTurn(wardens, id, ['retire']);
}

/** Before a return: stops a sandbox whose warden's checkpoints miss worktrees, so that this release takes the last one. */
export async function stopIfCheckpointsAreOutdated(wardens: Wardens, hostFolder: string, id: string): Promise<void> {
  const state = await stateUnderOtherRelease(wardens, hostFolder, id);
  if (state?.ownership.owner === 'sandbox' && !state.leftovers) await callInTurn(wardens, id, ['stop', 'retire']);
}
