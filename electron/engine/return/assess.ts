import { hasCode, LidhopError } from '../../../shared/model/errors';
import { foldName } from '../../../shared/model/repo-path';
import type { SideFile } from '../../../shared/model/side-file';
import { diffTrees, MODE, sameEntry, type Tree, type TreeChange } from '../../../shared/model/tree';
import type { StepsTaken } from '../../../shared/rules/repeated-steps';
import { planReturn, type ReturnPlan, type Strategy } from '../../../shared/rules/return-plan';
import { listSome } from '../../../shared/text/quantities';
import type { ReturnedWorktree } from '../../agents/session-import';
import { type Capture, checkBytes } from '../../checkpoint/capture';
import { readTree } from '../../checkpoint/checkpoint';
import { repoIn } from '../../checkpoint/move-head';
import { objectSizes } from '../../checkpoint/store';
import { whilePinned } from '../../checkpoint/store-size';
import { uncommittedChanges } from '../../checkpoint/survey';
import { entriesOnDisk, fileInspector } from '../../checkpoint/work-files';
import { mapLimited } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { type Moves, noMoves, planMoves } from './commits';
import { folderWarnings, repoWarnings } from './file-warnings';
import { joinRepeatedSteps } from './join-files';
import { findNewRepos, returnedWorktrees, withoutCheckouts } from './new-repos';
import { unfinishedOperations } from './operations';
import { type FolderPlan, folderNotices, planFolders, withNothingWritten } from './plan-folders';
import { captureLocal, gitStateChanged, type ReturnSides, type ReturnWarning } from './sides';

export interface Assessment {
  local: Capture;
  plan: ReturnPlan;
  /** What the agent changed, as the user is shown it. */
  changes: TreeChange[];
  folders: FolderPlan[];
  stayedBehind: Set<string>;
  moves: Moves;
  /** The repos that the agent created. */
  newRepos: string[];
  worktrees: ReturnedWorktree[];
  notices: string[];
  warnings: ReturnWarning[];
}

/** A second computer starts from the commit, so that the first one's uncommitted work arrives as work too. */
async function foreignBase({ store, base }: ReturnSides, local: Capture): Promise<Tree> {
  const { head } = base.manifest.repos[0];
  if (head === local.checkpoint.manifest.repos[0].head && (await uncommittedChanges(local)).length === 0)
    return local.checkpoint.work;
  const tree: Tree = new Map();
  for (const repo of base.manifest.repos.filter(({ path }) => repoIn(local.checkpoint, path))) {
    const committed = await readTree(store, repo.head);
    for (const [path, entry] of committed)
      if (entry.mode !== MODE.submodule) tree.set(repo.path ? `${repo.path}/${path}` : path, entry);
  }
  return tree;
}

async function checkSize({ store, settings, base, remote }: ReturnSides, { work }: ReturnPlan): Promise<void> {
  const files = [...work, ...diffTrees(base.folders, remote.folders)].flatMap(({ to }) => to?.oid ?? []);
  const pieces = Array.from(remote.files.values(), ({ oid }) => oid);
  const sizes = await objectSizes(store, [...new Set([...files, ...pieces])]);
  const total = (oids: string[]): number => oids.reduce((sum, oid) => sum + (sizes.get(oid) ?? 0), 0);
  checkBytes(total(files), settings.limits, 'The sandbox’s work');
  checkBytes(total(pieces), settings.limits, 'The sandbox’s session');
}

/** No checkpoint here holds the files that stayed behind, so they are compared on the disk. */
async function withoutIdentical({ store, root, remote }: ReturnSides, withheld: readonly string[]): Promise<string[]> {
  const here = await entriesOnDisk(store, root, withheld);
  return withheld.filter((path) => !here.has(path) || !sameEntry(here.get(path), remote.work.get(path)));
}

function worktreeNotices(
  { remote }: ReturnSides,
  worktrees: readonly ReturnedWorktree[],
  created: readonly string[],
): string[] {
  return worktrees
    .filter(({ path, branch }) => created.includes(path) && branch === null && repoIn(remote, path)?.branch)
    .map(({ path }) => `The worktree ${path} is on no branch here, because the name of its branch is in use.`);
}

/** The user who has gone to other work would not expect the agent's to be merged into that. */
function otherWorkWarnings({ base, remote }: ReturnSides, { checkpoint }: Capture): ReturnWarning[] {
  const [was] = base.manifest.repos;
  const [is] = checkpoint.manifest.repos;
  const [wanted] = remote.manifest.repos;
  const name = (branch: string | null): string => branch?.replace('refs/heads/', '') ?? 'no branch';
  if (is.operation !== null && is.operation !== was.operation)
    return [{ key: `during ${is.operation}`, text: `A ${is.operation} is under way here.` }];
  if (is.branch === was.branch || is.branch === wanted.branch) return [];
  const text = `The work began on ${name(was.branch)}, and the repo here is now on ${name(is.branch)}.`;
  return [{ key: `on branch ${name(is.branch)}`, text }];
}

