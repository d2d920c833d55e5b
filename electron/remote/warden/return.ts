import { LidhopError } from '../../../shared/model/errors';
import type { Spec } from '../../../shared/model/spec';
import { isUp, latestCheckpoint } from '../../../shared/model/warden-state';
import { allSessions, currentRuns, statusOf, takesCheckpoints } from '../../../shared/rules/warden/status';
import { finishWork, stop } from './lifecycle';
import { requireNotLost } from './preconditions';
import { startProcesses, stopProcesses } from './start-stop';
import type { LockedWarden } from './warden';

/** Ends the agents and takes the last checkpoint, for a return. */
export async function prepareReturn(warden: LockedWarden): Promise<void> {
  await requireNotLost(warden);
  if (!takesCheckpoints(warden.state)) return;
  warden.apply({ type: 'cutOffCleared' });
  warden.apply({ type: 'patienceEnded' });
  const wasOff = !warden.sandbox && !isUp(warden.state);
  // A clean stop took a checkpoint already. After a crash or a reboot, the files may be newer than the last one.
  // The first release's checkpoints name no leftovers, and miss worktrees.
  const { stopReason, checkpointError, leftovers } = warden.state;
  if (wasOff && stopReason !== null && checkpointError === null && leftovers?.work.length === 0) return;
  await startProcesses(warden);
  const sessions = allSessions(warden).filter((session) => statusOf(warden, session).agentState === 'working');
  await finishWork(warden);
  warden.apply({ type: 'endedForReturn', sessions });
  // The agent may have asked its question as it was being ended.
  warden.apply({ type: 'patienceEnded' });
  if (wasOff) await stopProcesses(warden);
}

/** The laptop holds `checkpoint` safely. With `keep`, the sandbox stays up. */
export async function releaseSession(
  warden: LockedWarden,
  computer: Spec['computer'],
  checkpoint: string,
  keep: boolean,
): Promise<void> {
  if (warden.state.ownership.owner === 'sandbox') {
    if (currentRuns(warden).length > 0 || latestCheckpoint(warden.state) !== checkpoint) {
      throw new LidhopError(
        'stale_epoch',
        'The sandbox has done more work since it was fetched.',
        'Run `lidhop back` again.',
      );
    }
    warden.apply({ type: 'sessionReleased', computer });
    await warden.store.save();
  }
  warden.apply({ type: 'keysForgotten' });
  if (!keep) await stop(warden, 'returned');
  // Checkpoints begin again with this event. Any earlier, the stop would take one more of the same files.
  warden.apply({ type: 'returnFinished', checkpoint, keep });
}
