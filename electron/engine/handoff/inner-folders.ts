import { LidhopError } from '../../../shared/model/errors';
import { isAway } from '../../../shared/rules/sandbox-record';
import { isPlainFolder } from '../../checkpoint/git/plain-folders';
import { readConsents } from '../../store/consents';
import { allRecords } from '../../store/records';
import { relativeInside } from '../../system/files';

/**
 * The sessions of a plain folder count as those of any folder around it. So while it is away or protected, moving the
 * outer one could give a session two owners.
 */
export async function requireNoInnerFolderInUse(home: string, root: string): Promise<void> {
  const isInner = async (folder: string): Promise<boolean> =>
    Boolean(relativeInside(root, folder)) && (await isPlainFolder(folder));
  for (const { id, repo } of (await allRecords(home)).filter(isAway))
    if (repo && (await isInner(repo.root)))
      throw new LidhopError(
        'already_handed_off',
        `${repo.root}, which is inside ${root}, is handed off to ${id}.`,
        `Bring it home first with \`lidhop back ${id}\`.`,
      );
  for (const { repo } of await readConsents(home))
    if (await isInner(repo))
      throw new LidhopError(
        'wrong_state',
        `Automatic handoff is on for ${repo}, which is inside ${root}.`,
        'Run this there, or run `lidhop auto off` there first.',
      );
}
