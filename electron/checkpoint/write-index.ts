import { copyFile, open, rename, rm, stat, utimes } from 'node:fs/promises';
import { hasCode, LidhopError } from '../../shared/model/errors';
import type { RepoState } from '../../shared/model/manifest';
import { sameEntry, type Tree } from '../../shared/model/tree';
import { logIgnored } from '../system/debug-log';
import { exists, unlessMissing } from '../system/files';
import { git, type GitPlace } from './git/command';
import { asRecords, onDisk } from './git/path-bytes';
import { gitPath, type IndexEntry, readIndex } from './read-repo';
import { blobId } from './store';

/**
 * Starts `fresh` as a copy of the present index, and returns its entries. An entry that stays keeps its file's size and
 * times, without which git would read every file again.
 */
async function startFromPresent(place: GitPlace, file: string, fresh: string): Promise<IndexEntry[]> {
  try {
    const info = await unlessMissing(stat(file));
    if (!info) return [];
    await copyFile(file, fresh);
    // git distrusts the entry of a file that is as new as the index, so the copy must not be dated later.
    const seconds = Math.floor(info.mtimeMs / 1000);
    await utimes(fresh, seconds, seconds);
    return await readIndex(place);
  } catch (error) {
    logIgnored('read an index, so it is made anew')(error);
    await rm(fresh, { force: true });
    return [];
  }
}

/** An intent to add looks like an empty file. */
const EMPTY_FILES = [blobId('sha1', Buffer.alloc(0)), blobId('sha256', Buffer.alloc(0))];

/** The input for `update-index --index-info` that turns `present` into `wanted`, with no flags. */
function recordsBetween(present: readonly IndexEntry[], wanted: Tree): string[] {
  const lacking = new Map(wanted);
  const removals: string[] = [];
  for (const entry of present) {
    const { tag, stage, path, oid } = entry;
    const key = `0/${path}`;
    const isPlain = tag === 'H' && stage === '0' && !EMPTY_FILES.includes(oid);
    if (isPlain && sameEntry(entry, lacking.get(key))) lacking.delete(key);
    else removals.push(`0 ${oid}\t${path}`);
  }
  return [
    ...removals,
    ...Array.from(lacking, ([key, { mode, oid }]) => `${mode} ${oid} ${key.charAt(0)}\t${key.slice(2)}`),
  ];
}

/** Replaces a repo's index with `index` (keyed by `<stage>/<path>`) and the flags in `state`. */
export async function writeIndex(repo: GitPlace, state: RepoState, index: Tree): Promise<void> {
  const file = await gitPath(repo, 'index');
  const fresh = `${file}.lidhop-new`;
  const place = { ...repo, env: { ...repo.env, GIT_INDEX_FILE: fresh } };
  await Promise.all([fresh, `${fresh}.lock`].map((path) => rm(path, { force: true })));

  // Only `git add -N` can record an intent to add, and only for a file that is there.
  const intended = new Set<string>();
  for (const path of state.intentToAdd) if (await exists(onDisk(repo.cwd, path))) intended.add(path);
  const wanted = intended.size > 0 ? new Map([...index].filter(([key]) => !intended.has(key.slice(2)))) : index;
  const present = await startFromPresent(place, file, fresh);
  const update = ['update-index', '--force-write-index', '-z', '--index-info'];
  await git(place, ['-c', 'core.splitIndex=false', ...update], asRecords(recordsBetween(present, wanted)));
  // The index also remembers resolved conflicts, whose objects may be gone.
  if (present.length > 0) await git(place, ['-c', 'core.splitIndex=false', 'update-index', '--clear-resolve-undo']);
  if (intended.size > 0) {
    const args = [
      '-c',
      'core.sparseCheckout=false',
      'add',
      '-N',
      '-f',
      '--pathspec-from-file=-',
      '--pathspec-file-nul',
    ];
    await git(place, args, asRecords(intended));
  }
  for (const [flag, paths] of [
    ['--skip-worktree', state.skipWorktree],
    ['--assume-unchanged', state.assumeUnchanged],
  ] as const) {
    if (paths.length > 0) await git(place, ['update-index', flag, '-z', '--stdin'], asRecords(paths));
  }

  // The new index goes in by way of git's own lock file, so that no other git command writes it meanwhile.
  const lock = await open(`${file}.lock`, 'wx').catch((error: unknown) => {
    if (!hasCode(error, 'EEXIST')) throw error;
    throw new LidhopError(
      'busy',
      'Another git command is using the index.',
      `Try again. If none is running, delete ${file}.lock.`,
    );
  });
  await lock.close();
  await rename(fresh, `${file}.lock`);
  await rename(`${file}.lock`, file);
}
