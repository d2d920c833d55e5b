import { parentsOf } from '../model/repo-path';
import { diffTrees, MODE, sameEntry, type Tree, type TreeChange, type TreeEntry } from '../model/tree';

/**
 * `plain` applies the work only if the laptop is unchanged. The user picks another for a changed one; `branch` applies
 * nothing. `auto` is a merge that also keeps the agent's commits, and takes a step that ran on both sides once.
 */
export const STRATEGIES = ['plain', 'merge', 'theirs', 'branch', 'auto'] as const;
export type Strategy = (typeof STRATEGIES)[number];

export interface ReturnInput {
  /** The working tree as it was handed off, as it is on the laptop now, and as the sandbox left it. */
  base: Tree;
  local: Tree;
  remote: Tree;
  /** Local paths that never travelled. A return leaves them, and whatever is under them, alone. */
  stayedBehind: ReadonlySet<string>;
  /** HEAD, the branch or the index is not what was handed off. */
  gitStateChanged: boolean;
  strategy: Strategy;
}

export interface TextMerge {
  path: string;
  base?: TreeEntry;
  local: TreeEntry;
  remote: TreeEntry;
}

export interface ReturnPlan {
  apply: boolean;
  /** What the sandbox changed, whether or not it is applied. */
  work: TreeChange[];
  writes: TreeChange[];
  merges: TextMerge[];
  /** Changed on both sides in ways that no text merge can join. The laptop's version stays. */
  conflicts: string[];
  /** The sandbox changed a path that stayed behind. */
  withheld: string[];
}

const isFile = (entry: TreeEntry | undefined): entry is TreeEntry => entry !== undefined && entry.mode !== MODE.symlink;

export function planReturn({ base, local, remote, stayedBehind, gitStateChanged, strategy }: ReturnInput): ReturnPlan {
  const stayed = (path: string): boolean => [path, ...parentsOf(path)].some((name) => stayedBehind.has(name));
  const plan: ReturnPlan = { apply: true, work: [], writes: [], merges: [], conflicts: [], withheld: [] };

  for (const change of diffTrees(base, remote)) {
    const { path, from, to } = change;
    if (stayed(path)) {
      plan.withheld.push(path);
      continue;
    }
    plan.work.push(change);
    const here = local.get(path);
    if (sameEntry(here, to)) continue;
    if (sameEntry(here, from) || strategy === 'theirs') plan.writes.push({ path, from: here, to });
    else if (isFile(here) && isFile(to) && from?.mode !== MODE.symlink) {
      plan.merges.push({ path, base: from, local: here, remote: to });
    } else plan.conflicts.push(path);
  }

  const laptopChanged =
    gitStateChanged || diffTrees(base, local).some(({ path, to }) => !stayed(path) && !sameEntry(to, remote.get(path)));
  const pending = plan.writes.length + plan.merges.length + plan.conflicts.length;
  if ((strategy === 'branch' || (strategy === 'plain' && laptopChanged)) && pending > 0) {
    return { ...plan, apply: false, writes: [], merges: [], conflicts: [] };
  }
  return plan;
}

/** A sandbox that wiped its repo looks like any other change, so the user is asked first. */
export function deletesMostFiles(base: Tree, work: readonly TreeChange[]): boolean {
  const deleted = work.filter((change) => !change.to).length;
  const added = work.filter((change) => !change.from).length;
  return deleted === base.size ? deleted > 1 : deleted - added > Math.max(10, base.size / 2);
}
