import * as z from 'zod';
import { formatUsd, HOUR } from '../text/quantities';

/** US dollars per million tokens. */
export const priceSchema = z.strictObject({
  input: z.number().positive(),
  output: z.number().positive(),
  cacheRead: z.number().nonnegative().optional(),
  cacheWrite: z.number().nonnegative().optional(),
});
export type Price = z.infer<typeof priceSchema>;

export const meterSchema = z.object({
  /** When this handoff's spending began, which tells it from the sandbox's earlier ones. */
  startedAt: z.number(),
  /** Running time up to `since`. */
  runningMs: z.number(),
  /** When the current stretch of running began; null while paused or stopped. */
  since: z.number().nullable(),
  /** What the sandboxes that this one was recovered from cost to run. */
  earlierComputeUsd: z.number(),
  tokensUsd: z.number(),
  estimated: z.boolean(),
});
export type Meter = z.infer<typeof meterSchema>;

export const NEW_METER: Meter = {
  startedAt: 0,
  runningMs: 0,
  since: null,
  earlierComputeUsd: 0,
  tokensUsd: 0,
  estimated: false,
};

export interface Cost {
  computeUsd: number;
  tokensUsd: number;
  /** Some tokens were charged at another model’s price, or counted from the size of their request. */
  estimated: boolean;
}

function runningMs(meter: Meter, now: number): number {
  return meter.runningMs + (meter.since === null ? 0 : Math.max(0, now - meter.since));
}

export function setRunning(meter: Meter, running: boolean, now: number): Meter {
  return { ...meter, runningMs: runningMs(meter, now), since: running ? now : null };
}

const toMicrodollars = (usd: number): number => Math.round(usd * 1e6) / 1e6;

export function costOf(meter: Meter, usdPerHour: number, now: number): Cost {
  return {
    computeUsd: toMicrodollars(meter.earlierComputeUsd + (runningMs(meter, now) / HOUR) * usdPerHour),
    tokensUsd: toMicrodollars(meter.tokensUsd),
    estimated: meter.estimated,
  };
}

/** A meter for a fresh sandbox that goes on with the same handoff, and so with the same budget. */
export function meterAfter({ computeUsd, tokensUsd, estimated }: Cost, startedAt: number): Meter {
  return { ...NEW_METER, startedAt, earlierComputeUsd: computeUsd, tokensUsd, estimated };
}

export function totalUsd(cost: Omit<Cost, 'estimated'>): number {
  return cost.computeUsd + cost.tokensUsd;
}

/** Rounds amounts to whole cents so that they still add up to their rounded total. None moves by a cent or more. */
export function inCents(amounts: readonly number[]): number[] {
  const centsUpTo = (sum: number): number => Math.round(Number(sum.toFixed(2)) * 100);
  let sum = 0;
  return amounts.map((usd) => {
    const before = centsUpTo(sum);
    sum += usd;
    return (centsUpTo(sum) - before) / 100;
  });
}

/** The parts as they are shown beside their total. One that is too small to get a cent still shows that it is there. */
export function shownParts(cost: Cost): Cost {
  const [computeUsd = 0, tokensUsd = 0] = inCents([cost.computeUsd, cost.tokensUsd]);
  const orTrace = (rounded: number, exact: number): number => rounded || Math.min(exact, 0.001);
  return { ...cost, computeUsd: orTrace(computeUsd, cost.computeUsd), tokensUsd: orTrace(tokensUsd, cost.tokensUsd) };
}

/** An estimate is marked with a tilde wherever it is shown. */
export const formatEstimate = (usd: number, isEstimate: boolean): string => `${isEstimate ? '~' : ''}${formatUsd(usd)}`;

export const formatCost = (cost: Cost): string => formatEstimate(totalUsd(cost), cost.estimated);

export function isOverBudget(cost: Cost, budgetUsd: number | null): boolean {
  return budgetUsd !== null && totalUsd(cost) >= budgetUsd;
}
