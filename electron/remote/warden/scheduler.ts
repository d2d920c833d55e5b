import { asLost, isUp, type StopReason } from '../../../shared/model/warden-state';
import { hasLeaseRunOut } from '../../../shared/rules/ownership';
import { MINUTE, SECOND } from '../../../shared/text/quantities';
import { ignore } from '../../system/async';
import { isWiped } from '../saved-state';
import { takeCheckpoint } from './checkpoints';
import { stop } from './lifecycle';
import { powerOff } from './power';
import { isResumeDue, resumeIfDue } from './resume';
import { noteAlive, takeOverIfSilent } from './standby';
import type { Warden } from './warden';

const TICK_MS = 250;
/** After a crash, running time is known up to the last of these. */
const HEARTBEAT_MS = 5 * SECOND;
/** A step is checkpointed soon after it ends, and a long command every so often. */
const CHECKPOINT_AFTER_STEP_MS = SECOND;
const CHECKPOINT_ANYWAY_MS = 30 * SECOND;
/** In a large repo, checkpoints wait this many times their own duration. */
const CHECKPOINT_REST_FACTOR = 5;
/** Longer than a set-up command may take. A standby this old was left by a handoff that died, or by an idle agent. */
const ABANDONED_STANDBY_MS = 30 * MINUTE;
/** Past a limit by this much, the sandbox is killed whatever is under way. */
const OVERDUE_MS = 90 * SECOND;

function reasonToStop(warden: Warden): StopReason | null {
  const { state, spec } = warden.state;
  if (state !== 'running' && state !== 'standby') return null;
  const isBusy = warden.isAgentBusy || warden.users > 0;
  const isIdle = !isBusy && Date.now() - warden.activeAt >= (state === 'standby' ? ABANDONED_STANDBY_MS : spec.idleMs);
  return warden.limitReached() ?? (isIdle ? 'idle' : null);
}

/** Enforces the lease, deadline, budget and idle stop, resumes the agent and takes checkpoints, with or without a laptop. */
export function startClock(warden: Warden): void {
  let stoppingSince: number | undefined;
  let checkpointEnded = Date.now();
  let checkpointRest = CHECKPOINT_AFTER_STEP_MS;

  const stopIfDue = async (): Promise<void> => {
    const reason = reasonToStop(warden);
    if (await isWiped(warden.paths, warden.state)) {
      await powerOff(warden);
      warden.record.update(asLost(warden.state));
    } else if (reason) await stop(warden, reason);
  };

  const checkpointIfDue = async (): Promise<void> => {
    const waited = Date.now() - checkpointEnded;
    const isDue = warden.changedSinceCheckpoint || (warden.run !== undefined && waited >= CHECKPOINT_ANYWAY_MS);
    if (!isDue || waited < checkpointRest) return;
    const began = Date.now();
    checkpointEnded = Infinity;
    await takeCheckpoint(warden);
    checkpointEnded = Date.now();
    checkpointRest = Math.max(CHECKPOINT_AFTER_STEP_MS, (checkpointEnded - began) * CHECKPOINT_REST_FACTOR);
  };

  const tick = async (): Promise<void> => {
    noteAlive(warden);
    if (!isUp(warden.state)) return;
    if (hasLeaseRunOut(warden.state.ownership, performance.now())) {
      warden.rehearsalModel?.cancel();
      await warden.steps.run(() => takeOverIfSilent(warden));
    }
    if (isResumeDue(warden)) await warden.steps.run(() => resumeIfDue(warden));
    const wiped = await isWiped(warden.paths, warden.state);
    if (stoppingSince !== undefined) {
      if (Date.now() - stoppingSince > OVERDUE_MS) await warden.box?.kill();
    } else if (wiped || reasonToStop(warden)) {
      stoppingSince = Date.now();
      await warden.steps.run(stopIfDue).finally(() => (stoppingSince = undefined));
    } else if (warden.state.state !== 'paused') {
      if (Date.now() - warden.state.updatedAt > HEARTBEAT_MS) warden.record.update({});
      await checkpointIfDue();
    }
  };
  setInterval(() => void tick().catch(ignore), TICK_MS);
}
