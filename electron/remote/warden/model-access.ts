import { totalUsd } from '../../../shared/model/cost';
import { isOnPlan } from '../../../shared/model/payment';
import { isUp } from '../../../shared/model/warden-state';
import { allSessions, costSoFar, failureOf, statusOf } from '../../../shared/rules/warden/status';
import { carriesPlaceholderKey } from '../../models/credential';
import { describePassingFault, errorOfFault, type ModelFault } from '../../models/faults';
import { logIgnored } from '../../system/debug-log';
import { endAgent } from './agent';
import type { ModelAccess, SessionAccess } from './model-proxy';
import { Warden } from './warden';

const REFUSALS = { budget: 'the budget is spent.', deadline: 'the deadline has passed.' };

function onFault(warden: Warden, session: number, fault: ModelFault, retryAt: number | null): void {
  const run = warden.runOf(session);
  const { agent } = statusOf(warden, session);
  const key = warden.memory.keys[agent];
  if (!run || !key || run.forcedOutcome) return;
  const error = errorOfFault(fault, agent, key);
  warden.apply({
    type: 'modelCallFailed',
    session,
    fault: { isPassing: fault.kind === 'passing', reason: describePassingFault(fault), error },
    retryAt,
  });
  // Left alone, the agents retry these two for minutes. Any other may be about one request, which the agent can change.
  if (fault.kind === 'key_rejected' || fault.kind === 'no_credit')
    endAgent(warden, session, failureOf(error)).catch(logIgnored('end the agent after its key was refused'));
}

function sessionAccessOf(warden: Warden, session: number): SessionAccess {
  const { agent } = statusOf(warden, session);
  return {
    session,
    agent,
    platform: warden.memory.keys[agent]?.platform,
    intercept: (call) => warden.rehearsals.answer(session, call),
    admit() {
      const { limitReached, state, memory } = warden;
      if (limitReached) {
        warden.apply({ type: 'modelCallRefusedAtLimit', session });
        return REFUSALS[limitReached];
      }
      if (isOnPlan(state.spec)) return 'this sandbox runs on a plan, and has no key.';
      const hasSession = state.ownership.owner === 'sandbox' && isUp(state);
      return (hasSession ? memory.keys[agent] : undefined) ?? 'the session is not running here.';
    },
    onRequest: () => warden.apply({ type: 'modelAsked', session }),
    onAnswer: () => warden.apply({ type: 'modelAnswerBegan', session }),
    onWholeAnswer: () => warden.apply({ type: 'modelAnswerEnded', session }),
    onFault: (fault, retryAt) => onFault(warden, session, fault, retryAt),
    onForeignItems: () => warden.apply({ type: 'foreignItemsRemoved', session }),
  };
}

/** Joins the model proxy to the warden's state. */
export function modelAccessOf(warden: Warden): ModelAccess {
  const { clock } = warden;
  return {
    prices: warden.state.spec.prices,
    clock,
    connect: warden.environment.connectToModel,
    callerOf(headers) {
      const session = allSessions(warden).find((one) => carriesPlaceholderKey(headers, warden.placeholderKeyOf(one)));
      return session === undefined ? undefined : sessionAccessOf(warden, session);
    },
    budgetLeftUsd: () => (warden.state.spec.budgetUsd ?? Infinity) - totalUsd(costSoFar(warden.state, clock.now())),
    onCharge: (charge) => warden.apply({ type: 'tokensCharged', ...charge }),
  };
}
