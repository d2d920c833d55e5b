import { diffTrees } from '../../../shared/model/tree';
import { listSome } from '../../../shared/text/quantities';
import type { Capture } from '../../checkpoint/capture';
import { readTree } from '../../checkpoint/checkpoint';
import { filtersOf } from '../../checkpoint/filters';
import { branchesInOtherWorktrees, indexAt, repoIn } from '../../checkpoint/move-head';
import { uncommittedChanges } from '../../checkpoint/survey';
import { gitStateChanged, type ReturnSides } from './sides';

/** With --commits: which repos can take the agent's HEAD, and why the others can't. */
export async function planMoves(
  { base, remote, isForeign, settings }: ReturnSides,
  local: Capture,
): Promise<{ movedRepos: string[]; notices: string[] }> {
  const movedRepos: string[] = [];
  const notices: string[] = [];
  for (const repo of local.repos) {
    const { path, refs, operation, head } = repo.state;
    const was = repoIn(base, path);
    const wanted = repoIn(remote, path);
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
