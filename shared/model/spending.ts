import * as z from 'zod';
import { DAY } from '../text/quantities';

/** What one repo's sandboxes on one host cost on one day. */
export const spendingSchema = z.object({
  day: z.string(),
  repo: z.string(),
  host: z.string(),
  automatic: z.boolean(),
  computeUsd: z.number(),
  tokensUsd: z.number(),
  estimated: z.boolean().optional(),
});
export type Spending = z.infer<typeof spendingSchema>;

/** The user's own calendar day, as 2027-01-04. */
export function dayOf(time: number): string {
  return new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

/** Up to and including today. */
export function lastDays(count: number, now: number): string[] {
  const noon = Date.parse(`${dayOf(now)}T12:00Z`);
  return Array.from({ length: count }, (_, position) =>
    new Date(noon - (count - 1 - position) * DAY).toISOString().slice(0, 10),
  );
}

export interface SpendingTotal {
  computeUsd: number;
  tokensUsd: number;
  estimated: boolean;
}

export function totalOf(rows: readonly Spending[]): SpendingTotal {
  return {
    computeUsd: rows.reduce((sum, row) => sum + row.computeUsd, 0),
    tokensUsd: rows.reduce((sum, row) => sum + row.tokensUsd, 0),
    estimated: rows.some((row) => row.estimated),
  };
}
