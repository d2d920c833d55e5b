import { join } from 'node:path';
import * as z from 'zod';
import { costOf } from '../../shared/model/cost';
import { NO_TOKENS, totalTokens } from '../../shared/model/payment';
import { dayOf, type Spending, spendingSchema } from '../../shared/model/spending';
import { isUp, type WardenState } from '../../shared/model/warden-state';
import { withLock } from '../system/lock';
import { StoredFormat } from './stored-file';

const ledgerSchema = z.object({
  rows: z.array(spendingSchema),
  /** How much of each sandbox's present meter is in the rows. */
  counted: z.record(
    z.string(),
    z.object({
      startedAt: z.number(),
      computeUsd: z.number(),
      tokensUsd: z.number(),
      planTokens: z.number().optional(),
    }),
  ),
});
const format = new StoredFormat(ledgerSchema);
type Ledger = z.infer<typeof ledgerSchema>;

const fileOf = (home: string): string => join(home, 'costs.json');
const readLedger = async (home: string): Promise<Ledger> =>
  (await format.read(fileOf(home))) ?? { rows: [], counted: {} };

/** What was spent, by day, repo and host. It outlives the sandboxes. */
export const readSpending = async (home: string): Promise<Spending[]> => (await readLedger(home)).rows;

function withSpending({ rows, counted }: Ledger, host: string, state: WardenState): Ledger | undefined {
  const { spec, meter, updatedAt } = state;
  const cost = costOf(meter, spec.usdPerHour, updatedAt);
  const last = counted[spec.id];
  if (last && last.startedAt > meter.startedAt) return undefined;
  const earlier = last?.startedAt === meter.startedAt ? last : { computeUsd: 0, tokensUsd: 0, planTokens: 0 };
  const computeUsd = Math.max(0, cost.computeUsd - earlier.computeUsd);
  const tokensUsd = Math.max(0, cost.tokensUsd - earlier.tokensUsd);
  const planTokens = Math.max(0, totalTokens(state.planTokens ?? NO_TOKENS) - (earlier.planTokens ?? 0));
  if (computeUsd + tokensUsd + planTokens === 0) return undefined;
  const isStandby = spec.automatic && state.ownership.owner === 'laptop' && state.returnedTo === null;
  // What was spent while the laptop slept counts on the day of the sandbox's last work.
  const day = dayOf(isUp(state) ? updatedAt : (state.checkpointAt ?? updatedAt));
  const { repo, automatic } = spec;
  const row = rows.find(
    (old) => old.day === day && old.repo === repo && old.host === host && old.automatic === automatic,
  );
  const sum = {
    day,
    repo,
    host,
    automatic,
    computeUsd: computeUsd + (row?.computeUsd ?? 0),
    tokensUsd: tokensUsd + (row?.tokensUsd ?? 0),
    estimated: cost.estimated || (row?.estimated ?? false),
    standbyUsd: (isStandby ? computeUsd : 0) + (row?.standbyUsd ?? 0),
    planTokens: planTokens + (row?.planTokens ?? 0),
  };
  const total = {
    startedAt: meter.startedAt,
    computeUsd: earlier.computeUsd + computeUsd,
    tokensUsd: earlier.tokensUsd + tokensUsd,
    planTokens: (earlier.planTokens ?? 0) + planTokens,
  };
  return { rows: [...rows.filter((old) => old !== row), sum], counted: { ...counted, [spec.id]: total } };
}

/** Adds what a sandbox has spent since its last state. A state that comes twice, or out of order, adds nothing. */
export async function addSpending(home: string, host: string, state: WardenState): Promise<void> {
  if (!withSpending(await readLedger(home), host, state)) return;
  await withLock(fileOf(home), 'The costs are being written.', async () => {
    const ledger = withSpending(await readLedger(home), host, state);
    if (ledger) await format.write(fileOf(home), ledger);
  });
}
