// What the model proxy tells the warden about the agent's calls.
import { formatDuration } from '../../text/quantities';
import { announce, type Draft, updateRun } from './draft';
import { recordOutage } from './retries';
import { currentRun, INTERRUPTED, type ModelCallFault } from './status';

export const MODEL_RULES = {
  modelAsked(draft: Draft): void {
    updateRun(draft, { hasAskedModel: true });
  },

  modelAnswerBegan(draft: Draft): void {
    if (!currentRun(draft)) return;
    updateRun(draft, { hasModelAnswered: true, fault: undefined });
    draft.state.instruction = undefined;
    draft.state.retry = undefined;
  },

  modelAnswerEnded(draft: Draft): void {
    const { outage } = draft.memory;
    draft.memory.outage = undefined;
    if (outage) announce(draft, `The model API answers again, after ${formatDuration(draft.now - outage.since)}.`);
  },

  /** `retryAt` is when the proxy tries again. Null means that the agent has been given the fault. */
  modelCallFailed(draft: Draft, { fault, retryAt }: { fault: ModelCallFault; retryAt: number | null }): void {
    updateRun(draft, { fault });
    if (fault.isPassing) recordOutage(draft, fault.reason, retryAt ?? draft.now);
    else draft.state.retry = undefined;
  },

  /** The agent may exit with an error because of the refusal, but it has not failed. */
  modelCallRefusedAtLimit(draft: Draft): void {
    updateRun(draft, { forcedOutcome: currentRun(draft)?.forcedOutcome ?? INTERRUPTED });
  },

  tokensCharged({ state }: Draft, { usd, estimated }: { usd: number; estimated: boolean }): void {
    const { meter } = state;
    state.meter = { ...meter, tokensUsd: meter.tokensUsd + usd, estimated: meter.estimated || estimated };
  },

  foreignItemsRemoved(draft: Draft): void {
    draft.state.hasForeignItems = true;
    announce(
      draft,
      'The session’s earlier reasoning is encrypted for another account, so the agent goes on without it.',
    );
  },
};
