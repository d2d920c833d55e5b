import { totalUsd } from '../../../shared/model/cost';
import { isUp } from '../../../shared/model/warden-state';
import { describePassingFault, errorOfFault, type ModelFault } from '../../models/faults';
import { baseUrlOf } from '../../models/request';
import { systemClock } from '../../system/clock';
import { endAgent, failureOf } from './agent';
import type { ModelAccess } from './model-proxy';
import { clearRetry, endOutage, noteOutage } from './retry';
import type { Warden } from './warden';

const REFUSALS = { budget: 'the budget is spent.', deadline: 'the deadline has passed.' };

function onFault(warden: Warden, fault: ModelFault, retryAt: number | null): void {
  const { run, key } = warden;
  if (!run || !key || run.verdict) return;
  const { agent } = warden.state.spec;
  const [reason, error] = [describePassingFault(fault), errorOfFault(fault, agent, baseUrlOf(agent, key))];
  run.fault = { kind: fault.kind, reason, error };
  if (fault.kind === 'passing') noteOutage(warden, reason, retryAt ?? Date.now());
  else clearRetry(warden);
  // Left alone, the agents retry these for minutes. Any other may be about one request, which the agent can change.
  if (fault.kind === 'key_rejected' || fault.kind === 'no_credit') void endAgent(warden, failureOf(error));
  run.answered.resolve();
}

/** Joins the model proxy to the warden's state. */
export function modelAccessOf(warden: Warden): ModelAccess {
  const { record } = warden;
  return {
    spec: warden.state.spec,
    placeholderKey: warden.placeholderKey,
    clock: systemClock,
    intercept(body, response) {
      warden.rehearsalModel?.answer(body, response);
      return warden.rehearsalModel !== undefined;
    },
    admit() {
      const limit = warden.limitReached();
      if (limit && warden.run) warden.run.verdict ??= { agentState: 'interrupted', detail: null };
      if (limit) return REFUSALS[limit];
      const { ownership, state } = warden.state;
      return (ownership.owner === 'sandbox' && isUp({ state }) && warden.key) || 'the session is not running here.';
    },
    budgetLeftUsd: () => (record.state.spec.budgetUsd ?? Infinity) - totalUsd(record.cost),
    onRequest() {
      if (warden.run) warden.run.hasAsked = true;
      warden.run?.askedModel.resolve();
    },
    onAnswer() {
      const { run } = warden;
      if (!run) return;
      [run.hasWorked, run.fault] = [true, undefined];
      if (record.state.instruction !== undefined) record.update({ instruction: undefined });
      clearRetry(warden);
      run.beganWork.resolve();
      run.answered.resolve();
    },
    onWholeAnswer: () => endOutage(warden),
    onFault: (fault, retryAt) => onFault(warden, fault, retryAt),
    onForeignItems() {
      record.update({ hasForeignItems: true });
      warden.note('The session’s earlier reasoning is encrypted for another account, so the agent goes on without it.');
    },
    onCharge({ usd, estimated }) {
      const { meter } = record.state;
      record.update({ meter: { ...meter, tokensUsd: meter.tokensUsd + usd, estimated: meter.estimated || estimated } });
    },
  };
}
