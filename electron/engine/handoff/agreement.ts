// Keeps a handoff that nobody is asked about within what the user once saw of the agents' set-up, and agreed to.
import type { SetupGap } from '../../../shared/model/agent-setup';
import { LidhopError } from '../../../shared/model/errors';
import type { SetupAgreement } from '../../../shared/model/setup-agreement';
import { describeDroppedRules, rulesBeyond } from '../../../shared/view/setup-text';
import type { AgentSetup } from '../../agents/setup';
import { relativeInside } from '../../system/files';

const NEW_FOLDER = 'it was added after you agreed to what moves';

export const isNewFolder = ({ reason }: SetupGap): boolean => reason === NEW_FOLDER;

/** `rule_dropped` is known on the laptop, and `rule_broken` only from a sandbox. */
export function requireAgreedRules(
  gaps: readonly SetupGap[],
  droppedRules: readonly string[],
  code: 'rule_dropped' | 'rule_broken',
): void {
  const rules = rulesBeyond(gaps, droppedRules);
  if (rules.length > 0) throw new LidhopError(code, describeDroppedRules(rules));
}

/** Leaves behind each extra folder that the user has not seen. Fails if a rule would newly be dropped. */
export function withinAgreement(setup: AgentSetup, agreement: SetupAgreement): AgentSetup {
  requireAgreedRules(setup.gaps, agreement.droppedRules, 'rule_dropped');
  const isAgreed = (folder: string): boolean =>
    agreement.extraFolders.some((agreed) => relativeInside(agreed, folder) !== null);
  const unseen = setup.extraFolders.filter((folder) => !isAgreed(folder));
  return {
    ...setup,
    extraFolders: setup.extraFolders.filter(isAgreed),
    carried: setup.carried.filter(({ kind, name }) => kind !== 'folder' || !unseen.includes(name)),
    gaps: [
      ...setup.gaps,
      ...unseen.map((name): SetupGap => ({ kind: 'folder', name, reason: NEW_FOLDER, isRule: false })),
    ],
  };
}

/**
 * One consent covers a repo's worktrees and sessions, and a preview shows only some of them. So the rules and folders
 * that the user agreed to earlier stay agreed to.
 */
export const addedTo = (earlier: SetupAgreement | undefined, now: SetupAgreement): SetupAgreement => ({
  ...now,
  droppedRules: [...new Set([...(earlier?.droppedRules ?? []), ...now.droppedRules])],
  extraFolders: [...new Set([...(earlier?.extraFolders ?? []), ...now.extraFolders])],
});
