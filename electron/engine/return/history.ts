import type { RepoPlace } from '../../../shared/model/sandbox-record';
import type { HistoryView, RepoHistory } from '../../../shared/view/return-views';
import { findRepo } from '../../checkpoint/git/queries';
import { allHistories, moveHistory, readHistory } from '../../store/history';
import type { HistoryEntry } from '../../store/history-format';
import { allRecords } from '../../store/records';
import { repoKey } from '../../store/repos';
import type { Engine } from '../engine';
import { inodeOf, repoPlace } from '../handoff/contents';
import { followMove } from '../sandboxes/moved-repo';
import { agentWorktrees } from '../worktrees';
import { describeEntryFiles } from './folder-steps';
import { returnsInEffect } from './undo-plan';

/**
 * Finds a moved repo's history by its inode. `followMove` can't once the repo's sandboxes are gone, since it goes by
 * their records.
 */
async function adoptMovedHistory(home: string, root: string): Promise<void> {
  const inode = await inodeOf(root);
  for (const { repo } of (await allHistories(home)).values())
    if (inode !== null && repo?.inode === inode && (await inodeOf(repo.root)) !== inode)
      await moveHistory(home, repo.root, root);
}

/**
 * The repo that holds `cwd`, or one of the worktrees that an agent has made inside it: the one that has the entry `id`,
 * or else the latest entry.
 */
export async function repoWithHistory(engine: Engine, cwd: string, id?: string): Promise<RepoPlace> {
  const here = await findRepo(cwd);
  await followMove(engine, here.root);
  if ((await readHistory(engine.home, here.root)).length === 0) await adoptMovedHistory(engine.home, here.root);
  let latest = { root: here.root, at: 0 };
  for (const root of [here.root, ...(await agentWorktrees(here.root))]) {
    const entries = await readHistory(engine.home, root);
    const at = entries.findLast((entry) => entry.id.startsWith(id?.trim().toLowerCase() ?? ''))?.at ?? 0;
    if (at > latest.at) latest = { root, at };
  }
  return repoPlace({ ...here, root: latest.root });
}

function viewsOf(repo: string, entries: readonly HistoryEntry[]): HistoryView[] {
  const inEffect = returnsInEffect(entries);
  return [...entries].reverse().map((entry) => ({
    id: entry.id,
    kind: entry.kind,
    at: new Date(entry.at).toISOString(),
    sandbox: entry.sandbox,
    files: describeEntryFiles(repo, entry),
    repo,
    finished: entry.isFinished,
    undone: entry.kind === 'return' && !inEffect.includes(entry),
    undid: entry.undid ?? null,
  }));
}

/** Newest first, with those of the agent's worktrees inside the repo. */
export async function historyOf(engine: Engine, cwd: string): Promise<HistoryView[]> {
  const { root } = await findRepo(cwd);
  await repoWithHistory(engine, cwd);
  const roots = [root, ...(await agentWorktrees(root))];
  const views = await Promise.all(roots.map(async (repo) => viewsOf(repo, await readHistory(engine.home, repo))));
  // Within one repo the order is the file's, whatever the clock did.
  return roots.length === 1 ? views.flat() : views.flat().sort((a, b) => b.at.localeCompare(a.at));
}

/** Every repo's history, the latest first. `knownRepos` help to name one that an earlier release wrote. */
export async function everyHistory({ home }: Engine, knownRepos: readonly string[]): Promise<RepoHistory[]> {
  const roots = [...knownRepos, ...(await allRecords(home)).flatMap(({ repo }) => repo?.root ?? [])];
  const histories = [...(await allHistories(home))].flatMap(([key, { repo, entries }]) => {
    const root = [repo?.root ?? [], roots].flat().find((candidate) => repoKey(candidate) === key);
    return root ? [{ repo: root, entries: viewsOf(root, entries) }] : [];
  });
  return histories.sort((a, b) => (b.entries[0]?.at ?? '').localeCompare(a.entries[0]?.at ?? ''));
}
