import { hasCode, LidhopError } from '../../../shared/errors';
import { isEnvFile, runCodeOnLaptop } from '../../../shared/file-kinds';
import { listSome, plural } from '../../../shared/quantities';
import { foldName, isWithin } from '../../../shared/repo-path';
import { deletesMostFiles, planReturn, type ReturnPlan, type Strategy } from '../../../shared/return-plan';
import { diffTrees, MODE, type Tree } from '../../../shared/tree';
import { type Capture, capture, checkBytes } from '../../git/capture';
import { type Checkpoint, readTree } from '../../git/checkpoint';
import { filtersOf } from '../../git/filters';
import { branchesInOtherWorktrees, indexAt, repoIn } from '../../git/move-head';
import type { SideFile } from '../../git/side-files';
import { objectSizes, type Store } from '../../git/store';
import { uncommittedChanges } from '../../git/survey';
import { fileInspector } from '../../git/work-files';
import { mapLimited } from '../../system/async';
import type { Settings } from '../store/settings';

export interface Sides {
  root: string;
  store: Store;
  settings: Settings;
  base: Checkpoint;
  remote: Checkpoint;
  /** Another computer handed it off, so this clone never had the base's uncommitted work. */
  isForeign: boolean;
}

export interface Assessment {
  local: Capture;
  plan: ReturnPlan;
  stayedBehind: Set<string>;
  /** The repos whose HEAD and index follow the sandbox's, and those that the agent created. */
  movedRepos: string[];
  newRepos: string[];
  notices: string[];
  warnings: string[];
}

/** The laptop as it is now, leaving out what a handoff would and what this one did. */
export function captureLocal(
  { root, store, settings, base }: Omit<Sides, 'remote' | 'isForeign'>,
  sideFiles: SideFile[] = [],
  also: Iterable<string> = [],
): Promise<Capture> {
  const left = new Map(
    base.manifest.leftBehind.map(({ path, reason }) => [path, reason === 'committed-env' ? 'env' : reason]),
  );
  const named = new Set(also);
  return capture({
    root,
    store,
    limits: settings.limits,
    sideFiles,
    earlier: base,
    alsoTake: [...base.work.keys(), ...named],
    leave({ path, tracked, size }) {
      if (named.has(path)) return null;
      if (left.has(path) || base.work.has(path)) return left.get(path) ?? null;
      return isEnvFile(path) ? 'env' : !tracked && size > settings.untrackedFileBytes ? 'large' : null;
    },
  });
}

function gitStateChanged(base: Checkpoint, local: Checkpoint, path: string): boolean {
  const [was, is] = [repoIn(base, path), repoIn(local, path)];
  return (
    was?.head !== is?.head ||
    was?.branch !== is?.branch ||
    diffTrees(indexAt(base, path), indexAt(local, path)).length > 0
  );
}

