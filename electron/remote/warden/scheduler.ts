import { isUp } from '../../../shared/model/warden-state';
import { hasLeaseRunOut } from '../../../shared/rules/ownership';
import {
  dueSessions,
  hasBackgroundTasks,
  isAgentBusy,
  mayBeWoken,
  reasonToStop,
} from '../../../shared/rules/warden/status';
import { SECOND } from '../../../shared/text/quantities';
import type { Timer } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import { isWiped } from '../saved-state';
import { overdueSessions, returnOverdueChoices } from './answers';
import { serveDueSessions } from './auto-resume';
import { takeCheckpoint } from './checkpoints';
import { stop } from './lifecycle';
import { isShellInUse } from './shell';
import { takeOverIfSilent } from './standby';
import { stopProcesses } from './start-stop';
import { type LockedWarden, Warden } from './warden';

const TICK_MS = 250;
const HEARTBEAT_MS = 5 * SECOND;
/** A step is checkpointed soon after it ends, and a long command every so often. */
const CHECKPOINT_AFTER_STEP_MS = SECOND;
const CHECKPOINT_ANYWAY_MS = 30 * SECOND;
/** In a large repo, the gap after a checkpoint is this many times as long as the checkpoint took. */
const CHECKPOINT_GAP_FACTOR = 5;
/** Past a limit by this much, the sandbox is killed whatever is under way. */
const OVERDUE_MS = 90 * SECOND;

async function stopIfDue(warden: LockedWarden): Promise<void> {
  const reason = reasonToStop(warden, warden.clock.now());
  if (await isWiped(warden.paths, warden.state)) {
    await stopProcesses(warden);
    warden.apply({ type: 'filesLost' });
  } else if (reason && !(reason === 'idle' && (await isShellInUse(warden)))) await stop(warden, reason);
}

function areKeysOverdue(warden: Warden): boolean {
  return warden.memory.keysUntil > 0 && !isUp(warden.state) && !mayBeWoken(warden, warden.clock.now());
}

function forgetOverdueKeys(warden: LockedWarden): void {
  if (areKeysOverdue(warden)) warden.apply({ type: 'keysForgotten' });
}

/** Enforces the lease, deadline, budget and idle stop, gives agents their next work and takes checkpoints, with or without a laptop. */
export function startScheduler(warden: Warden): Timer {
  const { clock } = warden;
  let stoppingSince: number | undefined;
  let isServing = false;
  let isCheckpointing = false;
  let checkpointEndedAt = clock.now();
  let checkpointGapMs = CHECKPOINT_AFTER_STEP_MS;

  async function checkpointIfDue(): Promise<void> {
    const startedAt = clock.now();
    const waitedMs = startedAt - checkpointEndedAt;
    const mayChange = isAgentBusy(warden) || hasBackgroundTasks(warden) || warden.state.interactive;
    const isLongCommand = mayChange && waitedMs >= CHECKPOINT_ANYWAY_MS;
    const isDue = warden.memory.hasChangedSinceCheckpoint || isLongCommand;
    if (!isDue || isCheckpointing || waitedMs < checkpointGapMs) return;
    isCheckpointing = true;
    // The end of a turn takes a whole one.
    await takeCheckpoint(warden, { mayBeQuick: isAgentBusy(warden) });
    isCheckpointing = false;
    checkpointEndedAt = clock.now();
    checkpointGapMs = Math.max(CHECKPOINT_AFTER_STEP_MS, (checkpointEndedAt - startedAt) * CHECKPOINT_GAP_FACTOR);
  }

  async function serveSessions(): Promise<void> {
    isServing = true;
    try {
      await warden.withLock(async (locked) => {
        await returnOverdueChoices(locked);
        await serveDueSessions(locked);
      });
    } finally {
      isServing = false;
    }
  }

  /** Ticks overlap: one may wait for the lock while the later ones go on. */
  async function tick(): Promise<void> {
    warden.apply({ type: 'stillAlive' });
    if (warden.state.watched && clock.now() >= warden.memory.watchedUntil) warden.apply({ type: 'watchingLapsed' });
    if (!isServing && overdueSessions(warden).length + dueSessions(warden, clock.now()).length > 0)
      await serveSessions();
    if (!isUp(warden.state)) {
      if (areKeysOverdue(warden)) await warden.withLock(forgetOverdueKeys);
      return;
    }
    if (hasLeaseRunOut(warden.state.ownership, clock.monotonic())) {
      warden.rehearsals.cancel();
      await warden.withLock(takeOverIfSilent);
    }
    const areFilesGone = await isWiped(warden.paths, warden.state);
    if (stoppingSince !== undefined) {
      if (clock.now() - stoppingSince > OVERDUE_MS) await warden.sandbox?.kill();
    } else if (areFilesGone || reasonToStop(warden, clock.now())) {
      stoppingSince = clock.now();
      try {
        await warden.withLock(stopIfDue);
      } finally {
        stoppingSince = undefined;
      }
    } else if (warden.state.state !== 'paused') {
      if (clock.now() - warden.state.updatedAt > HEARTBEAT_MS) warden.apply({ type: 'heartbeat' });
      await checkpointIfDue();
    }
  }

  return clock.every(TICK_MS, () => {
    tick().catch(logIgnored('check the sandbox’s lease and limits'));
  });
}
