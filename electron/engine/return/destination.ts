import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { hasNoHistory, historyTips } from '../../../shared/model/manifest';
import type { RepoPlace, SandboxRecord } from '../../../shared/model/sandbox-record';
import { isAway } from '../../../shared/rules/sandbox-record';
import { type Checkpoint, readCheckpoint } from '../../checkpoint/checkpoint';
import { asLines, gitLines } from '../../checkpoint/git/command';
import { isPlainFolder } from '../../checkpoint/git/plain-folders';
import { findRepo, isCleanCheckout, repoRootOf } from '../../checkpoint/git/queries';
import { objectSizes, type Store } from '../../checkpoint/store';
import { entriesOnDisk } from '../../checkpoint/work-files';
import { readCachedState } from '../../store/cached-state';
import { storeOf } from '../../store/repos';
import { logIgnored } from '../../system/debug-log';
import { exists } from '../../system/files';
import type { Engine } from '../engine';
import { repoPlace } from '../handoff/contents';
import { alreadyHandedOff, recordsOf } from '../ownership/settle';

const FOLDER_HINT = 'Run `lidhop back ID` inside the folder’s new place, in a copy of it, or in an empty folder.';

/** Whether what was handed off was a plain folder, or a repo with no commit. */
async function hadNoHistory({ home }: Engine, { id, base }: SandboxRecord, repo: RepoPlace): Promise<boolean> {
  const state = (await readCachedState(home, id))?.state;
  const baseId = base ?? state?.base;
  const checkpoint =
    baseId && (await readCheckpoint(await storeOf(home, repo), baseId).catch(logIgnored('read what was handed off')));
  // A damaged store is repaired later in the return. Until then the branch is the best sign.
  return checkpoint ? hasNoHistory(checkpoint.manifest.repos[0]) : !state?.spec.branch;
}

/** The repo that a sandbox's work goes to: its own, or the one that the user is in if that is gone or never was here. */
export async function destinationOf(engine: Engine, record: SandboxRecord, cwd: string): Promise<RepoPlace> {
  const { repo } = record;
  if (repo && (await isPlainFolder(repo.root)) && (await hadNoHistory(engine, record, repo))) return repo;
  if (repo && (await exists(join(repo.root, '.git')))) return repo;
  const root = await repoRootOf(cwd);
  if (repo && (await hadNoHistory(engine, record, repo))) {
    if (!root) throw new LidhopError('repo_missing', `${repo.root} is gone.`, FOLDER_HINT);
  } else if (!root || (repo && (await isPlainFolder(root)))) {
    throw new LidhopError(
      'repo_missing',
      repo ? `${repo.root} is no longer a repo.` : `${record.id} was handed off by another computer.`,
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

/** With no history to go by, the work may go to an empty folder, or to one that has most of the files that were handed off. */
async function requireCopy(store: Store, { work }: Checkpoint, root: string): Promise<void> {
  if ((await isPlainFolder(root)) && (await isCleanCheckout(root))) return;
  const here = await entriesOnDisk(store, root, [...work.keys()]);
  const isAnySame = [...here].some(([path, { oid }]) => work.get(path)?.oid === oid);
  if (!isAnySame || here.size <= work.size / 2)
    throw new LidhopError('repo_missing', `${root} is not a copy of the folder that was handed off.`, FOLDER_HINT);
}

/**
 * Fails unless the repo at `root` shares a commit with the one that was handed off, so that work never goes into an
 * unrelated repo.
 */
export async function requireClone(store: Store, base: Checkpoint, root: string): Promise<void> {
  const [repo] = base.manifest.repos;
  if (hasNoHistory(repo)) return requireCopy(store, base, root);
  if (await isPlainFolder(root)) throw notAClone(root);
  const walk = ['rev-list', '--ignore-missing', '--max-count=10000', '--stdin'];
  const history =
    (await gitLines(store, walk, asLines(historyTips([repo]))).catch(
      logIgnored('walk the history that was handed off'),
    )) ?? historyTips([repo]);
  if ((await objectSizes({ cwd: root }, history)).size === 0) throw notAClone(root);
}
