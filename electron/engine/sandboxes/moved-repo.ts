import { moveHistory } from '../../store/history';
import { allRecords, recordEvent } from '../../store/records';
import type { Engine } from '../engine';
import { inodeOf } from '../handoff/contents';

/** If `root` is a repo's folder under a new name, its sandboxes and its history follow it. */
export async function followMove({ home }: Engine, root: string): Promise<void> {
  const inode = await inodeOf(root);
  for (const record of await allRecords(home)) {
    const { repo } = record;
    if (!repo || repo.root === root || inode === null || repo.inode !== inode || (await inodeOf(repo.root)) === inode)
      continue;
    await moveHistory(home, repo.root, root);
    await recordEvent(home, record, { type: 'repo moved', root });
  }
}
