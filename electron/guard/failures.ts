// What each kind of failure means for a repo's standby.
import { hasCode, LidhopError } from '../../shared/model/errors';
import { MINUTE, SECOND } from '../../shared/text/quantities';

export const FIRST_RETRY_MS = SECOND;
const SLOWEST_QUICK_RETRY_MS = 4 * SECOND;
const SLOWEST_RETRY_MS = MINUTE;
const PAID_RETRY_MS = 10 * MINUTE;
const SESSION_RETRY_MS = { momentary: SECOND / 2, local: 15 * SECOND, remote: 10 * MINUTE };

/** The failure ends by itself in a moment, so the user is not shown it. */
export const isMomentary = (error: unknown): boolean => hasCode(error, 'no_session', 'busy', 'warden_outdated');

/** The sandbox is not as the guard thought, so the standby has to be opened again. */
export const needsReopening = (error: unknown): boolean =>
  hasCode(error, 'wrong_state', 'stale_epoch', 'sandbox_lost', 'sandbox_failed', 'bad_checkpoint', 'time_ceiling');

/** The model API refused the key or could not be reached. Only a running standby can check that again. */
export const isKeyFailure = (error: unknown): boolean =>
  hasCode(error, 'key_rejected', 'no_credit', 'model_refused', 'model_unreachable', 'no_login', 'login_expired');

/** The laptop finds this failure by itself, so checking for it again starts no standby. */
export const isFoundLocally = (error: unknown): boolean =>
  hasCode(error, 'no_key', 'day_budget_spent', 'fence_missing', 'fence_skipped', 'rule_dropped');

/** The failure may be one session's own, or its agent's, so that the repo's other sessions could still be protected. */
export const isAboutSession = (error: unknown): error is LidhopError =>
  error instanceof LidhopError &&
  (isKeyFailure(error) ||
    hasCode(error, 'no_key', 'keychain_failed', 'fence_missing', 'fence_skipped', 'no_session', 'bad_settings') ||
    hasCode(error, 'agent_missing', 'agent_did_not_start', 'rehearsal_failed', 'too_large') ||
    hasCode(error, 'rule_dropped', 'rule_broken', 'login_unavailable'));

/** A failure that has been put down to one session. */
export class SessionFailure extends LidhopError {
  constructor(
    readonly sessionId: string,
    { code, message, hint }: LidhopError,
  ) {
    super(code, message, hint);
  }
}

/** For `catch`. Puts a failure down to a session, if it may be that session's and no other's is known to be. */
export const blame =
  (sessionId: string) =>
  (error: unknown): never => {
    throw isAboutSession(error) && !(error instanceof SessionFailure) ? new SessionFailure(sessionId, error) : error;
  };

/** Trying a session again in an armed standby could fail the others' takeover meanwhile, so that is done seldom. */
export function sessionRetryMs(failure: SessionFailure): number {
  if (isMomentary(failure)) return SESSION_RETRY_MS.momentary;
  return isFoundLocally(failure) ? SESSION_RETRY_MS.local : SESSION_RETRY_MS.remote;
}

export function retryDelayMs(error: unknown, earlierFailures: number): number {
  const slowestMs =
    isMomentary(error) || hasCode(error, 'host_unreachable') ? SLOWEST_QUICK_RETRY_MS : SLOWEST_RETRY_MS;
  return Math.min(FIRST_RETRY_MS * 2 ** earlierFailures, slowestMs);
}

/** How long a standby that was stopped after a failure stays stopped, unless the user changes something. */
export const restartDelayMs = (isPaid: boolean): number => (isPaid ? PAID_RETRY_MS : SLOWEST_RETRY_MS);
