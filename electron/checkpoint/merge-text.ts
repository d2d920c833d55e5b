import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { TreeEntry } from '../../shared/model/tree';
import type { TextMerge } from '../../shared/rules/return-plan';
import { logIgnored } from '../system/debug-log';
import { GitError, gitStream, tryGit } from './git/command';
import { type Store, withScratch, writeBlob } from './store';

/** How a conflict begins in a file that `mergeText` has made. */
export const CONFLICT_MARK = '<<<<<<< laptop';

/** The side whose contents win outright, because the other side has the same contents or changed only the mode. */
function onlyChangedSide({ base, local, remote }: Pick<TextMerge, 'base' | 'local' | 'remote'>): TreeEntry | undefined {
  if (local.oid === base?.oid) return remote;
  return remote.oid === base?.oid || remote.oid === local.oid ? local : undefined;
}

/** Merges one file three ways. Null if git can't, as with a binary file. */
export function mergeText(
  store: Store,
  { base, local, remote }: TextMerge,
): Promise<{ entry: TreeEntry; clean: boolean } | null> {
  const mode = local.mode === base?.mode ? remote.mode : local.mode;
  const oneSided = onlyChangedSide({ base, local, remote });
  if (oneSided) return Promise.resolve({ entry: { mode, oid: oneSided.oid }, clean: true });

  return withScratch(store, async (folder) => {
    const sides = Object.entries({ laptop: local, 'handed-off': base, sandbox: remote });
    for (const [name, entry] of sides)
      await writeFile(join(folder, name), entry ? gitStream(store, ['cat-file', 'blob', entry.oid]) : '');
    const args = ['merge-file', '-p', ...sides.map(([name]) => name)];
    const { code, stdout, stderr } = await tryGit({ ...store, cwd: folder }, args);
    // merge-file's exit code counts the conflicts, up to 127. A higher one is a failure.
    if (code <= 127) return { entry: { mode, oid: await writeBlob(store, stdout) }, clean: code === 0 };
    logIgnored('merge a file')(new GitError(args, { code, stderr }));
    return null;
  });
}
