import { isDeepStrictEqual } from 'node:util';
import type { RepoState } from '../../../shared/model/manifest';
import { type Checkpoint, readCheckpoint } from '../../checkpoint/checkpoint';
import { repoIn } from '../../checkpoint/move-head';
import type { Store } from '../../checkpoint/store';
import type { HistoryEntry, RepoStep } from '../../store/history-format';

export interface RepoReversal {
  steps: RepoStep[];
  /** The branches that a return switched to. Each goes back to where it was, or goes if the return made it. */
  branches: { path: string; branch: string; from: string; to: string | undefined }[];
  warnings: string[];
}

/** A worktree's branch may have been taken here, so only its commit tells whether it is as it was made. */
const isAsMade = (now: RepoState, made: RepoState): boolean =>
  now.head === made.head &&
  (made.worktreeOf !== undefined || (now.branch === made.branch && isDeepStrictEqual(now.refs, made.refs)));

/** Reverses --commits, and the making of nested repos and worktrees, wherever they are still as the entries left them. */
export async function reverseRepos(
  store: Store,
  entries: readonly HistoryEntry[],
  now: Checkpoint,
): Promise<RepoReversal> {
  const reversal: RepoReversal = { steps: [], branches: [], warnings: [] };
  const all = entries.flatMap(({ before, repos }) => repos.map((step) => ({ ...step, before })));
  for (const path of new Set(all.map((step) => step.path))) {
    const steps = all.filter((step) => step.path === path);
    const stateIn = async (id: string): Promise<RepoState | undefined> => repoIn(await readCheckpoint(store, id), path);
    const to = steps[0]?.before ?? '';
    const is = repoIn(now, path);
    const was = await stateIn(to);
    const made = await Promise.all(steps.map((step) => stateIn(step.to)));
    if (!is) {
      if (was) reversal.steps.push({ path, action: 'create', to });
    } else if (!was) {
      if (made.some((state) => state && isAsMade(is, state))) reversal.steps.push({ path, action: 'remove', to });
      else reversal.warnings.push(`The git history in ${path} has changed since the return, and was left there.`);
    } else if (is.head === was.head || made.some((state) => state?.head === is.head && state.branch === is.branch)) {
      reversal.steps.push({ path, action: 'move', to });
      for (const { branch, head } of made.filter((state) => state !== undefined))
        if (branch && head && branch !== was.branch)
          reversal.branches.push({ path, branch, from: head, to: was.refs[branch] });
    } else reversal.warnings.push(`HEAD${path && ` in ${path}`} has moved since the return, and was left where it is.`);
  }
  return reversal;
}
