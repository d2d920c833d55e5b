import { open, rename, rm } from 'node:fs/promises';
import { hasCode, LidhopError } from '../../shared/model/errors';
import type { RepoState } from '../../shared/model/manifest';
import type { Tree } from '../../shared/model/tree';
import { exists } from '../system/files';
import { git, type GitPlace } from './git/command';
import { asRecords, onDisk } from './git/path-bytes';
import { gitPath } from './read-repo';

/** Replaces a repo's index with `index` (keyed by `<stage>/<path>`) and the flags in `state`. */
export async function writeIndex(repo: GitPlace, state: RepoState, index: Tree): Promise<void> {
  const file = await gitPath(repo, 'index');
  const fresh = `${file}.lidhop-new`;
  const place = { ...repo, env: { ...repo.env, GIT_INDEX_FILE: fresh } };
  await Promise.all([fresh, `${fresh}.lock`].map((path) => rm(path, { force: true })));

  // Only `git add -N` can record an intent to add, and only for a file that is there.
  const intended = new Set<string>();
  for (const path of state.intentToAdd) if (await exists(onDisk(repo.cwd, path))) intended.add(path);
  const records = Array.from(index)
    .filter(([key]) => !intended.has(key.slice(2)))
    .map(([key, { mode, oid }]) => `${mode} ${oid} ${key.charAt(0)}\t${key.slice(2)}`);
  await git(
    place,
    ['-c', 'core.splitIndex=false', 'update-index', '--force-write-index', '-z', '--index-info'],
    asRecords(records),
  );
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
