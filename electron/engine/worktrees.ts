import { join } from 'node:path';
import { WORKTREE_FOLDERS } from '../agents/registry';
import { linkedWorktrees } from '../checkpoint/worktrees';
import { relativeInside } from '../system/files';

/**
 * The worktrees that agents have made inside a checkout. A session that was started in the checkout may be in one of
 * them.
 */
export async function agentWorktrees(root: string): Promise<string[]> {
  const folders = await linkedWorktrees(join(root, '.git'));
  return folders.filter((folder) => WORKTREE_FOLDERS.some((name) => relativeInside(join(root, name), folder)));
}
