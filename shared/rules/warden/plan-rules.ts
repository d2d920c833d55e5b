// A sandbox on the user's plan. The warden sees none of its model calls, so it goes by what the agent reports.
import { AGENT_TITLES, type AgentName, planOf } from '../../model/agents';
import { LidhopError } from '../../model/errors';
import type { PlanFault } from '../../model/payment';
import { endOfWork } from '../../model/warden-state';
import { clip, plainLine } from '../../text/plain-text';
import { formatDuration, MINUTE, SECOND } from '../../text/quantities';
import { type Draft, updateRun, updateSession } from './draft';
import { recordOutage } from './retries';
import { statusOf } from './status';

/** The vendor's clock may be a little behind the host's. */
const AFTER_RESET_MS = 5 * SECOND;
/** For a limit whose end the vendor doesn't name, or that has outlasted it. */
const UNKNOWN_RESET_MS = 10 * MINUTE;

const quoted = (detail: string): string => `(${clip(plainLine(detail.trim().replace(/\.$/, '')), 300)})`;

export const loginExpired = (agent: AgentName, detail: string): LidhopError =>
  new LidhopError(
    'login_expired',
    `${AGENT_TITLES[agent]}’s login on the host has expired, or was ended ${quoted(detail)}.`,
    `Sign in again with \`lidhop login ${agent}\`.`,
  );

export const vendorUnreachable = (agent: AgentName, detail: string): LidhopError =>
  new LidhopError(
    'model_unreachable',
    `${AGENT_TITLES[agent]} gets no answer from its vendor ${quoted(detail)}.`,
    'Check that the host can reach the internet, then try again.',
  );

/** Turns the agent's report into the fault that the model proxy would have recorded for a key. */
export function recordPlanFault(
  draft: Draft,
  session: number,
  { kind, resetsAt = 0 }: PlanFault,
  detail: string,
): void {
  const { now } = draft;
  const { agent } = statusOf(draft, session);
  const record = (error: LidhopError, retryAt: number | null): void => {
    updateRun(draft, session, { fault: { isPassing: retryAt !== null, reason: error.message, error } });
    if (retryAt !== null) recordOutage(draft, session, error.message, retryAt);
  };
  if (kind === 'signed out') return record(loginExpired(agent, detail), null);
  if (kind === 'outage') return record(vendorUnreachable(agent, detail), now);

  const reached = `The limit of your ${planOf(agent).title} is reached`;
  if (resetsAt >= endOfWork(draft.state)) {
    const message = `${reached}. It is lifted in ${formatDuration(resetsAt - now)}, which is after the deadline.`;
    return record(new LidhopError('plan_limit', message), null);
  }
  record(
    new LidhopError('plan_limit', `${reached}.`),
    resetsAt > now ? resetsAt + AFTER_RESET_MS : now + UNKNOWN_RESET_MS,
  );
  const { retry } = statusOf(draft, session);
  updateSession(draft, session, { retry: retry && { ...retry, isPlanLimit: true } });
}
