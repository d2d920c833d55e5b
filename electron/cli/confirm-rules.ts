import type { SetupGap } from '../../shared/model/agent-setup';
import { plainLine } from '../../shared/text/plain-text';
import { describeDroppedRules, rulesIn } from '../../shared/view/setup-text';
import { requireYes } from './questions';
import { warn } from './terminal';

/** `requireYes` for the question "`action`?". If rules would be dropped, it names them, and the answer defaults to no. */
export async function requireYesToRules(
  action: string,
  gaps: readonly SetupGap[],
  yes: boolean | undefined,
): Promise<void> {
  const rules = rulesIn(gaps);
  if (rules.length === 0) return requireYes(`${action}?`, yes);
  warn(plainLine(`${describeDroppedRules(rules)}${yes ? ' --yes agrees to that.' : ''}`));
  await requireYes(`${action} without ${rules.length > 1 ? 'these rules' : 'this rule'}?`, yes, false);
}
