// What must be true on the laptop before a standby is armed.
import { totalUsd } from '../../shared/model/cost';
import { LidhopError } from '../../shared/model/errors';
import { dayOf, totalOf } from '../../shared/model/spending';
import { formatUsd } from '../../shared/text/quantities';
import { AGENT_DEFINITIONS } from '../agents/registry';
import { fenceCommands } from '../engine/auto/fence-script';
import { tryFence } from '../engine/auto/fence-trial';
import type { Engine } from '../engine/engine';
import type { SessionToMove } from '../engine/handoff/contents';
import { readSpending } from '../store/ledger';
import { readSettings } from '../store/settings';

export async function requireDayBudget({ home, clock }: Engine): Promise<void> {
  const { dailyBudget } = await readSettings(home);
  const today = dayOf(clock.now());
  const rows = (await readSpending(home)).filter(({ day, automatic }) => automatic && day === today);
  if (dailyBudget !== null && totalUsd(totalOf(rows)) >= dailyBudget)
    throw new LidhopError('day_budget_spent', `Automatic handoffs have spent today’s ${formatUsd(dailyBudget)}.`);
}

let hasFenceWorked = false;

/** Fails unless the session's agent runs the hook that would stop it after a takeover. */
export async function requireFence({ home }: Engine, { agent, place }: SessionToMove): Promise<void> {
  const gap = await AGENT_DEFINITIONS[agent].fenceGap(place, fenceCommands(home, agent));
  if (gap) throw new LidhopError('fence_missing', gap);
  if (!hasFenceWorked) await tryFence();
  hasFenceWorked = true;
}

/** An agent shows as working a moment before it has recorded its first prompt. */
export async function requireConversation({ agent, place }: SessionToMove): Promise<void> {
  if ((await AGENT_DEFINITIONS[agent].conversationFiles(place)).length === 0)
    throw new LidhopError('no_session', 'The session has no conversation yet.');
}
