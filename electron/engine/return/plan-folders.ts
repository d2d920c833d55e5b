// What a return does with the agent's changes in the extra folders. It never writes conflict markers there: where the two
// sides can't be merged, the laptop's file stays, and the sandbox's is set aside in Lidhop's own folder.
import { join } from 'node:path';
import { foldName, isSafePath, treePathOf } from '../../../shared/model/repo-path';
import { diffTrees, sameEntry, type Tree } from '../../../shared/model/tree';
import { planReturn, type Strategy } from '../../../shared/rules/return-plan';
import { listSome } from '../../../shared/text/quantities';
import { applyChanges } from '../../checkpoint/apply';
import { extraFolderPaths, filesOfFolder } from '../../checkpoint/extra-folders';
import { mergeText } from '../../checkpoint/merge-text';
import { packBlobs } from '../../checkpoint/pack';
import { whilePinned } from '../../checkpoint/store-size';
import { entriesOnDisk } from '../../checkpoint/work-files';
import type { FolderStep } from '../../store/history-format';
import { makePrivateFolder } from '../../system/files';
import { canChangeFolder, inspectPaths, pathFromRepo, saveFolderFiles } from './folder-steps';
import type { ReturnSides } from './sides';

export interface FolderPlan {
  path: string;
  /** What the sandbox was given, or what the last return brought. */
  base: Tree;
  /** What the sandbox changed. */
  work: FolderStep['changes'];
  writes: FolderStep['changes'];
  /** Changed on both sides, in ways that don't merge. */
  conflicts: string[];
  bothSides: string[];
  /** The user chose their own version, or the laptop has a file there that never travelled, such as a .env. */
  withheld: string[];
  /** Why none of the work is written there, if none is. */
  refusal?: string;
}

/** The laptop's side of the paths that the sandbox changed. */
async function readLocal(
  { store, base, earlier }: ReturnSides,
  { path: folder, work }: FolderPlan,
): Promise<{ local: Tree; occupants: Tree; stayedBehind: Set<string> }> {
  const written = earlier.flatMap(({ folders = [] }) => folders.filter(({ path }) => path === folder));
  const travelled = [
    ...filesOfFolder(base, folder).keys(),
    ...written.flatMap(({ changes }) => changes.map(({ path }) => path)),
  ];
  // On a disk that ignores case, a renamed file is found under its new name already.
  const known = new Set(travelled.map(foldName));
  const paths = work.map(({ path }) => path);
  const others = await inspectPaths(
    folder,
    paths.filter((path) => !known.has(foldName(path))),
  );
  const { files, unsaved } = await saveFolderFiles(
    store,
    folder,
    paths.filter((path) => known.has(foldName(path))),
  );
  return {
    local: files,
    // These may be secrets, so they are compared on the disk and never stored.
    occupants: await entriesOnDisk(store, folder, [...others.taken.keys()]),
    stayedBehind: new Set([...others.taken.keys(), ...others.left.keys(), ...unsaved]),
  };
}

async function planWrites(sides: ReturnSides, plan: FolderPlan, strategy: Strategy): Promise<FolderPlan> {
  const { store } = sides;
  const theirs = filesOfFolder(sides.remote, plan.path);
  const { local, occupants, stayedBehind } = await readLocal(sides, plan);
  const { writes, merges, conflicts, withheld, bothSides, kept } = planReturn({
    base: plan.base,
    local,
    remote: theirs,
    stayedBehind,
    gitStateChanged: false,
    strategy: strategy === 'theirs' ? 'theirs' : 'merge',
    pickFor: (path) => sides.picks?.get(pathFromRepo(sides.root, plan.path, path)),
  });
  await whilePinned(store, async () => {
    const merged: string[] = [];
    for (const merge of merges) {
      const result = await mergeText(store, merge);
      if (!result?.clean) conflicts.push(merge.path);
      else if (!sameEntry(result.entry, merge.local)) {
        writes.push({ path: merge.path, from: merge.local, to: result.entry });
        merged.push(result.entry.oid);
      }
    }
    await packBlobs(store, merged);
  });
  const differs = (path: string): boolean => !occupants.has(path) || occupants.get(path)?.oid !== theirs.get(path)?.oid;
  return { ...plan, writes, conflicts, bothSides, withheld: [...withheld.filter(differs), ...kept] };
}