/** A second computer starts from the commit, so that the first one's uncommitted work arrives as work too. */
async function foreignBase({ store, base }: Sides, local: Capture): Promise<Tree> {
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

/** With --commits: which repos can take the agent's HEAD, and why the others can't. */
async function planMoves(
  { base, remote, isForeign, settings }: Sides,
  local: Capture,
): Promise<{ movedRepos: string[]; notices: string[] }> {
  const [movedRepos, notices]: [string[], string[]] = [[], []];
  for (const repo of local.repos) {
    const { path, refs, operation, head } = repo.state;
    const [was, wanted] = [repoIn(base, path), repoIn(remote, path)];
    if (!was || !wanted?.head || (wanted.head === was.head && wanted.branch === was.branch)) continue;
    const { branch } = wanted;
    const committed = was.head
      ? diffTrees(
          await readTree(local.store, was.head),
          await readTree(local.store, wanted.head, settings.limits.files),
        )
      : [];
    const filters = await filtersOf(repo, [
      ...committed.filter(({ to }) => to).map((change) => change.path),
      ...diffTrees(indexAt(base, path), indexAt(remote, path)).map((change) => change.path.slice(2)),
    ]);
    const obstacle = [
      filters.size > 0 && `they hold ${listSome([...filters.keys()])} without your filter having run on it`,
      (isForeign
        ? head !== was.head || (await uncommittedChanges(local)).length > 0
        : gitStateChanged(base, local.checkpoint, path)) && 'HEAD or the index has changed here',
      (operation ?? wanted.operation) !== null && `a ${operation ?? wanted.operation ?? ''} is under way`,
      branch !== null &&
        (!/^refs\/heads\/(?!lidhop\/)/.test(branch) || (branch in refs && refs[branch] !== was.refs[branch])) &&
        `${branch} has changed here`,
      branch !== null &&
        (await branchesInOtherWorktrees(repo)).includes(branch) &&
        `${branch} is checked out in another worktree`,
    ].find(Boolean);
    if (obstacle)
      notices.push(`The agent’s commits${path && ` in ${path}`} are only kept under a ref, because ${obstacle}.`);
    else movedRepos.push(path);
  }
  return { movedRepos, notices };
}

async function checkSize({ store, settings, remote }: Sides, { work }: ReturnPlan): Promise<void> {
  const [files, pieces] = [
    work.flatMap(({ to }) => to?.oid ?? []),
    Array.from(remote.files.values(), ({ oid }) => oid),
  ];
  const sizes = await objectSizes(store, [...new Set([...files, ...pieces])]);
  const total = (oids: string[]): number => oids.reduce((sum, oid) => sum + (sizes.get(oid) ?? 0), 0);
  checkBytes(total(files), settings.limits, 'The sandbox’s work');
  checkBytes(total(pieces), settings.limits, 'The sandbox’s session');
}

function warningsFor(base: Tree, remote: Tree, { repos }: Capture, plan: ReturnPlan): string[] {
  const written = [...plan.writes.filter(({ to }) => to), ...plan.merges].map(({ path }) => path);
  const runnable = runCodeOnLaptop(written, (path) => remote.has(path), repos[0]?.config.get('core.hookspath'));
  const deleted = plan.work.filter(({ to }) => !to).length;
  return [
    runnable.length > 0 && `The sandbox changed files that can run code on this computer: ${listSome(runnable, 20)}.`,
    plan.apply &&
      deletesMostFiles(base, plan.work) &&
      `The sandbox deleted ${deleted} of the repo’s ${plural(base.size, 'file')}.`,
  ].filter((warning) => warning !== false);
}

/** Works out what a return would do. It changes nothing. */
export async function assess(
  sides: Sides,
  sessionFiles: SideFile[],
  strategy: Strategy,
  commits: boolean,
): Promise<Assessment> {
  const { root, base, remote, isForeign } = sides;
  // On a second computer nothing was ever handed off, so whatever it has at a private path stayed behind.
  const known = isForeign ? { ...base, work: new Map() } : base;
  const local = await captureLocal({ ...sides, base: known }, sessionFiles).catch((error: unknown) => {
    throw hasCode(error, 'too_large')
      ? new LidhopError('too_large', `The repo here can’t be saved for undo. ${(error as Error).message}`)
      : error;
  });
  const { work: localWork, manifest } = local.checkpoint;
  const baseWork = isForeign ? await foreignBase(sides, local) : base.work;

  // An ignored local file where the sandbox made one of its own never travelled either.
  const taken = new Set(Array.from(localWork.keys(), foldName));
  const arriving = [...remote.work.keys()].filter((path) => !baseWork.has(path) && !taken.has(foldName(path)));
  const occupants = await mapLimited(arriving, fileInspector(root));
  const occupied = arriving.filter((_, position) => occupants[position]?.isDirectory() === false);
  const stayedBehind = new Set(
    [...base.manifest.leftBehind, ...manifest.leftBehind].map(({ path }) => path).concat(occupied),
  );

  const hasMoved = isForeign
    ? manifest.repos[0].head !== base.manifest.repos[0].head
    : base.manifest.repos.some(({ path }) => gitStateChanged(base, local.checkpoint, path));
  const plan = planReturn({
    base: baseWork,
    local: localWork,
    remote: remote.work,
    stayedBehind,
    gitStateChanged: hasMoved,
    strategy,
  });
  await checkSize(sides, plan);

  const isUntouchedFolder = (folder: string): boolean =>
    ![...localWork.keys(), ...stayedBehind].some((path) => isWithin(folder, path));
  const created = remote.manifest.repos
    .map(({ path }) => path)
    .filter((path) => !repoIn(local.checkpoint, path) && (isForeign || !repoIn(base, path)));
  const gitFolders = await mapLimited(created, (path) => fileInspector(root)(`${path}/.git`));
  const newRepos = plan.apply
    ? created.filter((path, position) => !gitFolders[position] && isUntouchedFolder(path))
    : [];
  const moves = commits && plan.apply ? await planMoves(sides, local) : { movedRepos: [], notices: [] as string[] };
  const stuck = remote.manifest.leftBehind.map(({ path }) => path).filter((path) => !stayedBehind.has(path));
  if (stuck.length > 0)
    moves.notices.push(
      `These are not regular files, or have names that git can’t store, and stay in the sandbox: ${listSome(stuck)}.`,
    );
  return { local, plan, stayedBehind, newRepos, ...moves, warnings: warningsFor(baseWork, remote.work, local, plan) };
}
