import { copyFile, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { RepoState } from '../../shared/model/manifest';
import { joinPath } from '../../shared/model/repo-path';
import type { Tree } from '../../shared/model/tree';
import { asLines, type GitPlace, gitRecords } from './git/command';
import { asRecords } from './git/path-bytes';
import { gitPath, type RepoReading } from './read-repo';
import { type Store, withScratch } from './store';

// A sandbox has none of the laptop's clean and smudge programs, git-lfs among them, so every filtered file would look
// modified there. It gets a table of what those files clean to instead, and a filter that only looks things up in it.

const STAND_IN = 'lidhop-filter';

const SCRIPT = `# $1 is the table's column to look the input up in: 1 to clean, 2 to smudge. Unknown input passes unchanged.
input=$(mktemp) || exit
trap 'rm -f "$input"' EXIT
cat >"$input" || exit
other=$(awk -v id="$(git hash-object --no-filters "$input")" -v c="$1" '$c == id "" { print $(3 - c); exit }' "$0.table")
if [ -n "$other" ]; then git cat-file blob "$other"; else cat "$input"; fi
`;

/** The files that differ from the index, or that git could only clear by running a filter. No filter is run. */
export async function touchedFiles({ place, config }: RepoReading, env: GitPlace['env'] = {}): Promise<Set<string>> {
  const keys = [...config.keys()].filter((key) => /^filter\..+\.(?:clean|process|required)$/.test(key));
  const blankedFilters = Object.fromEntries(
    keys.flatMap((key, n) => [
      [`GIT_CONFIG_KEY_${n}`, key],
      [`GIT_CONFIG_VALUE_${n}`, ''],
    ]),
  );
  const unfiltered = {
    ...place,
    env: { ...place.env, ...env, ...blankedFilters, GIT_CONFIG_COUNT: String(keys.length) },
  };
  return new Set(await gitRecords(unfiltered, ['diff-files', '--ignore-submodules', '--name-only', '-z']));
}

/** The filter of each of these paths that has one. */
export async function filtersOf(
  { place, config }: RepoReading,
  paths: readonly string[],
): Promise<Map<string, string>> {
  const filters = new Map<string, string>();
  if (paths.length === 0 || ![...config.keys()].some((key) => key.startsWith('filter.'))) return filters;
  const records = await gitRecords(place, ['check-attr', '-z', '--stdin', 'filter'], { input: asRecords(paths) });
  for (let at = 0; at < records.length; at += 3) {
    const [path = '', , name = ''] = records.slice(at, at + 3);
    if (config.has(`filter.${name}.clean`) || config.has(`filter.${name}.process`)) filters.set(path, name);
  }
  return filters;
}

/** The unchanged files whose raw bytes differ from the index because of a filter. */
export async function filteredFiles(store: Store, repo: RepoReading, work: Tree): Promise<RepoState['filtered']> {
  const rawOf = (path: string): string | undefined => work.get(joinPath(repo.state.path, path))?.oid;
  const differing = repo.index.filter(
    ({ path, oid, stage, tag }) => stage === '0' && tag === 'H' && (rawOf(path) ?? oid) !== oid,
  );
  const filters = await filtersOf(
    repo,
    differing.map(({ path }) => path),
  );
  if (filters.size === 0) return [];
  // git distrusts the size and time of a file that is as new as the index, and would run the filter to be sure.
  // So it is given a copy of the index that is dated later.
  const touched = await withScratch(store, async (folder) => {
    const copy = join(folder, 'index');
    await copyFile(await gitPath(repo.place, 'index'), copy);
    await utimes(copy, new Date(), new Date(Date.now() + 60_000));
    return touchedFiles(repo, { GIT_INDEX_FILE: copy });
  });
  return differing.flatMap(({ path, oid }) => {
    const filter = filters.get(path);
    const raw = rawOf(path);
    return filter && raw && !touched.has(path) ? [{ filter, raw, clean: oid }] : [];
  });
}

export function standInSettings({ filtered }: RepoState): RepoState['config'] {
  const command = (column: number): string => `sh "$(git rev-parse --git-common-dir)/${STAND_IN}" ${column}`;
  return [...new Set(filtered.map(({ filter }) => filter))].flatMap((name): RepoState['config'] => [
    [`filter.${name}.clean`, command(1)],
    [`filter.${name}.smudge`, command(2)],
  ]);
}

export async function writeStandIn(gitFolder: string, { filtered }: RepoState): Promise<void> {
  if (filtered.length === 0) return;
  await writeFile(join(gitFolder, STAND_IN), SCRIPT);
  await writeFile(join(gitFolder, `${STAND_IN}.table`), asLines(filtered.map(({ raw, clean }) => `${raw} ${clean}`)));
}
