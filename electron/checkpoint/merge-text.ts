import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Entry } from '../../shared/model/tree';
import type { TextMerge } from '../../shared/rules/return-plan';
import { gitStream, tryGit } from './git/command';
import { type Store, withScratch, writeBlob } from './store';

/** Merges one file three ways. Null if git can't, as with a binary file. */
export function mergeText(
  store: Store,
  { base, local, remote }: TextMerge,
): Promise<{ entry: Entry; clean: boolean } | null> {
  const mode = local.mode === base?.mode ? remote.mode : local.mode;
  // Only the mode changed on one side, so there is nothing to join.
  const oneSided = local.oid === base?.oid ? remote : [base?.oid, local.oid].includes(remote.oid) ? local : undefined;
  if (oneSided) return Promise.resolve({ entry: { mode, oid: oneSided.oid }, clean: true });

  return withScratch(store, async (folder) => {
    const sides = Object.entries({ laptop: local, 'handed-off': base, sandbox: remote });
    for (const [name, entry] of sides)
      await writeFile(join(folder, name), entry ? gitStream(store, ['cat-file', 'blob', entry.oid]) : '');
    const { code, stdout } = await tryGit({ ...store, cwd: folder }, [
      'merge-file',
      '-p',
      ...sides.map(([name]) => name),
    ]);
    // Its exit code counts the conflicts, up to 127.
    return code > 127 ? null : { entry: { mode, oid: await writeBlob(store, stdout) }, clean: code === 0 };
  });
}
