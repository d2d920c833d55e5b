import { baseName } from '../model/repo-path';
import { clip } from '../text/plain-text';

/** A repo's folder name, with as many of its parent folders as it takes to tell it from the others. */
export function repoName(repo: string, others: readonly string[]): string {
  const partsOf = (path: string): string[] => path.split(/[/\\]/).filter(Boolean);
  const ending = (path: string, count: number): string => partsOf(path).slice(-count).join('/');
  const isTaken = (count: number): boolean =>
    others.some((other) => other !== repo && ending(other, count) === ending(repo, count));
  let count = 1;
  while (count < partsOf(repo).length && isTaken(count)) count++;
  return ending(repo, count) || repo;
}

/** For a line of the tray, which must have room for what follows. */
export const shortRepoName = (repo: string): string => clip(baseName(repo), 28);
