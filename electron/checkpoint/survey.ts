// What the preview of a handoff tells the user about their repo.
import { historyTips } from '../../shared/model/manifest';
import { joinPath } from '../../shared/model/repo-path';
import { diffTrees, type FileChange, MODE, sameEntry, subtree } from '../../shared/model/tree';
import type { Capture } from './capture';
import { indexOf, readTree } from './checkpoint';
import { touchedFiles } from './filters';
import { checkIgnore } from './git/check-ignore';
import { asLines, git, type GitPlace, gitRecords } from './git/command';
import { objectBytes } from './git/queries';
import type { RepoReading } from './read-repo';

/** What a capture holds beyond HEAD, as `git status` would list it. */
export async function uncommittedChanges({ checkpoint, repos }: Capture): Promise<FileChange[]> {
  const changes = new Map<string, FileChange['change']>();
  const known = new Set(checkpoint.manifest.leftBehind.map((left) => left.path));
  for (const [number, repo] of repos.entries()) {
    const { state, place } = repo;
    const committed = await readTree(place, state.head);
    const index = subtree(indexOf(checkpoint, number), '0');
    const cleaned = new Map(state.filtered.map(({ raw, clean }) => [raw, clean]));
    const differs = (path: string): boolean => {
      const entry = checkpoint.work.get(joinPath(state.path, path));
      return !sameEntry(index.get(path), entry && { ...entry, oid: cleaned.get(entry.oid) ?? entry.oid });
    };
    const edited = [...(await touchedFiles(repo)), ...state.assumeUnchanged].filter(differs);
    for (const path of [...diffTrees(committed, index).map((change) => change.path), ...edited]) {
      const full = joinPath(state.path, path);
      const isThere = checkpoint.work.has(full) || index.get(path)?.mode === MODE.submodule;
      if (known.has(full)) continue;
      if (isThere) changes.set(full, committed.has(path) ? 'modified' : 'added');
      else changes.set(full, 'deleted');
    }
    for (const path of index.keys()) known.add(joinPath(state.path, path));
  }
  for (const path of checkpoint.work.keys()) if (!known.has(path) && !changes.has(path)) changes.set(path, 'added');
  return Array.from(changes, ([path, change]) => ({ path, change })).sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Ignored files, with a folder that is itself ignored listed once, as `folder/`. */
export async function ignoredPaths({ place, state }: { place: GitPlace; state: { path: string } }): Promise<string[]> {
  const list = ['ls-files', '--others', '--ignored', '--exclude-standard', '-z'];
  const listed = await gitRecords(place, [...list, '--directory']);
  const folders = listed.filter((path) => path.endsWith('/'));
  // git also lists a folder as one entry when all of its files are ignored, which would hide `config/.env`.
  const answer = await checkIgnore(
    place,
    folders.map((path) => path.slice(0, -1)),
  );
  const ignored = new Set(Array.from(answer.ignored, (path) => `${path}/`));
  const toExpand = folders.filter((path) => !ignored.has(path));
  const inside = toExpand.length > 0 ? await gitRecords(place, [...list, '--', ...toExpand]) : [];
  const isUnderIgnored = (path: string): boolean =>
    [...ignored].some((folder) => path !== folder && path.startsWith(folder));
  const paths = new Set([
    ...listed.filter((path) => !toExpand.includes(path)),
    ...inside.filter((path) => !isUnderIgnored(path)),
  ]);
  return Array.from(paths, (path) => joinPath(state.path, path));
}

/** The size of the history on disk: a quick upper estimate, or the exact figure if the estimate is over `limit`. */
export async function historyBytes({ place, state }: RepoReading, limit: number): Promise<number> {
  if (state.isPlainFolder) return 0;
  const estimate = await objectBytes(place);
  if (estimate <= limit) return estimate;
  const args = ['rev-list', '--objects', '--disk-usage', '--missing=allow-any', '--stdin'];
  return Number(await git(place, args, asLines(historyTips([state]))));
}
