// What a sandbox has changed, read from the checkpoints that this computer has. No host is asked.
import { resolve } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { isSafePath, treePathOf } from '../../../shared/model/repo-path';
import type { RepoPlace, SandboxRecord } from '../../../shared/model/sandbox-record';
import { clip } from '../../../shared/text/plain-text';
import type { Comparison, FileDiff, SandboxChanges } from '../../../shared/view/review-views';
import { manifestOf } from '../../checkpoint/checkpoint';
import { diffSummary, fileDiff, type Version, versionInCheckpoint, versionOnDisk } from '../../checkpoint/file-diff';
import { gitLines } from '../../checkpoint/git/command';
import { withShallowFile } from '../../checkpoint/pack-objects';
import type { Store } from '../../checkpoint/store';
import { readCachedState } from '../../store/cached-state';
import { readPulled } from '../../store/pulled';
import { storeOf } from '../../store/repos';
import { readSentFolders } from '../../store/sent-folders';
import { logIgnored } from '../../system/debug-log';
import { relativeInside } from '../../system/files';
import type { Engine } from '../engine';
import { findRecord } from '../sandboxes/find';
import { destinationOf } from './destination';
import { pathFromRepo } from './folder-steps';

const MOST_COUNTED_COMMITS = 10_000;
const MOST_NAMED_COMMITS = 20;
const LONGEST_SUBJECT = 200;

export interface CheckpointPair {
  base: string;
  latest: string;
  at: number;
}

/** The checkpoint that was handed off, and the latest that has arrived. Undefined until there are both. */
export async function checkpointsOf({ home }: Engine, record: SandboxRecord): Promise<CheckpointPair | undefined> {
  const pulled = await readPulled(home, record.id);
  const base = record.base ?? pulled?.base ?? (await readCachedState(home, record.id))?.state.base;
  const last = pulled ?? record.result;
  return base && last ? { base, latest: last.checkpoint, at: last.at } : undefined;
}

async function newCommits(store: Store, { base, latest }: CheckpointPair): Promise<string[]> {
  const [before, after] = await Promise.all([manifestOf(store, base), manifestOf(store, latest)]);
  const [{ head: from }] = before.repos;
  const [{ head: to }] = after.repos;
  if (!to || to === from) return [];
  const range = [to, ...(from ? [`^${from}`] : [])];
  const args = ['rev-list', '--oneline', `-${MOST_COUNTED_COMMITS}`, ...range];
  const lines = await gitLines(await withShallowFile(store, before.repos), args);
  return lines.map((line) => clip(line.replace(/^\S+ ?/, ''), LONGEST_SUBJECT));
}

export async function changesBetween(engine: Engine, repo: RepoPlace, pair: CheckpointPair): Promise<SandboxChanges> {
  const store = await storeOf(engine.home, repo);
  const [{ files, ...lines }, commits = []] = await Promise.all([
    diffSummary(store, pair.base, pair.latest),
    newCommits(store, pair).catch(logIgnored('list the agent’s commits')),
  ]);
  const fromRepo = (path: string): string =>
    path.startsWith('work/') ? path.slice('work/'.length) : pathFromRepo(repo.root, '/', path.slice('folders/'.length));
  return {
    at: new Date(pair.at).toISOString(),
    files: files.map(({ path, change }) => ({ path: fromRepo(path), change })),
    totals: { files: files.length, ...lines, commits: commits.length },
    commits: commits.slice(0, MOST_NAMED_COMMITS),
  };
}

/** Null until a checkpoint has arrived, and for another computer's sandbox. */
export async function changesIn(engine: Engine, record: SandboxRecord): Promise<SandboxChanges | null> {
  const pair = await checkpointsOf(engine, record);
  return pair && record.repo ? changesBetween(engine, record.repo, pair) : null;
}

/** A path that leads out of the repo is read only inside a folder that this computer sent. */
async function localVersion({ home }: Engine, id: string, root: string, path: string): Promise<Version> {
  if (isSafePath(path)) return versionOnDisk(root, path);
  for (const folder of await readSentFolders(home, id)) {
    const inner = relativeInside(folder, resolve(root, path));
    if (inner) return versionOnDisk(folder, inner);
  }
  return null;
}

/** One file's diff. `cwd` is where the return was previewed, for another computer's sandbox. */
export async function diffOfFile(
  engine: Engine,
  target: { id: string; cwd: string },
  path: string,
  comparison: Comparison,
): Promise<FileDiff> {
  const record = await findRecord(engine, target);
  const [repo, pair] = await Promise.all([destinationOf(engine, record, target.cwd), checkpointsOf(engine, record)]);
  if (!pair) throw new LidhopError('no_sandbox', `Nothing has been fetched from ${record.id}.`);
  const store = await storeOf(engine.home, repo);
  const inCheckpoint = isSafePath(path) ? `work/${path}` : `folders/${treePathOf(resolve(repo.root, path))}`;
  const stored = (checkpoint: string): Promise<Version> => versionInCheckpoint(store, checkpoint, inCheckpoint);
  const local = (): Promise<Version> => localVersion(engine, record.id, repo.root, path);
  const [before, after] = await Promise.all([
    comparison === 'overwrite' ? local() : stored(pair.base),
    comparison === 'laptop' ? local() : stored(pair.latest),
  ]);
  return fileDiff(store, before, after);
}
