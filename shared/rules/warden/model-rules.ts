// What the model proxy tells the warden about the agent's calls.
import { formatDuration } from '../../text/quantities';
import { announce, type Draft, type OfSession, updateMemory, updateRun, updateSession } from './draft';
import { recordOutage } from './retries';
import { currentRun, memoryOf, type ModelCallFault } from './status';

export const MODEL_RULES = {
  modelAsked(draft: Draft, { session }: OfSession): void {
    updateRun(draft, session, { hasAskedModel: true, hasEverAskedModel: true });
  },

  modelAnswerBegan(draft: Draft, { session }: OfSession): void {
    if (!currentRun(draft, session)) return;
    updateRun(draft, session, { hasModelAnswered: true, fault: undefined, wasRefusedAtLimit: false });
    updateSession(draft, session, { instruction: undefined, untold: undefined, retry: undefined });
  },

  modelAnswerEnded(draft: Draft, { session }: OfSession): void {
    const { outage } = memoryOf(draft, session);
    if (!outage) return;
    updateMemory(draft, session, { outage: undefined });
    announce(
      draft,
      `The model API answers again, after ${formatDuration(draft.now - outage.since)}.`,
      session,
      'outage',
    );
  },

  /** `retryAt` is when the proxy tries again. Null means that the agent has been given the fault. */
  modelCallFailed(draft: Draft, event: OfSession & { fault: ModelCallFault; retryAt: number | null }): void {
    const { session, fault, retryAt } = event;
    updateRun(draft, session, { fault });
    if (fault.isPassing) recordOutage(draft, session, fault.reason, retryAt ?? draft.now);
    else updateSession(draft, session, { retry: undefined });
  },

  /** The agent's turn may end with an error because of the refusal, but it has not failed. */
  modelCallRefusedAtLimit(draft: Draft, { session }: OfSession): void {
    updateRun(draft, session, { wasRefusedAtLimit: true });
  },

  tokensCharged({ state }: Draft, { usd, estimated }: { usd: number; estimated: boolean }): void {
    const { meter } = state;
    state.meter = { ...meter, tokensUsd: meter.tokensUsd + usd, estimated: meter.estimated || estimated };
  },

  foreignItemsRemoved(draft: Draft, { session }: OfSession): void {
    draft.state.hasForeignItems = true;
    announce(
      draft,
      'The session’s earlier reasoning is encrypted for another account, so the agent goes on without it.',
      session,
    );
  },
};
