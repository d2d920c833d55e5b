import { describeLeftovers } from '../../../shared/model/leftovers';
import { queuedInstructions } from '../../../shared/model/sessions';
import { describeChange } from '../../../shared/model/tree';
import { leftInSandbox } from '../../../shared/model/warden-state';
import { clip } from '../../../shared/text/plain-text';
import type { ReturnResult } from '../../../shared/view/return-views';
import { describeFolderSteps } from './folder-steps';
import { folderPaths } from './plan-folders';
import { type PlannedReturn, warningsOf } from './plan-return';
import { waysToResume } from './ways-to-resume';

/** What the user is told of a return. The caller adds what is known only once the work has been applied. */
export function resultOf(planned: PlannedReturn): ReturnResult {
  const { record, fetched, assessment } = planned;
  const { plan, folders } = assessment;
  const { root } = record.repo;
  const { state } = fetched;
  const left = leftInSandbox(state, fetched.checkpoint).filter(({ reason }) => reason !== 'changed');
  const warnings = warningsOf(planned);
  const goesOnThere = !fetched.needsRelease && state.ownership.owner === 'sandbox' && state.state !== 'lost';
  return {
    id: record.id,
    applied: plan.apply,
    branch: null,
    mergeCommand: plan.apply ? null : `lidhop back ${record.id} --merge`,
    ...waysToResume(planned.sessions, record.result),
    commits: assessment.moves.count,
    files: [
      ...assessment.changes.map(describeChange),
      ...describeFolderSteps(
        root,
        folders.map(({ path, work }) => ({ path, changes: work })),
      ),
    ],
    conflicts: [...plan.conflicts, ...folderPaths(root, folders, 'conflicts')],
    unmergeable: [],
    changedOnBothSides: [...plan.bothSides, ...folderPaths(root, folders, 'bothSides')],
    refs: [],
    warnings: [
      ...fetched.notices,
      ...warnings.map(({ text }) => text),
      ...assessment.notices,
      ...queuedInstructions(state).map(({ text }) => `The agent had not been given this yet: ${clip(text, 500)}`),
      ...describeLeftovers(
        record.id,
        left.filter(({ reason }) => reason !== 'not-saved'),
      ),
    ],
    summary: state.summary,
    worktrees: assessment.worktrees.map(({ path }) => path),
    home: plan.apply && left.length === 0 && !goesOnThere,
    leftInSandbox: left,
    ignoredInSandbox: state.state === 'lost' ? [] : (state.leftovers?.ignored ?? []),
    warningKeys: warnings.map(({ key }) => key),
  };
}
