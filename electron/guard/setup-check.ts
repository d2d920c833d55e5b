import type { WardenState } from '../../shared/model/warden-state';
import { describeGap, rulesIn } from '../../shared/view/setup-text';
import type { Engine } from '../engine/engine';
import { isNewFolder, requireAgreedRules } from '../engine/handoff/agreement';
import type { SessionsToMove } from '../engine/handoff/contents';
import { describeFindings, noteFindings } from '../engine/handoff/findings';
import type { HandoffPlan } from '../engine/handoff/plan';
import { agreementOf, setupsOf } from '../engine/handoff/read-setups';

/**
 * After a standby's rehearsal: what it lacks of the agents' set-up, beyond what the user has seen. Fails if a rule doesn't
 * work there, unless the user has agreed to go without it.
 */
export async function checkSetup(
  engine: Engine,
  plan: HandoffPlan,
  state: WardenState,
  sessions: SessionsToMove,
): Promise<string[]> {
  const agreement = agreementOf(plan.setupScope);
  if (!agreement) return [];
  const found = await noteFindings(engine, plan, state, sessions);
  requireAgreedRules(found, agreement.droppedRules, 'rule_broken');
  const newFolders = setupsOf(sessions).flatMap(({ gaps }) => gaps.filter(isNewFolder));
  return [
    ...new Set(newFolders.map((gap) => describeGap({ ...gap, fix: 'To send it, run `lidhop auto on` again.' }))),
    ...describeFindings(state, sessions, { gaps: rulesIn(found), programs: [] }),
  ];
}
