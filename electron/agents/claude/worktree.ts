import { join } from 'node:path';
import { exists } from '../../system/files';
import { asRow, pick, type Row, rowsIn, rowsOf, textAt } from '../../system/json-rows';
import type { ReturningSession } from '../session-import';

// After `claude -w` or EnterWorktree, rows of this type tie a session to a worktree. The last one counts.

const BINDING = 'worktree-state';

async function lastBinding(rows: AsyncIterable<Row>): Promise<Row | undefined> {
  let binding: Row | undefined;
  for await (const row of rows) if (row.type === BINDING) binding = asRow(row.worktreeSession);
  return binding;
}

/** The worktree that Claude Code would resume the session in, and the folder that it was entered from. */
export async function boundWorktree(
  transcript: string | undefined,
): Promise<{ path: string; from?: string } | undefined> {
  const binding = await lastBinding(rowsOf(transcript, [BINDING]));
  const path = textAt(binding, 'worktreePath');
  return path && (await exists(join(path, '.git'))) ? { path, from: textAt(binding, 'originalCwd') } : undefined;
}

/**
 * The sandbox's paths may not be this computer's, and are not trusted. So the session is tied to a worktree that came
 * home with it, or to the one that it left from, or to none.
 */
export async function worktreeRows(session: ReturningSession, transcript: string): Promise<Row[]> {
  const { id, repo, cwd } = session.place;
  const before = await lastBinding(rowsIn(session.handedOff.read(transcript), [BINDING]));
  const after = await lastBinding(rowsIn(session.remote.read(transcript), [BINDING]));
  if (!before && !after) return [];
  const entered = session.worktrees.find(({ path }) => textAt(after, 'worktreePath')?.endsWith(`/${path}`));
  let binding: Row | undefined;
  if (entered) {
    binding = {
      ...pick(after, ['worktreeName', 'originalBranch', 'originalHeadCommit']),
      originalCwd: cwd,
      preEnterOriginalCwd: cwd,
      worktreePath: join(repo, entered.path),
      // Claude Code deletes this branch along with the worktree.
      worktreeBranch: entered.branch ?? undefined,
    };
  } else if (textAt(before, 'worktreePath') === repo) {
    binding = before;
  }
  return [
    { type: 'relocated', sessionId: id, relocatedCwd: textAt(binding, 'worktreePath') ?? cwd },
    { type: BINDING, worktreeSession: binding ? { ...binding, sessionId: id } : null, sessionId: id },
  ];
}
