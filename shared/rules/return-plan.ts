import { parentsOf } from '../model/repo-path';
import { diffTrees, MODE, sameEntry, type Tree, type TreeChange, type TreeEntry } from '../model/tree';

/**
 * `plain` applies the work only if the laptop is unchanged. The user picks another for a changed one; `branch` applies
 * nothing. `auto` is a merge that also keeps the agent's commits, and takes a step that ran on both sides once.
 */
export const STRATEGIES = ['plain', 'merge', 'theirs', 'branch', 'auto'] as const;
export type Strategy = (typeof STRATEGIES)[number];

/** The user's choice of one whole version of a file that both sides changed. */
export const SIDES = ['mine', 'theirs'] as const;
export type Side = (typeof SIDES)[number];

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
  pickFor?: (path: string) => Side | undefined;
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
  /** Changed on both sides, in different ways, whatever is done about that. */
  bothSides: string[];
  /** Of those, the ones for which the user chose the laptop's version. */
  kept: string[];
  /** The sandbox changed a path that stayed behind. */
  withheld: string[];
}

const isFile = (entry: TreeEntry | undefined): entry is TreeEntry => entry !== undefined && entry.mode !== MODE.symlink;

export function planReturn(input: ReturnInput): ReturnPlan {
  const { base, local, remote, stayedBehind, gitStateChanged, strategy, pickFor } = input;
  const stayed = (path: string): boolean => [path, ...parentsOf(path)].some((name) => stayedBehind.has(name));
  const plan: ReturnPlan = {
    apply: true,
    work: [],
    writes: [],
    merges: [],
    conflicts: [],
    bothSides: [],
    kept: [],
    withheld: [],
  };

  for (const change of diffTrees(base, remote)) {
    const { path, from, to } = change;
    if (stayed(path)) {
      plan.withheld.push(path);
      continue;
    }
    plan.work.push(change);
    const here = local.get(path);
    if (sameEntry(here, to)) continue;
    const isChangedHere = !sameEntry(here, from);
    if (isChangedHere) plan.bothSides.push(path);
    const side = isChangedHere && strategy !== 'theirs' ? pickFor?.(path) : 'theirs';
    if (side === 'theirs') plan.writes.push({ path, from: here, to });
    else if (side === 'mine') plan.kept.push(path);
    else if (isFile(here) && isFile(to) && from?.mode !== MODE.symlink) {
      plan.merges.push({ path, base: from, local: here, remote: to });
    } else plan.conflicts.push(path);
  }

  const laptopChanged =
    gitStateChanged || diffTrees(base, local).some(({ path, to }) => !stayed(path) && !sameEntry(to, remote.get(path)));
  const pending = plan.writes.length + plan.merges.length + plan.conflicts.length + plan.kept.length;
  if ((strategy === 'branch' || (strategy === 'plain' && laptopChanged)) && pending > 0) {
    return { ...plan, apply: false, writes: [], merges: [], conflicts: [], kept: [] };
  }
  return plan;
}

/** A sandbox that wiped its repo looks like any other change, so the user is asked first. */
export function deletesMostFiles(base: Tree, work: readonly TreeChange[]): boolean {
  const deleted = work.filter((change) => !change.to).length;
  const added = work.filter((change) => !change.from).length;
  return deleted === base.size ? deleted > 1 : deleted - added > Math.max(10, base.size / 2);
}
