import { hasCode, LidhopError } from '../../../shared/errors';
import { runCodeOnLaptop } from '../../../shared/file-kinds';
import { listSome, plural } from '../../../shared/quantities';
import { foldName, isWithin } from '../../../shared/repo-path';
import { deletesMostFiles, planReturn, type ReturnPlan, type Strategy } from '../../../shared/return-plan';
import { MODE, type Tree } from '../../../shared/tree';
import { type Capture, checkBytes } from '../../git/capture';
import { readTree } from '../../git/checkpoint';
import { repoIn } from '../../git/move-head';
import type { SideFile } from '../../git/side-files';
import { objectSizes } from '../../git/store';
import { uncommittedChanges } from '../../git/survey';
import { fileInspector } from '../../git/work-files';
import { mapLimited } from '../../system/async';
import { planMoves } from './commits';
import { captureLocal, gitStateChanged, type Sides } from './sides';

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
