import { LidhopError } from '../../../shared/model/errors';
import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import { sandboxIdSchema } from '../../../shared/model/spec';
import { isAway } from '../../../shared/rules/sandbox-record';
import { locateRepo, noWorkingTreeError } from '../../checkpoint/git/locate';
import type { SandboxHandle } from '../../hosts';
import { readClaim } from '../../store/fence';
import { findHost } from '../../store/hosts';
import { readRecord } from '../../store/records';
import type { Engine } from '../engine';
import { recordsOf } from '../ownership/settle';
import { agentWorktrees } from '../worktrees';
import { refreshAll } from './list';

/** Names a sandbox: by id, or as the one of the repo that holds `cwd`. */
export interface SandboxSelector {
  id?: string;
  cwd: string;
  /** For a command that destroys: a worktree's sandbox is never taken in place of the repo's own. */
  prefersOwn?: boolean;
}

/** A standby that is armed, or may have taken over, matters more than an earlier handoff that is home. */
async function firstFenced({ home }: Engine, records: SandboxRecord[]): Promise<SandboxRecord | undefined> {
  const claims = await Promise.all(records.map(({ id }) => readClaim(home, id)));
  return records.find((_, position) => (claims[position]?.fence ?? 'free') !== 'free');
}

/**
 * An agent that is started in the main checkout can go into a worktree inside it, and its session is then handed off
 * with that.
 */
async function recordsInWorktrees(engine: Engine, root: string): Promise<SandboxRecord[]> {
  const records: SandboxRecord[] = [];
  for (const worktree of await agentWorktrees(root)) records.push(...(await recordsOf(engine, worktree)));
  const away = records.filter(isAway).map(({ id }) => id);
  if (away.length <= 1) return records;
  throw new LidhopError('no_sandbox', `Several of this repo’s worktrees are away: ${away.join(', ')}.`, 'Name one.');
}

async function findLocally(
  engine: Engine,
  { id, prefersOwn }: SandboxSelector,
  root: string | undefined,
): Promise<SandboxRecord | undefined> {
  const records = root ? await recordsOf(engine, root) : [];
  if (id !== undefined) return sandboxIdSchema.safeParse(id).success ? readRecord(engine.home, id) : undefined;
  const isSettled = records.some(isAway) || (prefersOwn && records.length > 0);
  if (root && !isSettled) records.push(...(await recordsInWorktrees(engine, root)));
  return (
    records.find(isAway) ??
    (await firstFenced(engine, records)) ??
    records.sort((a, b) => (b.result?.at ?? 0) - (a.result?.at ?? 0))[0]
  );
}

export async function findRecord(engine: Engine, selector: SandboxSelector): Promise<SandboxRecord> {
  const { id, cwd } = selector;
  // A sandbox that is named by its id is found even from a folder where git fails.
  const location = await locateRepo(cwd);
  const root = location.kind === 'working-tree' ? location.root : undefined;
  if (id === undefined && location.kind !== 'working-tree') {
    if (location.kind !== 'not-a-repo') throw noWorkingTreeError(cwd, location);
    const hint = 'Run this in a repo, or name a sandbox from `lidhop ls`.';
    throw new LidhopError('not_a_repo', `${cwd} is not in a git working tree.`, hint);
  }
  const record =
    (await findLocally(engine, selector, root)) ??
    (await refreshAll(engine, Infinity).then(() => findLocally(engine, selector, root)));
  if (record) return record;
  throw id === undefined
    ? new LidhopError(
        'no_sandbox',
        'This repo has no sandbox.',
        'Start one with `lidhop handoff`, or name one from `lidhop ls`.',
      )
    : new LidhopError('no_sandbox', `There is no sandbox called "${id}".`);
}

export async function handleOf(engine: Engine, record: SandboxRecord): Promise<SandboxHandle> {
  const host = await findHost(engine.home, record.host);
  return { record, host, call: engine.hosts.to(host) };
}

export const findSandbox = async (engine: Engine, selector: SandboxSelector): Promise<SandboxHandle> =>
  handleOf(engine, await findRecord(engine, selector));
