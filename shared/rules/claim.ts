import { LidhopError } from '../model/errors';
import { MINUTE, parseDuration, SECOND } from '../text/quantities';
import type { Ownership, Renewal } from './ownership';

// The laptop's half of the ownership rules. A claim is saved before the message that it belongs to is sent.

export const DEFAULT_LEASE_MS = 3 * MINUTE;
const SHORTEST_LEASE_MS = 5 * SECOND;

export function parseLease(text: string): number {
  const leaseMs = parseDuration(text);
  if (leaseMs < SHORTEST_LEASE_MS) throw new LidhopError('usage', 'A lease is at least 5s.', 'The default is 3m.');
  return leaseMs;
}

/** A time on a clock that counts sleep, can't be set, and starts again at each boot. */
export interface Moment {
  boot: string;
  ms: number;
}

/** What the laptop knows of its right to act on a session. */
export interface Claim {
  /** The epoch that the next message to the warden will carry. */
  epoch: number;
  /** `free`: no sandbox can take the session. `held`: a sandbox may have taken it. A moment: none can before then. */
  fence: 'free' | 'held' | Moment;
}

/** Covers the two clocks' drift, the hook's coarse reading of its own, and the moment that a tool takes to start. */
const marginOf = (leaseMs: number): number => Math.max(1.5 * SECOND, leaseMs / 12);

const safeUntil = (sentAt: Moment, leaseMs: number): Moment => ({
  ...sentAt,
  ms: sentAt.ms + leaseMs - marginOf(leaseMs),
});

/** The lease that a renewal starts at the warden. Null if it disarms, or if only "go" is to move the session. */
const leaseOf = ({ arms, leaseMs }: Omit<Renewal, 'epoch'>): number | null => (arms ? leaseMs : null);

/** Whether the local agent may start a tool call. The fence's shell script applies the same rule. */
export function mayAct({ fence }: Claim, now: Moment): boolean {
  return typeof fence === 'string' ? fence === 'free' : fence.boot === now.boot && now.ms < fence.ms;
}

/** A renewal that gets no answer may still have arrived, so sending one can only tighten the fence. */
export function beforeRenewal(claim: Claim, renewal: Omit<Renewal, 'epoch'>, now: Moment): Claim {
  const leaseMs = leaseOf(renewal);
  const until = leaseMs === null ? null : safeUntil(now, leaseMs);
  return { epoch: claim.epoch + 1, fence: until && mayAct(claim, until) ? until : claim.fence };
}

export const beforeGo = ({ epoch }: Claim): Claim => ({ epoch: epoch + 1, fence: 'held' });

export interface RenewalAnswer {
  isAccepted: boolean;
  ownership: Ownership;
}

/** Only the acknowledgement of the very last message lifts the fence, and the lease counts from when that was sent. */
export function afterRenewal(claim: Claim, sent: Renewal, sentAt: Moment, answer: RenewalAnswer): Claim {
  const { owner, armed, epoch: wardenEpoch } = answer.ownership;
  const epoch = Math.max(claim.epoch, wardenEpoch);
  if (owner === 'sandbox') return { epoch, fence: 'held' };
  if (!answer.isAccepted || claim.epoch !== sent.epoch + 1) return { ...claim, epoch };
  const leaseMs = armed ? leaseOf(sent) : null;
  return { epoch, fence: leaseMs === null ? 'free' : safeUntil(sentAt, leaseMs) };
}
