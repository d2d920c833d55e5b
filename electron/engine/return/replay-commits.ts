// Puts commits on top of another one, in the store. `git rebase` would need a clean working tree, and run the user's hooks.
import { join } from 'node:path';
import { MODE, sameEntry, type Tree, type TreeChange, type TreeEntry } from '../../../shared/model/tree';
import { readTree } from '../../checkpoint/checkpoint';
import { git, gitRecords, gitStream } from '../../checkpoint/git/command';
import { asRecords } from '../../checkpoint/git/path-bytes';
import { mergeText } from '../../checkpoint/merge-text';
import { type Store, withEnv, withScratch, writeObject } from '../../checkpoint/store';
import { collect } from '../../system/byte-reader';

const isText = (entry: TreeEntry | undefined): entry is TreeEntry =>
  entry?.mode === MODE.file || entry?.mode === MODE.executable;

/** What `here` becomes with a change that was made elsewhere. Null if the two conflict. */
export async function withChange(
  store: Store,
  here: TreeEntry | undefined,
  { path, from, to }: TreeChange,
): Promise<TreeEntry | undefined | null> {
  if (sameEntry(here, from) || sameEntry(here, to)) return to;
  if (!isText(here) || !isText(to) || (from && !isText(from))) return null;
  const merged = await mergeText(store, { path, base: from, local: here, remote: to });
  return merged?.clean ? merged.entry : null;
}

async function changesIn(store: Store, commit: string): Promise<TreeChange[]> {
  const records = await gitRecords(store, ['diff-tree', '-r', '-z', '--no-renames', '--no-commit-id', commit]);
  const entryOf = (mode = '', oid = ''): TreeEntry | undefined => (/^0+$/.test(mode) ? undefined : { mode, oid });
  const changes: TreeChange[] = [];
  for (let at = 0; at < records.length; at += 2) {
    const [summary = '', path = ''] = records.slice(at, at + 2);
    const [fromMode, toMode, fromOid, toOid] = summary.slice(1).split(' ');
    changes.push({ path, from: entryOf(fromMode, fromOid), to: entryOf(toMode, toOid) });
  }
  return changes;
}

/** The same author, date and message. A signature would no longer hold. */
async function copyCommit(store: Store, commit: string, tree: string, parent: string): Promise<string> {
  const text = (await collect(gitStream(store, ['cat-file', 'commit', commit]))).toString('latin1');
  const end = text.indexOf('\n\n');
  const kept = text
    .slice(0, end)
    .split('\n')
    .filter((line) => /^(?:author|committer|encoding) /.test(line));
  const copy = [`tree ${tree}`, `parent ${parent}`, ...kept].join('\n') + text.slice(end);
  return writeObject(store, 'commit', Buffer.from(copy, 'latin1'));
}

/** The new head, or undefined if a commit conflicts. `commits` are oldest first, and each has one parent. */
export function replayCommits(store: Store, commits: readonly string[], onto: string): Promise<string | undefined> {
  return withScratch(store, async (scratch) => {
    const place = withEnv(store, { GIT_INDEX_FILE: join(scratch, 'index') });
    const files: Tree = await readTree(store, onto);
    await git(place, ['read-tree', onto]);
    let head = onto;
    for (const commit of commits) {
      const records: string[] = [];
      for (const change of await changesIn(store, commit)) {
        const entry = await withChange(store, files.get(change.path), change);
        if (entry === null) return undefined;
        if (entry) files.set(change.path, entry);
        else files.delete(change.path);
        records.push(`${entry?.mode ?? 0} ${entry?.oid ?? '0'.repeat(onto.length)}\t${change.path}`);
      }
      await git(place, ['update-index', '-z', '--index-info'], asRecords(records));
      head = await copyCommit(store, commit, await git(place, ['write-tree', '--missing-ok']), head);
    }
    // git drops a file without a word where a folder takes its name.
    return (await readTree(store, head)).size === files.size ? head : undefined;
  });
}
