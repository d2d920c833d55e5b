import { hasCode } from '../../../shared/model/errors';
import { isKnownRoot, isPlainFolder, locateFolder } from '../../checkpoint/git/plain-folders';
import { findRepo, type RepoInfo } from '../../checkpoint/git/queries';
import { realPathOrSame, relativeInside } from '../../system/files';
import { findSession, liveSessions } from '../sessions';

async function hasSession(root: string): Promise<boolean> {
  try {
    await findSession(root, {});
    return true;
  } catch (error) {
    if (!hasCode(error, 'no_session', 'several_sessions')) throw error;
    return hasCode(error, 'several_sessions');
  }
}

/**
 * Like `findRepo`, for a handoff of a session. Before its first handoff, nothing marks where a plain folder begins. So
 * from a folder with no session of its own, it is the nearest folder above in which one is open.
 */
export async function findSessionRepo(cwd: string): Promise<RepoInfo> {
  const here = await findRepo(cwd);
  if (!(await isPlainFolder(here.root)) || (await isKnownRoot(here.root))) return here;
  const folders = await Promise.all((await liveSessions()).map((session) => realPathOrSame(session.cwd)));
  const [nearest] = folders
    .filter((folder) => relativeInside(folder, here.root) !== null)
    .sort((a, b) => b.length - a.length);
  if (nearest === undefined || nearest === here.root || (await hasSession(here.root))) return here;
  const above = await locateFolder(nearest);
  return above.kind === 'plain' ? { ...here, root: above.root } : here;
}
