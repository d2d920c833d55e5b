import { totalUsd } from '../../../shared/model/cost';
import { isUp } from '../../../shared/model/warden-state';
import { costSoFar, failureOf } from '../../../shared/rules/warden/status';
import { describePassingFault, errorOfFault, type ModelFault } from '../../models/faults';
import { logIgnored } from '../../system/debug-log';
import { endAgent } from './agent';
import type { ModelAccess } from './model-proxy';
import { Warden } from './warden';

const REFUSALS = { budget: 'the budget is spent.', deadline: 'the deadline has passed.' };

function onFault(warden: Warden, fault: ModelFault, retryAt: number | null): void {
  const { run, memory } = warden;
  if (!run || !memory.key || run.forcedOutcome) return;
  const error = errorOfFault(fault, warden.state.spec.agent, memory.key);
  warden.apply({
    type: 'modelCallFailed',
    fault: { isPassing: fault.kind === 'passing', reason: describePassingFault(fault), error },
    retryAt,
  });
  // Left alone, the agents retry these two for minutes. Any other may be about one request, which the agent can change.
  if (fault.kind === 'key_rejected' || fault.kind === 'no_credit')
    endAgent(warden, failureOf(error)).catch(logIgnored('end the agent after its key was refused'));
}

/** Joins the model proxy to the warden's state. */
export function modelAccessOf(warden: Warden): ModelAccess {
  const { clock } = warden;
  return {
    spec: warden.state.spec,
    placeholderKey: warden.placeholderKey,
    clock,
    connect: warden.environment.connectToModel,
    intercept: (body, response) => warden.rehearsals.answer(body, response),
    admit() {
      const { limitReached, state, memory } = warden;
      if (limitReached) {
        warden.apply({ type: 'modelCallRefusedAtLimit' });
        return REFUSALS[limitReached];
      }
      const hasSession = state.ownership.owner === 'sandbox' && isUp(state);
      return hasSession && memory.key ? memory.key : 'the session is not running here.';
    },
    budgetLeftUsd: () => (warden.state.spec.budgetUsd ?? Infinity) - totalUsd(costSoFar(warden.state, clock.now())),
    onRequest: () => warden.apply({ type: 'modelAsked' }),
    onAnswer: () => warden.apply({ type: 'modelAnswerBegan' }),
    onWholeAnswer: () => warden.apply({ type: 'modelAnswerEnded' }),
    onFault: (fault, retryAt) => onFault(warden, fault, retryAt),
    onForeignItems: () => warden.apply({ type: 'foreignItemsRemoved' }),
    onCharge: (charge) => warden.apply({ type: 'tokensCharged', ...charge }),
  };
}
