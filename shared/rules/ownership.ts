import * as z from 'zod';
import { SECOND } from '../text/quantities';

// The warden's half of the ownership rules. The laptop's half is in claim.ts.

/** The warden's record of who owns the session. The laptop only ever holds a copy. */
export const ownershipSchema = z.object({
  epoch: z.number().int().nonnegative(),
  owner: z.enum(['laptop', 'sandbox']),
  /** Set while a standby is armed. `at` is on the warden's monotonic clock; with no lease, only "go" moves the session. */
  armed: z.object({ at: z.number(), leaseMs: z.number().nullable() }).optional(),
});
export type Ownership = z.infer<typeof ownershipSchema>;

export const INITIAL_OWNERSHIP: Ownership = { epoch: 0, owner: 'laptop' };

export const renewalSchema = z.object({ epoch: z.number().int(), arms: z.boolean(), leaseMs: z.number().nullable() });
export type Renewal = z.infer<typeof renewalSchema>;

/** A busy host stalls for moments. A stall shorter than this doesn't disarm a standby. */
const SHORTEST_FREEZE_MS = 15 * SECOND;

/** An accepted message raises the epoch past its own, so a late or repeated message does nothing. */
const isCurrent = (state: Ownership, epoch: number): boolean => state.owner === 'laptop' && epoch >= state.epoch;

export function go(state: Ownership, epoch: number): Ownership | null {
  return isCurrent(state, epoch) ? { epoch: epoch + 1, owner: 'sandbox' } : null;
}

export function renew(state: Ownership, { epoch, arms, leaseMs }: Renewal, now: number): Ownership | null {
  if (!isCurrent(state, epoch)) return null;
  return { epoch: epoch + 1, owner: 'laptop', ...(arms ? { armed: { at: now, leaseMs } } : {}) };
}

export function hasLeaseRunOut({ armed }: Ownership, now: number): boolean {
  return armed !== undefined && now - armed.at >= (armed.leaseMs ?? Infinity);
}

/** A warden that was frozen may have missed renewals that the laptop did send, so it disarms until the next one. */
export function afterStall(state: Ownership, stalledMs: number): Ownership {
  const { armed } = state;
  return armed && stalledMs > Math.max(SHORTEST_FREEZE_MS, armed.leaseMs ?? 0) ? release(state) : state;
}

export const afterRestart = (state: Ownership): Ownership => (state.armed ? release(state) : state);

/** Answers "who owns it?" for good: if the laptop does, no "go" that is still on its way can change that. */
export function settle(state: Ownership): Ownership {
  return state.owner === 'laptop' ? release(state) : state;
}

/** The sandbox's agent has ended, or never started, and the session is the laptop's. */
export function release(state: Ownership): Ownership {
  return { epoch: state.epoch + 1, owner: 'laptop' };
}
