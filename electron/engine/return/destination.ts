import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { historyTips } from '../../../shared/model/manifest';
import type { RepoPlace, SandboxRecord } from '../../../shared/model/sandbox-record';
import { isAway } from '../../../shared/rules/sandbox-record';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { asLines, gitLines } from '../../checkpoint/git/command';
import { findRepo, repoRootOf } from '../../checkpoint/git/queries';
import { objectSizes, type Store } from '../../checkpoint/store';
import { readCachedState } from '../../store/cached-state';
import { logIgnored } from '../../system/debug-log';
import { exists } from '../../system/files';
import type { Engine } from '../engine';
import { repoPlace } from '../handoff/contents';
import { alreadyHandedOff, recordsOf } from '../ownership/settle';

/** The repo that a sandbox's work goes to: its own, or the one that the user is in if that is gone or never was here. */
export async function destinationOf(engine: Engine, record: SandboxRecord, cwd: string): Promise<RepoPlace> {
  if (record.repo && (await exists(join(record.repo.root, '.git')))) return record.repo;
  if (!(await repoRootOf(cwd))) {
    throw new LidhopError(
      'repo_missing',
      record.repo ? `${record.repo.root} is no longer a repo.` : `${record.id} was handed off by another computer.`,
    );
  }
  const here = await repoPlace(await findRepo(cwd));
  const other = (await recordsOf(engine, here.root)).find(
    (candidate) => candidate.id !== record.id && isAway(candidate),
  );
  if (other) throw alreadyHandedOff(other);
  const cached = (await readCachedState(engine.home, record.id))?.state;
  if (!cached?.isOutdated && here.format !== cached?.spec.objectFormat) throw notAClone(here.root);
  return record.repo ? { ...here, store: record.repo.store } : here;
}

const notAClone = (root: string): LidhopError =>
  new LidhopError('repo_missing', `${root} shares no history with the repo that was handed off.`);

/**
 * Fails unless the repo at `root` shares a commit with the one that was handed off, so that work never goes into an
 * unrelated repo.
 */
export async function requireClone(store: Store, base: Checkpoint, root: string): Promise<void> {
  const [repo] = base.manifest.repos;
  const walk = ['rev-list', '--ignore-missing', '--max-count=10000', '--stdin'];
  const history =
    (await gitLines(store, walk, asLines(historyTips([repo]))).catch(
      logIgnored('walk the history that was handed off'),
    )) ?? historyTips([repo]);
  if ((await objectSizes({ cwd: root }, history)).size === 0) throw notAClone(root);
}
