// What the user is asked to confirm about the files that a return would write or delete.
import { createHash } from 'node:crypto';
import { treePathOf } from '../../../shared/model/repo-path';
import type { Tree, TreeChange } from '../../../shared/model/tree';
import { runCodeOnLaptop } from '../../../shared/rules/file-kinds';
import { deletesMostFiles, type ReturnPlan } from '../../../shared/rules/return-plan';
import { listSome, plural } from '../../../shared/text/quantities';
import type { Capture } from '../../checkpoint/capture';
import { pathFromRepo } from './folder-steps';
import type { FolderPlan } from './plan-folders';
import type { ReturnSides, ReturnWarning } from './sides';

const runsCodeWarning = (paths: readonly string[]): ReturnWarning | false =>
  paths.length > 0 && {
    key: `runs code ${createHash('sha256').update(paths.join('\0')).digest('hex')}`,
    text: `The sandbox changed files that can run code on this computer: ${listSome(paths, 20)}.`,
  };

export function repoWarnings(
  base: Tree,
  remote: Tree,
  { repos }: Capture,
  plan: ReturnPlan,
  changes: TreeChange[],
): ReturnWarning[] {
  const changed = new Set(changes.map(({ path }) => path));
  const written = [...plan.writes.filter(({ to }) => to), ...plan.merges]
    .map(({ path }) => path)
    .filter((path) => changed.has(path));
  const deleted = plan.work.filter(({ to }) => !to).length;
  return [
    runsCodeWarning(runCodeOnLaptop(written, (path) => remote.has(path), repos[0]?.config.get('core.hookspath'))),
    plan.apply &&
      deletesMostFiles(base, changes) && {
        key: `deleted ${deleted}`,
        text: `The sandbox deleted ${deleted} of the repo’s ${plural(base.size, 'file')}.`,
      },
  ].filter((warning) => warning !== false);
}

export function folderWarnings(
  { root, remote }: ReturnSides,
  { path: folder, base, writes }: FolderPlan,
): ReturnWarning[] {
  const prefix = `${treePathOf(folder)}/`;
  // The folder's own name counts too, since it may be a `.vscode`.
  const written = writes.flatMap(({ path, to }) => (to ? prefix + path : []));
  const runnable = runCodeOnLaptop(written, (path) => remote.folders.has(path));
  const deleted = writes.filter(({ to }) => !to).length;
  return [
    runsCodeWarning(runnable.map((path) => pathFromRepo(root, folder, path.slice(prefix.length)))),
    deletesMostFiles(base, writes) && {
      key: `deleted ${deleted} in ${folder}`,
      text: `The sandbox deleted ${deleted} of the ${plural(base.size, 'file')} in ${folder}.`,
    },
  ].filter((warning) => warning !== false);
}
