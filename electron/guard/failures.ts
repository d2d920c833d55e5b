// What each kind of failure means for a repo's standby.
import { hasCode } from '../../shared/model/errors';
import { MINUTE, SECOND } from '../../shared/text/quantities';

export const FIRST_RETRY_MS = SECOND;
const SLOWEST_QUICK_RETRY_MS = 4 * SECOND;
const SLOWEST_RETRY_MS = MINUTE;
const PAID_RETRY_MS = 10 * MINUTE;

/** The failure ends by itself in a moment, so the user is not shown it. */
export const isMomentary = (error: unknown): boolean => hasCode(error, 'no_session', 'busy', 'warden_outdated');

/** The sandbox is not as the guard thought, so the standby has to be opened again. */
export const needsReopening = (error: unknown): boolean =>
  hasCode(error, 'wrong_state', 'stale_epoch', 'sandbox_lost', 'sandbox_failed', 'bad_checkpoint', 'time_ceiling');

/** The model API refused the key or could not be reached. Only a running standby can check that again. */
export const isKeyFailure = (error: unknown): boolean =>
  hasCode(error, 'key_rejected', 'no_credit', 'model_refused', 'model_unreachable');

/** The laptop finds this failure by itself, so checking for it again starts no standby. */
export const isFoundLocally = (error: unknown): boolean =>
  hasCode(error, 'no_key', 'day_budget_spent', 'fence_missing', 'fence_skipped');

export function retryDelayMs(error: unknown, earlierFailures: number): number {
  const slowestMs =
    isMomentary(error) || hasCode(error, 'host_unreachable') ? SLOWEST_QUICK_RETRY_MS : SLOWEST_RETRY_MS;
  return Math.min(FIRST_RETRY_MS * 2 ** earlierFailures, slowestMs);
}

/** How long a standby that was stopped after a failure stays stopped, unless the user changes something. */
export const restartDelayMs = (isPaid: boolean): number => (isPaid ? PAID_RETRY_MS : SLOWEST_RETRY_MS);