/** One plan for each extra folder that the sandbox changed. Nothing outside Lidhop's store is changed. */
export async function planFolders(sides: ReturnSides, strategy: Strategy): Promise<FolderPlan[]> {
  const { remote, applied, sentFolders } = sides;
  const plans: FolderPlan[] = [];
  // A folder that the sandbox doesn't list has not been emptied there.
  const listed = extraFolderPaths(sides.base).filter((path) => extraFolderPaths(remote).includes(path));
  for (const path of listed.filter((folder) => isSafePath(treePathOf(folder)))) {
    const base = filesOfFolder(applied ?? sides.base, path);
    const work = diffTrees(base, filesOfFolder(remote, path));
    if (work.length === 0) continue;
    const plan: FolderPlan = { path, base, work, writes: [], conflicts: [], bothSides: [], withheld: [] };
    if (!sentFolders.includes(path)) plans.push({ ...plan, refusal: 'this computer has no record of sending it' });
    else if (!(await canChangeFolder(path))) plans.push({ ...plan, refusal: 'it is gone, or can’t be written to' });
    else plans.push(await planWrites(sides, plan, strategy));
  }
  return plans;
}

export const withNothingWritten = (plans: readonly FolderPlan[]): FolderPlan[] =>
  plans.map((plan) => ({ ...plan, writes: [], conflicts: [], refusal: plan.refusal ?? 'the work is not applied yet' }));

export const folderPaths = (root: string, plans: readonly FolderPlan[], list: 'conflicts' | 'bothSides'): string[] =>
  plans.flatMap((plan) => plan[list].map((path) => pathFromRepo(root, plan.path, path)));

/** The sandbox's changes that the plan doesn't write. */
export function unwrittenWork({ path, work, conflicts, withheld, refusal }: FolderPlan): FolderStep {
  const unwritten = new Set([...conflicts, ...withheld]);
  return { path, changes: refusal ? work : work.filter((change) => unwritten.has(change.path)) };
}

const asideFolderOf = ({ asideFolder }: ReturnSides, folder: string): string =>
  join(asideFolder, 'folders', treePathOf(folder));

/** Writes the sandbox's version of each of these files into Lidhop's own folder. */
export async function setAside(sides: ReturnSides, steps: readonly FolderStep[]): Promise<void> {
  for (const { path: folder, changes } of steps) {
    const theirs = filesOfFolder(sides.remote, folder);
    const copies = changes.flatMap(({ path }) => (theirs.has(path) ? { path, to: theirs.get(path) } : []));
    if (copies.length === 0) continue;
    await makePrivateFolder(asideFolderOf(sides, folder));
    await applyChanges(sides.store, asideFolderOf(sides, folder), copies);
  }
}

export const namesOf = (changes: FolderStep['changes']): string =>
  listSome(changes.map(({ path, to }) => (to ? path : `${path} (deleted there)`)));

/** Names the files that stay as the laptop has them, and says where the sandbox's versions are. */
export function asideNotice(sides: ReturnSides, { path: folder, changes }: FolderStep, refusal?: string): string[] {
  if (changes.length === 0) return [];
  const names = namesOf(changes);
  const what = refusal
    ? `Nothing is changed in ${folder}, because ${refusal}. The sandbox changed ${names}.`
    : `In ${folder}, these stay as you have them, though the sandbox changed them too: ${names}.`;
  return [changes.some(({ to }) => to) ? `${what} Its versions go to ${asideFolderOf(sides, folder)}` : what];
}

export const folderNotices = (sides: ReturnSides, plans: readonly FolderPlan[]): string[] =>
  plans.flatMap((plan) => asideNotice(sides, unwrittenWork(plan), plan.refusal));