/** Works out what a return would do. It changes nothing. */
export async function assess(
  sides: ReturnSides,
  sessionFiles: SideFile[],
  strategy: Strategy,
  commits: boolean,
): Promise<Assessment> {
  const { root, base, remote, isForeign, earlier, applied } = sides;
  // On a second computer nothing was ever handed off, so whatever it has at a private path stayed behind.
  const known = isForeign ? { ...base, work: new Map() } : base;
  const local = await captureLocal({ ...sides, base: known }, sessionFiles, earlier).catch((error: unknown) => {
    throw hasCode(error, 'too_large')
      ? new LidhopError('too_large', `The repo here can’t be saved for undo. ${(error as Error).message}`)
      : error;
  });
  const { work: localWork, manifest } = local.checkpoint;
  const handedOff = isForeign ? await foreignBase(sides, local) : base.work;
  // A second return of one handoff brings only what the first did not.
  const baseWork = applied?.work ?? handedOff;
  const agentRepos = await findNewRepos(sides, local);

  // An ignored local file where the sandbox made one of its own never travelled either.
  const taken = new Set(Array.from(localWork.keys(), foldName));
  const arriving = [...remote.work.keys()].filter((path) => !handedOff.has(path) && !taken.has(foldName(path)));
  const inspect = fileInspector(root);
  const occupants = await mapLimited(arriving, (path) =>
    inspect(path).catch(logIgnored('look at a file that the return would write')),
  );
  const occupied = arriving.filter((_, position) => occupants[position]?.isDirectory() === false);
  const stayedBehind = new Set(
    [...base.manifest.leftBehind, ...manifest.leftBehind].map(({ path }) => path).concat(occupied, agentRepos.taken),
  );

  const hasMoved = isForeign
    ? manifest.repos[0].head !== base.manifest.repos[0].head
    : base.manifest.repos.some(({ path }) => gitStateChanged(base, local.checkpoint, path));
  const planned = planReturn({
    base: baseWork,
    local: localWork,
    remote: remote.work,
    stayedBehind,
    gitStateChanged: hasMoved,
    strategy,
    pickFor: (path) => sides.picks?.get(path),
  });
  let steps: Promise<StepsTaken> | undefined;
  const readSteps =
    strategy === 'auto'
      ? () => (steps ??= sides.stepsIn?.(local) ?? Promise.resolve({ local: [], remote: [] }))
      : undefined;
  const plan = readSteps
    ? await whilePinned(local.store, () => joinRepeatedSteps(sides, local, planned, readSteps))
    : planned;
  plan.withheld = await withoutIdentical(sides, plan.withheld);
  await checkSize(sides, plan);
  // The extra folders go with the repo: they are changed only if its work is applied.
  const folderPlans = await planFolders(sides, strategy);
  if (strategy === 'branch' && folderPlans.length > 0) plan.apply = false;
  const folders = plan.apply ? folderPlans : withNothingWritten(folderPlans);

  const newRepos = plan.apply ? agentRepos.free : [];
  const changes = await withoutCheckouts(sides, plan.work, agentRepos.free);
  const worktrees = await returnedWorktrees(sides, local, agentRepos);
  const moves =
    (commits || readSteps) && plan.apply
      ? await whilePinned(
          local.store,
          () => planMoves(sides, local, readSteps),
          ({ target }) => target.id,
        )
      : noMoves(sides);
  const notices = [...moves.notices];
  const operations = unfinishedOperations(sides);
  if (plan.apply) plan.conflicts.push(...operations.unmerged);
  const special = remote.manifest.leftBehind.filter(
    ({ path, reason }) => reason === 'special-file' && !stayedBehind.has(path),
  );
  if (special.length > 0)
    notices.push(`These are not regular files, and stay in the sandbox: ${listSome(special.map(({ path }) => path))}.`);
  notices.push(...operations.notices, ...worktreeNotices(sides, worktrees, newRepos), ...folderNotices(sides, folders));
  const warnings = [
    ...repoWarnings(baseWork, remote.work, local, plan, changes),
    ...folders.flatMap((folder) => folderWarnings(sides, folder)),
  ];
  if (readSteps && plan.work.length > 0) warnings.push(...otherWorkWarnings(sides, local));
  return { local, plan, changes, folders, stayedBehind, moves, newRepos, worktrees, notices, warnings };
}
