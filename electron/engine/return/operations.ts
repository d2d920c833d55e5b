import { joinPath } from '../../../shared/model/repo-path';
import { diffTrees } from '../../../shared/model/tree';
import { listSome } from '../../../shared/text/quantities';
import { indexAt, repoIn } from '../../checkpoint/move-head';
import type { ReturnSides } from './sides';

/** A merge or a rebase comes home as files only, so the user is told where one stands differently at the two ends. */
export function unfinishedOperations({ base, remote, applied = base }: ReturnSides): {
  unmerged: string[];
  notices: string[];
} {
  const unmerged: string[] = [];
  const notices: string[] = [];
  for (const { path, operation } of remote.manifest.repos) {
    const place = path && ` in ${path}`;
    const earlier = repoIn(applied, path)?.operation ?? null;
    // The keys of an index begin with the stage, which is 0 unless the file is in conflict.
    const stages = diffTrees(indexAt(applied, path), indexAt(remote, path)).filter(
      ({ path: key, to }) => to && !key.startsWith('0/'),
    );
    const files = [...new Set(stages.map(({ path: key }) => joinPath(path, key.slice(2))))];
    unmerged.push(...files);
    if (files.length > 0 || (operation !== null && operation !== earlier)) {
      const conflicts = files.length > 0 ? `, with conflicts in ${listSome(files)}` : '';
      notices.push(
        `The agent left a ${operation ?? 'merge'} unfinished${place}${conflicts}. Its files come as they stand, and git here knows nothing of it.`,
      );
    } else if (earlier !== null && operation === null)
      notices.push(`The ${earlier}${place} was ended in the sandbox, and is still under way here. See \`git status\`.`);
  }
  return { unmerged, notices };
}
