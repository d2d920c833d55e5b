import * as z from 'zod';

/** The warden's record of who owns the session. The laptop only ever holds a copy. */
export const ownershipSchema = z.object({
  epoch: z.number().int().nonnegative(),
  owner: z.enum(['laptop', 'sandbox']),
});
export type Ownership = z.infer<typeof ownershipSchema>;

export const INITIAL_OWNERSHIP: Ownership = { epoch: 0, owner: 'laptop' };

/** "Go" counts only in the epoch that it was sent in, so a late or repeated one does nothing. */
export function go(state: Ownership, epoch: number): Ownership | null {
  return state.owner === 'laptop' && state.epoch === epoch ? { epoch: epoch + 1, owner: 'sandbox' } : null;
}

/** Answers "who owns it?" for good: if the laptop does, no "go" that is still on its way can change that. */
export function settle(state: Ownership): Ownership {
  return state.owner === 'laptop' ? release(state) : state;
}

/** The sandbox's agent has ended, or never started, and the session is the laptop's. */
export function release(state: Ownership): Ownership {
  return { epoch: state.epoch + 1, owner: 'laptop' };
}
