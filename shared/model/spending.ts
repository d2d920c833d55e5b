import * as z from 'zod';
import { DAY } from '../text/quantities';
import { inCents } from './cost';

/** What one repo's sandboxes on one host cost on one day. */
export const spendingSchema = z.object({
  day: z.string(),
  repo: z.string(),
  host: z.string(),
  automatic: z.boolean(),
  computeUsd: z.number(),
  tokensUsd: z.number(),
  estimated: z.boolean().optional(),
  /** The part of `computeUsd` that went on standing by. */
  standbyUsd: z.number().optional(),
  /** Tokens on the user's plan, which have no price. */
  planTokens: z.number().optional(),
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

/** A row or a total as the Costs page shows it. `computeUsd` is without the standby's part. */
export interface CostParts extends SpendingTotal {
  standbyUsd: number;
  planTokens: number;
}

/** Rounds once, so that every way of grouping the rows adds up to the same total. */
export function roundedRows(rows: readonly Spending[]): (Spending & CostParts)[] {
  const cents = inCents(
    rows.flatMap(({ standbyUsd = 0, computeUsd, tokensUsd }) => [standbyUsd, computeUsd - standbyUsd, tokensUsd]),
  );
  return rows.map(({ estimated = false, planTokens = 0, ...row }, position) => {
    const [standbyUsd = 0, computeUsd = 0, tokensUsd = 0] = cents.slice(3 * position, 3 * position + 3);
    return { ...row, standbyUsd, computeUsd, tokensUsd, estimated, planTokens };
  });
}

export function sumOfParts(rows: readonly (Spending & CostParts)[]): CostParts & { totalUsd: number } {
  const sumOf = (part: 'standbyUsd' | 'planTokens'): number => rows.reduce((sum, row) => sum + row[part], 0);
  const total = { ...totalOf(rows), standbyUsd: sumOf('standbyUsd'), planTokens: sumOf('planTokens') };
  return { ...total, totalUsd: total.standbyUsd + total.computeUsd + total.tokensUsd };
}
