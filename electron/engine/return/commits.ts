import { hasNoHistory, type RepoState } from '../../../shared/model/manifest';
import { diffTrees, type Tree } from '../../../shared/model/tree';
import type { StepsTaken } from '../../../shared/rules/repeated-steps';
import { listSome } from '../../../shared/text/quantities';
import type { Capture } from '../../checkpoint/capture';
import { type Checkpoint, readTree, writeCheckpoint } from '../../checkpoint/checkpoint';
import { filtersOf } from '../../checkpoint/filters';
import { git } from '../../checkpoint/git/command';
import { branchesInOtherWorktrees, indexAt, repoIn } from '../../checkpoint/move-head';
import { withShallowFile } from '../../checkpoint/pack-objects';
import type { RepoReading } from '../../checkpoint/read-repo';
import { blobId, type Store } from '../../checkpoint/store';
import { uncommittedChanges } from '../../checkpoint/survey';
import { joinedHead, joinedIndex, type RepoVersions } from './join-commits';
import { gitStateChanged, type ReturnSides } from './sides';

export interface Moves {
  /** The repos that get the HEAD and index that they have in `target`. */
  movedRepos: string[];
  /** The sandbox's checkpoint, or a copy of it in which what changed here is joined in. */
  target: Checkpoint;
  /** How many commits the sandbox made in those repos. */
  count: number;
  notices: string[];
}

export const noMoves = ({ remote }: ReturnSides): Moves => ({ movedRepos: [], target: remote, count: 0, notices: [] });

const hasCommit = (repo: RepoState | undefined): repo is RepoState & { head: string } => Boolean(repo?.head);

/** Why a repo can't take the agent's HEAD. With `mayJoin`, changes here on the same branch are no obstacle. */
async function obstacleTo(
  { base, remote, isForeign, settings }: ReturnSides,
  local: Capture,
  repo: RepoReading,
  { was, wanted, mayJoin }: { was: RepoState; wanted: RepoState; mayJoin: boolean },
): Promise<string | undefined> {
  const { path, refs, operation, head } = repo.state;
  const { branch } = wanted;
  const committed = was.head
    ? diffTrees(await readTree(local.store, was.head), await readTree(local.store, wanted.head, settings.limits.files))
    : [];
  const filters = await filtersOf(repo, [
    ...committed.filter(({ to }) => to).map((change) => change.path),
    ...diffTrees(indexAt(base, path), indexAt(remote, path)).map((change) => change.path.slice(2)),
  ]);
  const hasChanged = isForeign
    ? head !== was.head || (await uncommittedChanges(local)).length > 0
    : gitStateChanged(base, local.checkpoint, path);
  const isJoinedHere = mayJoin && branch === repo.state.branch;
  return [
    filters.size > 0 && `they hold ${listSome([...filters.keys()])} without your filter having run on it`,
    hasChanged && !mayJoin && 'HEAD or the index has changed here',
    (operation ?? wanted.operation) !== null && `a ${operation ?? wanted.operation ?? ''} is under way`,
    branch !== null &&
      (!/^refs\/heads\/(?!lidhop\/)/.test(branch) ||
        (!isJoinedHere && branch in refs && refs[branch] !== was.refs[branch])) &&
      `${branch} has changed here`,
    branch !== null &&
      (await branchesInOtherWorktrees(repo)).includes(branch) &&
      `${branch} is checked out in another worktree`,
  ].find((obstacle) => obstacle !== false);
}

function joinable(sides: ReturnSides, local: Capture, path: string): RepoVersions | undefined {
  const [was, is, wanted] = [sides.base, local.checkpoint, sides.remote].map((side) => repoIn(side, path));
  if (sides.isForeign || !hasCommit(was) || !hasCommit(is) || !hasCommit(wanted)) return undefined;
  const keys = [local.checkpoint, sides.remote].flatMap((side) => [...indexAt(side, path).keys()]);
  const isUnmerged = keys.some((key) => !key.startsWith('0/'));
  const isOnBranch = is.branch === was.branch || is.branch === wanted.branch;
  return isOnBranch && !isUnmerged ? { base: was, local: is, remote: wanted } : undefined;
}

/** The checkpoint with `repo` in place of its own version of it, and at `head`. */
export function withHead(checkpoint: Checkpoint, repo: RepoState, head: string): Checkpoint {
  const { repos } = checkpoint.manifest;
  const { path, branch, refs } = repo;
  const moved = { ...repo, head, refs: branch ? { ...refs, [branch]: head } : refs };
  const changed = repos.map((each) => (each.path === path ? moved : each)) as typeof repos;
  return { ...checkpoint, manifest: { ...checkpoint.manifest, repos: changed } };
}

function withRepo(
  { format }: Store,
  checkpoint: Checkpoint,
  versions: RepoVersions,
  head: string,
  index: Tree,
): Checkpoint {
  const position = checkpoint.manifest.repos.findIndex(({ path }) => path === versions.remote.path);
  const intentToAdd = [...new Set([...versions.local.intentToAdd, ...versions.remote.intentToAdd])].filter(
    (file) => index.get(`0/${file}`)?.oid === blobId(format, Buffer.of()),
  );
  const others = [...checkpoint.index].filter(([key]) => !key.startsWith(`${position}/`));
  return {
    ...withHead(checkpoint, { ...versions.remote, intentToAdd }, head),
    index: new Map([...others, ...Array.from(index, ([key, entry]) => [`${position}/${key}`, entry] as const)]),
  };
}

/**
 * Which repos can take the agent's commits, and why the others can't. With `readSteps`, they are also joined with what
 * was committed or staged here since the handoff.
 */
export async function planMoves(
  sides: ReturnSides,
  local: Capture,
  readSteps?: () => Promise<StepsTaken>,
): Promise<Moves> {
  const { base, remote } = sides;
  const moves = noMoves(sides);
  for (const repo of local.repos) {
    const { path } = repo.state;
    const was = repoIn(base, path);
    const wanted = repoIn(remote, path);
    if (!was || !wanted?.head || (wanted.head === was.head && wanted.branch === was.branch)) continue;
    // Where there is no history, none is made. The user is told where the commits are kept.
    if (hasNoHistory(repo.state)) continue;
    const versions = readSteps && gitStateChanged(base, local.checkpoint, path) && joinable(sides, local, path);
    let obstacle = await obstacleTo(sides, local, repo, { was, wanted, mayJoin: Boolean(versions) });
    if (versions && !obstacle) {
      const head = await joinedHead(local.store, repo.place, versions, readSteps);
      if (head)
        moves.target = withRepo(
          local.store,
          moves.target,
          versions,
          head,
          await joinedIndex(sides, local, versions, head),
        );
      else obstacle = 'they don’t apply on top of yours';
    }
    if (obstacle) {
      moves.notices.push(`The agent’s commits${path && ` in ${path}`} are only kept under a ref, because ${obstacle}.`);
      continue;
    }
    moves.movedRepos.push(path);
    const range = [wanted.head, ...(was.head ? [`^${was.head}`] : [])];
    moves.count += Number(await git(await withShallowFile(local.store, [wanted]), ['rev-list', '--count', ...range]));
  }
  return moves.target === remote ? moves : { ...moves, target: await writeCheckpoint(local.store, moves.target) };
}
